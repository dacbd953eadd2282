import { FailureError } from '../../../machines/contract/failure.ts';
import { callTo, TOOLS } from './tools.ts';

const usage = { input_tokens: 100, output_tokens: 10 };

const live =
  (type, text) =>
  ({ model, id }) => ({
    send: { type: 'model.live', events: [{ type }], draft: { id, model, usage: { ...usage, output_tokens: 1 }, text } },
  });

const block =
  (content) =>
  ({ model, id }) => ({ send: { type: 'model.block', id, model, block: { ...content } } });
const stops =
  (stopReason) =>
  ({ model }) => ({ send: { type: 'model.done', model, stopReason, usage } });
const fails = (kind, more) => () => ({ send: { type: 'model.failed', failure: { kind, message: kind, ...more } } });

export const LIVE_STEPS = {
  start: live('message_start', ''),
  begins: live('content_block_start', ''),
  words: live('content_block_delta', 'Hal'),
};

const STOP_REASONS = ['end_turn', 'tool_use', 'max_tokens', 'pause_turn', 'refusal', 'schema_enforcement_failed'];
const FAILURES = ['broken_stream', 'timeout', 'overloaded', 'unavailable'];
const WITHHELD = ['prompt_too_long', 'request_too_large', 'media_refused', 'stale_thinking'];

/** What the `model` actor can do next. */
const STEPS = {
  ...LIVE_STEPS,
  text: block({ type: 'text', text: 'Hallo.' }),
  thinking: block({ type: 'thinking', thinking: 'Hm.', signature: 'signed' }),
  fallback: block({ type: 'fallback' }),
  ...Object.fromEntries(STOP_REASONS.map((reason) => [reason, stops(reason)])),
  ...Object.fromEntries([...FAILURES, ...WITHHELD].map((kind) => [kind, fails(kind)])),
  'fills the window': stops('model_context_window_exceeded'),
  'unknown stop': stops('something_new'),
  rejected: fails('rejected', { status: 400 }),
  forbidden: fails('rejected', { status: 403 }),
  'no capacity': fails('unavailable', { status: 503 }),
  'rate limit': fails('unavailable', { status: 429 }),
  'crowded out': () => ({
    send: { type: 'model.failed', failure: { kind: 'unavailable', message: 'limit', status: 429 }, isContested: true },
  }),
  'loses the cache': () => ({ send: { type: 'model.cacheLost', cause: 'tools' } }),
  'short wait': fails('unavailable', { retryAfterMs: 30_000 }),
  'long wait': fails('unavailable', { retryAfterMs: 61_000 }),
  'breaks after an MCP call': fails('broken_stream', { serverMayHaveWritten: true }),
  'ends early': () => ({ output: undefined }),
  throws: () => ({ error: new Error('internal') }),
  // A failure that is not there makes an action throw, which kills the turn.
  'breaks its contract': () => ({ error: Object.create(FailureError.prototype), crashes: true }),
};

export const modelStep = (step, request) =>
  (step in TOOLS ? block(callTo(step, request.number)) : STEPS[step])(request);
