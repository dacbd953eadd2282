import type { Failure, ResultEvent, ResultReason } from '../../index.ts';
import { describeError } from '../../integration.ts';
import type { LastChunk } from './protocol.ts';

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

export const toolErrorText = (options: ErrorTextOptions, name: string, message: string): string =>
  hostText(options.describeToolError, { name, message }) ?? 'The tool call failed.';

function failureChunk(options: ErrorTextOptions, failure: Failure | undefined, words = 'The reply failed.'): LastChunk {
  return { type: 'error', errorText: (failure && hostText(options.describeFailure, failure)) ?? words };
}

export const thrownChunk = (options: ErrorTextOptions, error: unknown): LastChunk =>
  failureChunk(options, { kind: 'internal', message: describeError(error) });

const ENDINGS: Record<ResultReason, LastChunk | string | undefined> = {
  completed: { type: 'finish', finishReason: 'stop' },
  max_output_tokens: { type: 'finish', finishReason: 'length' },
  max_requests: { type: 'finish', finishReason: 'other' },
  stopped: 'The reply was stopped before it was finished.',
  max_turns: { type: 'finish', finishReason: 'other' },
  max_budget: { type: 'finish', finishReason: 'other' },
  aborted_streaming: { type: 'abort' },
  aborted_tools: { type: 'abort' },
  refusal: 'The model declined to answer.',
  prompt_too_long: 'The conversation is too long for the model.',
  error: undefined,
};

export function endingOf(
  options: ErrorTextOptions,
  { reason, error, stop }: Pick<ResultEvent, 'reason' | 'error' | 'stop'>,
): LastChunk {
  const ending = (stop && hostText(options.describeStop, stop)) || ENDINGS[reason];
  return typeof ending === 'object' ? ending : failureChunk(options, error, ending);
}
