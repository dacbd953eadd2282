import { FailureError } from '../../../machines/contract/failure.ts';
import { applyEntries } from '../../../machines/journal/fold.ts';
import { EMPTY_SESSION } from '../../../machines/journal/session.ts';
import { TOOL_TIMEOUT_MS, TOOLS } from './tools.ts';

export const STORE_FAILURE = { kind: 'store', message: 'store' };

const ok = () => ({ output: undefined });
const throws = () => ({ error: new Error('internal') });
const storeFails = () => ({ error: new FailureError(STORE_FAILURE) });

/** A stand-in for any edit: it puts a marker before the history, so that a lost or repeated edit shows. */
function edit({ messages, request }, marker) {
  const message = { role: 'user', content: [{ type: 'text', text: marker }] };
  return { parts: [message, [0, messages.length]], request: request.map((at) => at + 1) };
}

const measure = (tokens, cannotFit = false) => ({
  tokens,
  window: 100_000,
  threshold: 80_000,
  target: 50_000,
  cannotFit,
  newPromptTokens: 0,
});

const shrinkage = (step, world, tokensAfter, error) => ({ step, tokensBefore: world.tokens, tokensAfter, error });

const shrinksTo =
  (size) =>
  ({ step, session }, world) => ({
    output: { edit: edit(session, step), shrinkage: shrinkage(step, world, size(world.tokens)) },
  });

const fits = shrinksTo(() => 10_000);

const capsResult =
  (repeats) =>
  ({ session }, world) => ({
    output: {
      measure: measure(world.tokens - 1),
      edit: edit(session, 'budget'),
      shrinkage: shrinkage('budget', world, world.tokens - 1),
      repeats,
    },
  });

/** Each trial has a marker of its own, so that it shows which one was sent or stored. */
const tries =
  (next) =>
  ({ session, verdicts }) => {
    const marker = `${next} ${verdicts.length}`;
    const tried = edit(session, marker);
    const { messages } = applyEntries(session, [{ type: 'edited', edit: tried }]);
    return { output: { next, edit: tried, repairs: [marker], messages } };
  };

function removesPrompt({ session: { messages, request } }) {
  const without = edit({ messages: messages.slice(0, request[0]), request: [] }, 'no prompt');
  return { output: { next: 'fail', edit: without, repairs: ['no prompt'] } };
}

const givesUp = () => ({ output: { next: 'fail' } });

const planFor = ({ session }) => ({
  model: 'writer',
  messages: session.messages.slice(0, 1),
  keepFrom: 1,
  cachedMessages: 1,
});

function validated({ call }, verdict) {
  const { cancelsSiblings = false, ...traits } = TOOLS[call.name];
  return { output: { cancelsSiblings, traits: { ...traits, timeoutMs: TOOL_TIMEOUT_MS }, ...verdict } };
}

const finishes =
  (isError, state) =>
  ({ call }) => ({
    send: {
      type: 'tool.finished',
      content: `${call.name} ${isError ? 'failed' : 'ran'}`,
      isError,
      state,
      returned: isError ? undefined : {},
    },
  });

const gives = (output) => () => ({ output });
const hookThrows = () => ({ error: new FailureError({ kind: 'hook', message: 'hook' }) });
const PARSED = { json: 'json', output: 'parsed' };

/** Back to an empty session. */
function rewindsAll({ before, resources }) {
  const freedIds = resources.snapshot.context.session.promptIds;
  const entry = { type: 'rewound', before, parts: [], session: EMPTY_SESSION, freedIds };
  return { output: { entry, gone: [], mail: [{ uuid: '', note: 'Writes ran.' }], playbook: undefined } };
}

const LATE_WRITE = { toolUseId: 'write_9', name: 'write', content: 'write ran late', isError: false, wasGivenUp: true };

