import type { Failure, FailureKind } from '../contract/failure.ts';
import { type Message, userText } from '../messages/messages.ts';
import { isPause } from '../journal/session.ts';
import type { TurnOutput } from '../turn/contract.ts';
import { allowsCalls } from '../turn/reply.ts';
import type { Recovery, Run } from './contract.ts';
import { chosenModel, currentModel } from './run.ts';
import type { Step } from './step.ts';

const MOST_PAUSES = 20;
const SMALLEST_WINDOW = 15_000;

const RECOVERIES: Partial<Record<FailureKind, Recovery>> = {
  max_tokens: 'continue',
  prompt_too_long: 'compact',
  request_too_large: 'compact',
  media_refused: 'replaceMedia',
  stale_thinking: 'stripThinking',
};

export const MOST_TRIES: Record<Recovery, number> = { continue: 3, compact: 3, replaceMedia: 4, stripThinking: 1 };

/** The one decision on a withheld failure: it gets this recovery or, with none, is released. */
export function recoveryFor({ failure, recoveries }: Run): Recovery | undefined {
  const recovery = failure?.paths ? 'replaceMedia' : failure && RECOVERIES[failure.kind];
  return recovery && (recoveries[recovery] ?? 0) < MOST_TRIES[recovery] ? recovery : undefined;
}

export function countRecovery(step: Step): void {
  const { recoveries } = step.context.run;
  const recovery = recoveryFor(step.context.run);
  if (recovery) step.changeRun({ recoveries: { ...recoveries, [recovery]: (recoveries[recovery] ?? 0) + 1 } });
}

function failureOfReply(stopReason: string, pauses: number): Failure | undefined {
  if (stopReason === 'max_tokens') {
    return {
      kind: 'max_tokens',
      message: 'The reply kept reaching the output limit. Raise maxTokens, or ask for less.',
    };
  }
  if (allowsCalls(stopReason) && pauses <= MOST_PAUSES) return undefined;
  const how = isPause(stopReason) ? `${pauses} times in a row` : 'which the loop cannot go on from';
  return { kind: 'unexpected_stop', code: stopReason, message: `The reply ended with "${stopReason}", ${how}.` };
}

export function noteTurn(step: Step, last: TurnOutput): void {
  const { context } = step;
  const { run } = context;
  const { reply } = last;
  // A fallback that the turn chose for a model that `configure` has since replaced is of no use.
  if (last.fellBackFrom === currentModel(context)) {
    step.changeRun({ fallback: { from: chosenModel(context), model: last.model } });
  }
  const storeFailure = run.failure?.kind === 'store' ? run.failure : undefined;
  step.changeRun({ last, failure: storeFailure ?? last.failure });
  const goesOn = run.pauses > 0 || (run.recoveries.continue ?? 0) > 0;
  const before = goesOn ? run : { text: '', answerFrom: 0 };
  if (!reply) return step.changeRun({ text: before.text });
  // A pause and a cut do not reset each other's count, or they could alternate for ever.
  const isUnfinished = reply.stopReason === 'max_tokens' || (isPause(reply.stopReason) && !last.hadCalls);
  const pauses = isUnfinished && !last.hadCalls ? run.pauses + Number(isPause(reply.stopReason)) : 0;
  step.changeRun({
    pauses,
    text: before.text + reply.text,
    answerFrom: reply.leadLength === undefined ? before.answerFrom : before.text.length + reply.leadLength,
    failure: storeFailure ?? last.failure ?? failureOfReply(reply.stopReason, pauses),
    recoveries: isUnfinished ? { continue: run.recoveries.continue ?? 0 } : {},
    beforeOverflow: undefined,
  });
}

/** Retries, recoveries and pauses repeat a turn. Only results that go back to the model begin a new one. */
export function countTurn(step: Step): void {
  const { turnCount, last } = step.context.run;
  step.changeRun({ turnCount: last?.hadCalls ? turnCount + 1 : Math.max(turnCount, 1), last: undefined });
  step.context.serial += 1;
  step.context.turnPhase = step.context.session.round ? 'toolExecuting' : 'streaming';
}

function continuation(stopReason: string | undefined, cutCall: string | undefined): string {
  if (stopReason === 'aborted') return 'Your last reply was interrupted. Go on from where it ends.';
  return cutCall
    ? `Your last reply reached the output limit inside a call to "${cutCall}", which did not run. Do that work in smaller calls.`
    : 'Your last reply reached the output limit. Go on from exactly where it ends, in smaller pieces, without repeating it. A call that it had not finished did not run.';
}

export function askToContinue(step: Step): void {
  const { session, run } = step.context;
  const text = continuation(session.stopReason, run.last?.reply?.cutCall);
  const uuid = step.nextUuid();
  step.record({ type: 'noted', uuid, text });
  const message = { role: 'user' as const, content: userText(text).content };
  step.events.push({ type: 'user', runId: step.runId, uuid, message, synthetic: true });
}

/** Media, and history that the API's own summary stands for, take many bytes and few tokens. */
function bytesFollowTokens(messages: readonly Message[]): boolean {
  const isBulky = (block: { type: string; content?: unknown }): boolean =>
    ['image', 'document', 'compaction'].includes(block.type) ||
    (Array.isArray(block.content) && block.content.some(isBulky));
  return !messages.some(({ content }) => content.some(isBulky));
}

/**
 * An error that names no limit still shows that the window is below the size that was sent, unless a large new prompt
 * makes that size a rough estimate. A 413 counts bytes, so it shows the same only for plain text.
 */
export function learnFromOverflow(step: Step): void {
  const { session, run } = step.context;
  const { failure, measure } = run;
  const requestIsNew = session.messages.slice(session.request[0]).every(({ role }) => role === 'user');
  const before = { messages: session.messages, request: session.request, tokens: failure?.tokens ?? measure.tokens };
  if (requestIsNew) step.changeRun({ beforeOverflow: run.beforeOverflow ?? before });
  if (!failure || (failure.kind === 'request_too_large' && !bytesFollowTokens(session.messages))) return;
  const guess = measure.newPromptTokens > measure.tokens * 0.05 ? 0 : Math.floor(measure.tokens * 0.9);
  const window = failure.window ?? (guess >= SMALLEST_WINDOW ? guess : undefined);
  const { tokens } = failure;
  step.record({
    type: 'overflowed',
    model: currentModel(step.context),
    ...(window && { window }),
    ...(tokens && { tokens }),
  });
}
