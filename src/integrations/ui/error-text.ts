import type { Failure, ResultEvent, ResultReason } from '../../index.ts';
import { describeError, fateOf } from '../../integration.ts';
import type { ChatMetadata, LastChunk } from './protocol.ts';

/** Error messages can name hosts, paths and accounts, so a browser gets fixed words unless these give others. */
export interface ErrorTextOptions {
  describeFailure?: ((failure: Failure) => string | undefined) | undefined;
  /** Gets what `beforeTurn` gave as its `stop`. */
  describeStop?: ((stop: string) => string | undefined) | undefined;
  describeToolError?: ((error: { name: string; message: string }) => string | undefined) | undefined;
}

/** These run inside the actor's listeners, where a throw would cut the event short. */
function hostText<T>(describe: ((problem: T) => string | undefined) | undefined, problem: T): string | undefined {
  try {
    return describe?.(problem);
  } catch (error) {
    console.error(error);
    return undefined;
  }
}

const TOOL_ERRORS = {
  mayHaveActed: 'The call was cut short, and may have taken effect.',
  neverRan: 'The call did not run.',
  stopped: 'The call was stopped.',
  failed: 'The tool call failed.',
};

export const CUT_SHORT = TOOL_ERRORS.mayHaveActed;

export const toolErrorText = (options: ErrorTextOptions, name: string, message: string): string =>
  hostText(options.describeToolError, { name, message }) ?? TOOL_ERRORS[fateOf(message, true).effect ?? 'failed'];

export interface Ending {
  status: ChatMetadata['status'];
  chunk: LastChunk;
}

const error = (status: Ending['status'], errorText: string): Ending => ({
  status,
  chunk: { type: 'error', errorText },
});

const AT_LIMIT: Ending = { status: 'stopped', chunk: { type: 'finish', finishReason: 'other' } };
const ABORTED: Ending = { status: 'stopped', chunk: { type: 'abort' } };

export const INTERRUPTED = error('interrupted', 'The reply was interrupted.');

const ENDINGS: Record<ResultReason, Ending> = {
  completed: { status: 'done', chunk: { type: 'finish', finishReason: 'stop' } },
  max_output_tokens: { status: 'stopped', chunk: { type: 'finish', finishReason: 'length' } },
  max_requests: AT_LIMIT,
  max_turns: AT_LIMIT,
  max_budget: AT_LIMIT,
  stopped: error('stopped', 'The reply was stopped before it was finished.'),
  aborted_streaming: ABORTED,
  aborted_tools: ABORTED,
  refusal: error('failed', 'The model declined to answer.'),
  prompt_too_long: error('failed', 'The conversation is too long for the model.'),
  error: error('failed', 'The reply failed.'),
};

export function endingOf(options: ErrorTextOptions, result: Pick<ResultEvent, 'reason' | 'error' | 'stop'>): Ending {
  const ending = ENDINGS[result.reason];
  if (ending.chunk.type !== 'error') return ending;
  const words = result.stop
    ? hostText(options.describeStop, result.stop)
    : result.error && hostText(options.describeFailure, result.error);
  return words ? error(ending.status, words) : ending;
}

export const thrownEnding = (options: ErrorTextOptions, thrown: unknown): Ending =>
  endingOf(options, { reason: 'error', error: { kind: 'internal', message: describeError(thrown) } });
