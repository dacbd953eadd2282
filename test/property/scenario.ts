import * as fc from 'fast-check';

/** The first choice is the most common, and the one that a failure shrinks to. */
const mostly = (usual, ...others) =>
  fc.oneof({ withCrossShrink: true }, fc.constant(usual), fc.constantFrom(...others));

const words = mostly('Hello', '', ' \n', 'héllo 😀 wörld', 'lone \ud83d', 'event: x\n\ndata: {', 'long');

const call = fc.record({
  kind: fc.constant('call'),
  name: fc.constantFrom('read', 'write', 'read', 'write', 'idempotent', 'concurrent', 'shell', 'unknown'),
  outcome: mostly('ok', 'slow', 'throws', 'long', 'blank', 'image', 'cyclic', 'surrogate', 'hangs', 'deaf', 'progress'),
  policy: mostly('allow', 'approve', 'edit', 'badEdit', 'refuse', 'wait', 'deny', 'throws'),
  flaw: mostly(undefined, undefined, undefined, undefined, 'sameId', 'badId', 'notJson', 'notObject', 'invalid'),
});

const block = fc.oneof(
  { withCrossShrink: true },
  { weight: 2, arbitrary: fc.record({ kind: fc.constantFrom('text', 'thinking'), words }) },
  { weight: 5, arbitrary: call },
  {
    weight: 1,
    arbitrary: fc.record({
      kind: fc.constantFrom('redacted', 'cited', 'search', 'openSearch', 'novel', 'fallback', 'incomplete', 'ping'),
    }),
  },
);

const fault = fc.oneof(
  fc.record({ how: fc.constantFrom('cut', 'endEarly', 'errorEvent', 'stall'), afterEvents: fc.nat(20) }),
  fc.record({
    how: fc.constantFrom('overloaded', 'rateLimited', 'longWait', 'unreachable', 'forbidden', 'tooLarge', 'html'),
  }),
);

const reply = fc.record({
  blocks: fc.array(block, { maxLength: 5 }),
  stopReason: mostly(
    undefined,
    ...[undefined, undefined, undefined, 'max_tokens', 'max_tokens', 'end_turn', 'stop_sequence', 'pause_turn'],
    ...['refusal', 'model_context_window_exceeded', 'schema_enforcement_failed', 'novel_reason'],
  ),
  fault: fc.option(fault, { nil: undefined, freq: 2 }),
});

const command = fc.oneof(
  fc.record({ type: fc.constant('prompt'), delivery: fc.constantFrom('queue', 'steer', 'interrupt') }),
  fc.record({ type: fc.constant('abort'), reason: fc.constantFrom('user-cancel', 'interrupt', 'background') }),
  fc.constantFrom(
    { type: 'continue' },
    { type: 'compact' },
    { type: 'configure', model: 'other' },
    { type: 'configure', system: 'Be brief' },
    { type: 'configure', tools: ['read', 'write'] },
    { type: 'approve', toolUseId: 'stray' },
  ),
);

/** `stop` lets the last appends land, and `kill` loses them. `lostAck` stores the record and then fails. */
const mishap = fc.record({
  type: fc.constantFrom('stop', 'kill', 'close', 'failedAppend', 'lostAck'),
  continues: fc.boolean(),
});

/** A session: what the model replies, and what the host does after so many steps, inside a write, or once nothing moves. */
export const scenario = ({ store, mishaps = false, windows = [undefined] }) =>
  fc.record({
    replies: fc.array(reply, { maxLength: 8, size: 'max' }),
    actions: fc.array(
      fc.record({
        after: fc.oneof({ weight: 2, arbitrary: fc.nat(25) }, { weight: 1, arbitrary: fc.constant('write') }),
        at: fc.constantFrom('once', 'microtask'),
        does: mishaps ? fc.oneof(command, mishap) : command,
      }),
      { maxLength: 6, size: 'max' },
    ),
    store: fc.constantFrom(...store),
    window: fc.constantFrom(...windows),
    chunkBytes: mostly(undefined, 7, 61, 500, 1e6),
    options: fc.record(
      {
        fallbackModel: fc.constant('fallback'),
        maxRetries: fc.nat(3),
        streamingFallback: fc.boolean(),
        maxConcurrency: fc.integer({ min: 1, max: 3 }),
        maxTurns: fc.integer({ min: 1, max: 6 }),
      },
      { requiredKeys: [] },
    ),
  });
