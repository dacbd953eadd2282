import type { Failure, FailureKind } from '../contract/failure.ts';
import { type Message, userText } from '../messages/messages.ts';
import { isPause } from '../journal/session.ts';
import type { PhaseReport, TurnOutput } from '../turn/contract.ts';
import type { AgentStep, Recovery, Run } from './contract.ts';
import { chosenModel, currentModel } from './run.ts';
import { changeRun, nextUuid, record } from './record.ts';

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

export function countRecovery(step: AgentStep): void {
  const { recoveries } = step.context.run;
  const recovery = recoveryFor(step.context.run);
  if (recovery) changeRun(step, { recoveries: { ...recoveries, [recovery]: (recoveries[recovery] ?? 0) + 1 } });
}

export const mayGoOnAfterPause = ({ last, pauses }: Run): boolean =>
  isPause(last?.reply?.stopReason) && pauses < MOST_PAUSES;

export const OUTPUT_LIMIT: Failure = {
  kind: 'max_tokens',
  message: 'The reply kept reaching the output limit. Raise maxTokens, or ask for less.',
};

export function unexpectedStop({ last, pauses }: Run): Failure {
  const code = last?.reply?.stopReason ?? '';
  const how = isPause(code) ? `${pauses + 1} times in a row` : 'which the loop cannot go on from';
  return { kind: 'unexpected_stop', code, message: `The reply ended with "${code}", ${how}.` };
}

export function keepFallback(step: AgentStep, { nextModel }: PhaseReport): void {
  if (nextModel) changeRun(step, { fallback: { from: chosenModel(step.context), model: nextModel } });
}

/** A reply that goes on after a pause or a cut adds to the text of its earlier parts. */
export function collectText(step: AgentStep, { reply }: TurnOutput): void {
  const { run } = step.context;
  const { text, answerFrom } = run.pauses > 0 || run.recoveries.continue ? run : { text: '', answerFrom: 0 };
  const leadLength = reply?.leadLength;
  changeRun(step, {
    text: text + (reply?.text ?? ''),
    answerFrom: leadLength === undefined ? answerFrom : text.length + leadLength,
  });
}

/** A pause and a cut do not reset each other's count, or they could alternate for ever. */
export function forgetMendedFailures(step: AgentStep): void {
  changeRun(step, { recoveries: { continue: step.context.run.recoveries.continue ?? 0 }, beforeOverflow: undefined });
}

/** Retries, recoveries and pauses repeat a turn. Only results that go back to the model begin a new one. */
export function countTurn(step: AgentStep): void {
  const { turnCount, last } = step.context.run;
  changeRun(step, { turnCount: last?.hadCalls ? turnCount + 1 : Math.max(turnCount, 1), failure: undefined });
  step.context.serial += 1;
}

function continuation(stopReason: string | undefined, cutCall: string | undefined): string {
  if (stopReason === 'aborted') return 'Your last reply was interrupted. Go on from where it ends.';
  return cutCall
    ? `Your last reply reached the output limit inside a call to "${cutCall}", which did not run. Do that work in smaller calls.`
    : 'Your last reply reached the output limit. Go on from exactly where it ends, in smaller pieces, without repeating it. A call that it had not finished did not run.';
}

export function askToContinue(step: AgentStep): void {
  const { session, run } = step.context;
  const text = continuation(session.stopReason, run.last?.cutCall);
  const uuid = nextUuid(step);
  record(step, { type: 'noted', uuid, text });
  const message = { role: 'user' as const, content: userText(text).content };
  step.events.push({ type: 'user', runId: step.context.run.id, uuid, message, synthetic: true });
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
export function learnFromOverflow(step: AgentStep): void {
  const { session, run } = step.context;
  const { failure, measure } = run;
  const requestIsNew = session.messages.slice(session.request[0]).every(({ role }) => role === 'user');
  const before = { messages: session.messages, request: session.request, tokens: failure?.tokens ?? measure.tokens };
  if (requestIsNew) changeRun(step, { beforeOverflow: run.beforeOverflow ?? before });
  if (!failure || (failure.kind === 'request_too_large' && !bytesFollowTokens(session.messages))) return;
  const guess = measure.newPromptTokens > measure.tokens * 0.05 ? 0 : Math.floor(measure.tokens * 0.9);
  const window = failure.window ?? (guess >= SMALLEST_WINDOW ? guess : undefined);
  const { tokens } = failure;
  record(step, {
    type: 'overflowed',
    model: currentModel(step.context),
    ...(window && { window }),
    ...(tokens && { tokens }),
  });
}
