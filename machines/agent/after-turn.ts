import type { Failure, FailureKind } from '../contract/failure.ts';
import { type Message, userText } from '../messages/messages.ts';
import { hasNoReply, isPause } from '../journal/session.ts';
import type { PhaseReport, TurnOutput } from '../turn/contract.ts';
import type { AgentContext, AgentStep, Recovery, Run } from './contract.ts';
import { historyMayBeAtFault } from './diagnosis.ts';
import { chosenModel, currentModel } from './run.ts';
import { changeRun, nextUuid, record } from './record.ts';

const MOST_PAUSES = 20;
const SMALLEST_WINDOW = 15_000;

const RECOVERIES: Partial<Record<FailureKind, Recovery>> = {
  max_tokens: 'continue',
  prompt_too_long: 'compact',
  request_too_large: 'compact',
  empty_reply: 'continue',
  refusal: 'repair',
};

const MOST_TRIES: Record<Recovery, number> = { continue: 3, compact: 3, repair: 4 };

/** The one decision on a withheld failure: it gets this recovery or, with none, is released. */
export function recoveryFor({ failure, recoveries }: Run): Recovery | undefined {
  const recovery = historyMayBeAtFault(failure) ? 'repair' : failure && RECOVERIES[failure.kind];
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

export const EMPTY_REPLY: Failure = {
  kind: 'empty_reply',
  message: 'The model kept ending its reply with no answer and no call.',
};

/** A reply that goes on after a pause or a cut may have nothing to add. */
export const saidNothing = ({ last, text, answerFrom }: Run): boolean =>
  last?.reply?.isEmpty === true && (last.reply.stopReason === 'tool_use' || text.slice(answerFrom).trim() === '');

export const REPEATS_BEFORE_NOTE = 4;
export const MOST_REPEATS = 10;

export const REPEATING: Failure = {
  kind: 'repeating',
  message: `The model made the same calls ${MOST_REPEATS} times in a row. If a tool is meant for that, set polls on it.`,
};

export function unexpectedStop({ last, pauses }: Run): Failure {
  const code = last?.reply?.stopReason ?? '';
  const how = isPause(code) ? `${pauses + 1} times in a row` : 'which the loop cannot go on from';
  return { kind: 'unexpected_stop', code, message: `The reply ended with "${code}", ${how}.` };
}

export function keepFallback(step: AgentStep, { nextModel }: PhaseReport): void {
  if (nextModel) changeRun(step, { fallback: { from: chosenModel(step.context), model: nextModel } });
}

/** Results begin a new turn even if their reply was cut, so the plan for this one is over. */
export function noteTurn(step: AgentStep, last: TurnOutput): void {
  changeRun(step, { last, ...(last.hadCalls && { plan: undefined }) });
}

/** A reply that goes on after a pause or a cut adds to the text of its earlier parts. */
/** The run's text once it has `reply`, which may continue earlier ones. */
export function answerWith(
  run: Run,
  reply: { text: string; leadLength?: number | undefined } | undefined,
): Pick<Run, 'text' | 'answerFrom'> {
  const { text, answerFrom } = run.pauses > 0 || run.recoveries.continue ? run : { text: '', answerFrom: 0 };
  const leadLength = reply?.leadLength;
  return {
    text: text + (reply?.text ?? ''),
    answerFrom: leadLength === undefined ? answerFrom : text.length + leadLength,
  };
}

export const collectText = (step: AgentStep, { reply }: TurnOutput): void =>
  changeRun(step, answerWith(step.context.run, reply));

/** A pause and a cut do not reset each other's count, or they could alternate for ever. */
export function forgetMendedFailures(step: AgentStep): void {
  changeRun(step, { recoveries: { continue: step.context.run.recoveries.continue ?? 0 }, beforeOverflow: undefined });
}

/** Retries, recoveries and pauses repeat a turn. Only results that go back to the model begin a new one. */
export const nextTurnCount = ({ turnCount, last }: Run): number =>
  last?.hadCalls ? turnCount + 1 : Math.max(turnCount, 1);

export function countTurn(step: AgentStep): void {
  changeRun(step, { turnCount: nextTurnCount(step.context.run), failure: undefined });
  step.context.serial += 1;
}

function continuation({ session: { stopReason }, run }: AgentContext): string {
  const cutCall = run.last?.cutCall;
  if (run.failure?.kind === 'empty_reply')
    return 'Your last reply ended with no answer and no call. Give your answer, or make the call.';
  if (stopReason === 'aborted') return 'Your last reply was interrupted. Go on from where it ends.';
  return cutCall
    ? `Your last reply reached the output limit inside a call to "${cutCall}", which did not run. Do that work in smaller calls.`
    : 'Your last reply reached the output limit. Go on from exactly where it ends, in smaller pieces, without repeating it. A call that it had not finished did not run.';
}

export const askToContinue = (step: AgentStep): void => addNote(step, continuation(step.context));

export const REPEATS_NOTE = `You have made the same calls ${REPEATS_BEFORE_NOTE} times in a row. Try something else, or say what is in the way.`;

export function addNote(step: AgentStep, text: string): void {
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
  const before = { messages: session.messages, request: session.request, tokens: failure?.tokens ?? measure.tokens };
  if (hasNoReply(session)) changeRun(step, { beforeOverflow: run.beforeOverflow ?? before });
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
