import type { Failure } from '../contract/failure.ts';
import { isPause } from '../journal/session.ts';
import { isToolUse } from '../messages/messages.ts';
import type { ReplyEnd, TurnContext, TurnEvent, TurnStep } from './contract.ts';
import { conversationSize } from './spend.ts';

const OVERLOADS_BEFORE_FALLBACK = 3;
/** A rate limit often lifts within seconds, and another model starts with an empty cache. */
const RATE_LIMITS_BEFORE_FALLBACK = 5;
/** So many refusals in a row use no retry, where other sessions compete for the limit. */
const FREE_RATE_LIMITS = 10;
export const LONGEST_WAIT_MS = 60_000;
const JITTER = 0.25;

/** Some stop reasons void the reply that they end. */
export function failureOfStop(end: ReplyEnd): Failure | undefined {
  const { stopReason, stopDetails, usage, usedMcpServers } = end;
  if (stopReason === 'refusal') {
    const message = stopDetails?.explanation ?? 'The model declined to answer.';
    return { kind: 'refusal', message, ...(stopDetails?.category && { code: stopDetails.category }) };
  }
  if (stopReason === 'schema_enforcement_failed') {
    const message = 'The reply broke the schema of a strict tool or of the output format, and was discarded.';
    return { kind: 'unexpected_stop', code: stopReason, message };
  }
  if (stopReason !== 'model_context_window_exceeded') return undefined;
  const window = conversationSize(end);
  return {
    kind: 'prompt_too_long',
    code: stopReason,
    message: "The reply filled the model's context window.",
    ...(window && { window, tokens: window - (usage.output_tokens ?? 0) }),
    ...(usedMcpServers && { serverMayHaveWritten: true }),
  };
}

/** A tombstone cannot undo what an MCP server did, so such a failure is final unless the host allows the retry. */
function outcomeUnknown({ message, ...failure }: Failure): Failure {
  const advice = 'An MCP server may already have acted on this request. Set retryServerWrites to repeat it anyway.';
  return { ...failure, kind: 'outcome_unknown', message: `Outcome unknown: ${message} ${advice}` };
}

export const isRateLimit = (failure: Failure | undefined): boolean =>
  failure?.status === 429 || failure?.type === 'rate_limit_error' || failure?.type === 'throttlingException';

/** Bedrock reports a lack of capacity as 503 or 429. */
const lacksCapacity = (failure: Failure): boolean =>
  failure.kind === 'overloaded' ||
  failure.status === 503 ||
  failure.type === 'serviceUnavailableException' ||
  isRateLimit(failure);

export function noteFailure({ context }: TurnStep, failure: Failure): void {
  const isFinal = failure.serverMayHaveWritten && !context.settings.retryServerWrites;
  context.failure = isFinal ? outcomeUnknown(failure) : failure;
  context.shortages = lacksCapacity(failure) ? context.shortages + 1 : 0;
}

const isRetryable = ({ failure, settings }: TurnContext): boolean =>
  failure?.kind === 'overloaded'
    ? !settings.background
    : failure?.kind === 'broken_stream' || failure?.kind === 'timeout' || failure?.kind === 'unavailable';

const waitIsTooLong = ({ failure }: TurnContext): boolean => (failure?.retryAfterMs ?? 0) > LONGEST_WAIT_MS;

const hasRetriesLeft = ({ retries, settings }: TurnContext): boolean => retries < settings.maxRetries;

export const budgetIsSpent = (context: TurnContext): boolean =>
  isRetryable(context) && context.budgetUsd !== undefined && context.budgetUsd <= 0;

export function needsAnotherModel(context: TurnContext): boolean {
  const { shortages, failure } = context;
  const patience = isRateLimit(failure) ? RATE_LIMITS_BEFORE_FALLBACK : OVERLOADS_BEFORE_FALLBACK;
  const gaveUp = shortages >= (hasRetriesLeft(context) ? patience : 1);
  return context.fallbackModels.length > 0 && isRetryable(context) && (gaveUp || waitIsTooLong(context));
}

export const mayRetry = (context: TurnContext): boolean =>
  isRetryable(context) && hasRetriesLeft(context) && !waitIsTooLong(context);

/** The line sets the pace of sessions that compete, so such a request goes back to it and does not back off. */
export const wasCrowdedOut = (context: TurnContext, event: TurnEvent): boolean =>
  event.type === 'model.failed' && event.isContested === true && context.shortages <= FREE_RATE_LIMITS;

export const capacityWaitMs = ({ settings, fallbackModels }: TurnContext): number =>
  Math.min(settings.maxCapacityWaitMs, fallbackModels.length > 0 ? LONGEST_WAIT_MS : Infinity);

export function announceWait({ context, events }: TurnStep): void {
  const { runId, model, resources } = context;
  // An earlier refusal is not why this turn would end.
  context.failure = undefined;
  events.push({ type: 'capacity_wait', runId, model, cause: resources.reasonToWait(context) ?? 'rate_limit' });
}

export function noteNoCapacity({ context }: TurnStep): void {
  const message = `The rate limit of ${context.model} left no room for this request within ${capacityWaitMs(context)} ms. Run fewer sessions at once, or raise maxCapacityWaitMs.`;
  context.failure = { kind: 'unavailable', type: 'rate_limit_error', code: 'no_capacity', message };
}

/** To read the cache, a summary must leave the model free to call tools. */
export const summaryMadeCalls = ({ cachedMessages, blocks }: TurnContext, { stopReason }: ReplyEnd): boolean =>
  cachedMessages !== undefined && (isPause(stopReason) || blocks.some(({ message }) => isToolUse(message.content[0])));

/** The loop itself took that risk, so asking again comes on top of the host's retries. */
export function forbidCalls(step: TurnStep): void {
  const { settings } = step.context;
  step.context.settings = { ...settings, maxRetries: settings.maxRetries + 1 };
  noteFailure(step, { kind: 'unavailable', message: 'The model called a tool where it was asked for a summary.' });
  step.context.cachedMessages = undefined;
}

export const streamBroke = (context: TurnContext): boolean =>
  context.failure?.kind === 'broken_stream' &&
  context.settings.streamingFallback &&
  mayRetry(context) &&
  context.resources.hasRequestsLeft();

function backoffMs({ retries, failure, settings, resources }: TurnContext): number {
  const ceiling = Math.min(settings.retryDelayMs * 2 ** retries, settings.maxRetryDelayMs);
  return Math.ceil(Math.max(failure?.retryAfterMs ?? 0, ceiling * (1 - JITTER * resources.random())));
}

export function planBackoff({ context }: TurnStep): void {
  context.delayMs = backoffMs(context);
}

export function announceRetry({ context: { runId, retries, delayMs, failure }, events }: TurnStep): void {
  if (failure) events.push({ type: 'retry', runId, attempt: retries, delayMs, error: failure });
}

export function announceFallback({ context, events }: TurnStep, kind: 'streaming' | 'model'): void {
  const { runId, model: from, fallbackModels, failure: error } = context;
  const to = kind === 'model' ? fallbackModels[0] : from;
  if (to && error) events.push({ type: 'fallback', runId, kind, from, to, error });
}

export function switchModel({ context }: TurnStep): void {
  const [model, ...fallbackModels] = context.fallbackModels;
  Object.assign(context, { model, fallbackModels, shortages: 0, cachedMessages: undefined });
}

export function beginAttempt({ context, events }: TurnStep, streamed: boolean): void {
  context.failure = undefined;
  events.push({ type: 'stream_request_start', runId: context.runId, model: context.model, streamed });
}