/** The answers that each effect can give, from its input. The first is the usual one. */
export const EFFECTS = {
  holdSession: {
    'store fails': () => ({ send: { type: 'store.failed', failure: STORE_FAILURE } }),
    'a write ends late': () => ({ send: { type: 'write.ended', outcome: LATE_WRITE, state: 'late' } }),
  },
  checkAnswer: {
    ok: (command) => ({ send: { type: 'answer.accepted', command } }),
    refuses: (command) => ({ send: { type: 'answer.refused', command, problem: 'Bad answer.' } }),
  },
  loadSession: { ok: (_, world) => ({ output: world.restored }), 'store fails': storeFails },
  makeTools: { ok, throws },
  planRewind: { ok: rewindsAll, throws },
  startRun: { ok, throws, 'has made the tools': () => ({ goesOn: true }) },
  flushJournal: { ok, 'store fails': storeFails },
  closeSession: { ok, 'store fails': storeFails },
  finishRun: { ok, 'store fails': storeFails, throws },
  beforeTurn: {
    ok: gives({}),
    reminds: gives({ reminder: 'Hurry.' }),
    'reminds of more': gives({ reminder: 'Hurry up.' }),
    directs: gives({ model: 'planned', tools: ['grep'], instructions: 'Be brief.' }),
    stops: gives({ stop: 'budget' }),
    throws: hookThrows,
  },
  parseOutput: {
    ok: (_, world) => ({ output: world.settings.hasOutput ? PARSED : {} }),
    invalid: gives({ retry: 'No JSON.', isInvalid: true }),
    throws,
  },
  reviewAnswer: {
    ok,
    retries: gives({ retry: 'Again.' }),
    retracts: gives({ retry: 'Again.', retract: true }),
    throws: hookThrows,
  },
  recallOutput: { ok: (_, world) => ({ output: world.restored.session.lastOutput ? PARSED : {} }), throws },
  prepareRequest: {
    ok: (_, world) => ({ output: { measure: measure(world.tokens) } }),
    'caps a result': capsResult(0),
    ...Object.fromEntries([4, 9, 10].map((count) => [`finds ${count} repeats`, capsResult(count)])),
    'cannot fit': () => ({ output: { measure: measure(120_000, true) } }),
    'store fails': storeFails,
  },
  compactHistory: {
    ok(input, world) {
      if (input.step !== 'autocompact') return { output: {} };
      if (input.compaction.summary) return fits(input, world);
      return { output: { plan: planFor(input) } };
    },
    fits,
    'needs another summary': (input, world) => ({
      output: input.compaction.summary
        ? { ...shrinksTo((tokens) => tokens - 1000)(input, world).output, plan: planFor(input) }
        : {},
    }),
    helps: shrinksTo((tokens) => tokens - 1000),
    'gains nothing': () => ({ output: {} }),
    'reports an error': ({ step }, world) => ({ output: { shrinkage: shrinkage(step, world, world.tokens, 'no') } }),
    throws,
  },
  mendHistory: {
    ok(input) {
      if (input.failure?.kind === 'refusal') return removesPrompt(input);
      return ([tries('probe'), tries('retry')][input.verdicts.length] ?? givesUp)(input);
    },
    probes: tries('probe'),
    retries: tries('retry'),
    'blames the size': () => ({ output: { next: 'compact' } }),
    'removes the prompt': removesPrompt,
    'gives up': givesUp,
    throws,
  },

  awaitCapacity: {
    ok: () => ({ send: { type: 'capacity.granted' } }),
    'comes too late': () => ({ send: { type: 'capacity.granted' }, spendsRequests: true }),
  },
  validateInput: {
    ok: (input) => validated(input, { ok: true, parsed: input.input }),
    invalid: (input) => validated(input, { ok: false, problem: 'Bad input.' }),
    throws,
    'breaks its contract': () => ({ output: undefined, crashes: true }),
  },
  authorize: {
    ok: ({ call }, world) => ({ output: { decision: world.asksFor(call.name) ? 'ask' : 'allow' } }),
    asks: () => ({ output: { decision: 'ask' } }),
    denies: () => ({ output: { decision: 'deny', message: 'Not here.' } }),
    throws,
  },
  awaitLingeringWrites: { ok, 'one has ended': gives(true), throws },
  runTool: {
    ok: (input) => finishes(input.response?.approved === false)(input),
    'updates the state': finishes(false, 'updated'),
    // What a read sends first. It then waits to be cleared or cancelled.
    'has an update': () => ({ send: { type: 'tool.updating' } }),
    fails: finishes(true),
    throws,
    progress: () => ({ send: { type: 'tool.progress', data: 'half' } }),
    spends: () => ({
      send: {
        type: 'tool.spent',
        spend: {
          model: 'sub',
          input_tokens: 0,
          output_tokens: 5,
          cache_creation_input_tokens: 0,
          cache_read_input_tokens: 0,
        },
      },
    }),
    // Only a sub-agent asks while it runs, and it is never a read.
    'sub-agent asks': () => ({
      send: { type: 'tool.asking', request: { toolUseId: 'sub_0', name: 'sub', input: {} } },
    }),
  },
};

/** These wait for the journal. Once the store has failed, they fail until the next run starts. */
export const WAITS_FOR_STORE = new Set(['flushJournal', 'prepareRequest', 'finishRun', 'closeSession']);
