import { describe, expect, it, vi } from 'vitest';
import { assign, createActor, waitFor } from 'xstate';
import { z } from 'zod';
import { forkSession, getPlaybookState, loadSession, memoryStore, query } from '../../src/index.ts';
import { inspectWith } from '../../src/inspect/index.ts';
import { flushSession } from '../../src/integration.ts';
import { faults, pause, thinking, toolUse } from '../../src/testing/index.ts';
import { escalate, playbookOf, REFUND_STATES, refunds } from '../support/playbooks.ts';
import { collect, latch, never, ofType, open, resultsIn, tool, untilAborted } from '../support/session.ts';

const input = { sessionId: 'one' };

/** The refund desk, with any of its tools or options replaced. */
async function desk(script, { tools: own = {}, ...options } = {}, setup = {}) {
  const tools = { verify: tool('verify', 'read'), lookup: tool('lookup', 'read'), refund: tool('refund'), ...own };
  const all = { model: 'claude-sonnet-5-6', tools: Object.values(tools), playbook: refunds(), ...options };
  const session = await open(script, all, { input, ...setup });
  return { ...session, ...tools, state: () => stateOf(session.actor) };
}

const stateOf = (actor) => getPlaybookState(actor.getSnapshot());
const told = (events) => resultsIn(events).map(({ content }) => content);
const moves = (events) => ofType(events, 'playbook_move').map(({ event, to }) => `${event} ${JSON.stringify(to)}`);
const move = (actor, event) => actor.send({ type: 'playbook', event });
const calls = (...names) => names.map((name) => toolUse(name));

/** The tools that the model has after the request's system messages. */
function offered({ tools = [], messages }) {
  const names = new Set(tools.map(({ name }) => name));
  for (const { type, tool } of messages.flatMap(({ role, content }) => (role === 'system' ? content : []))) {
    if (type === 'tool_addition') names.add(tool.name);
    if (type === 'tool_removal') names.delete(tool.name);
  }
  return [...names].map(String).toSorted();
}

/** Logs each event of `refund`, and allows it always. */
const logging = () =>
  playbookOf(
    { open: {} },
    {
      context: { log: [] },
      on: { 'tool.refund.*': { actions: assign({ log: ({ context, event }) => [...context.log, event] }) } },
    },
  );
const logged = (actor) => stateOf(actor).context.log.map(({ type }) => type.split('.')[2]);

describe('a call', () => {
  it('is refused in a state that lacks its tool, and the model is told what it has', async () => {
    const canUseTool = vi.fn(() => 'ask');
    const { ask, refund } = await desk([calls('refund'), 'Sorry.'], { canUseTool });
    expect(told(await ask('Refund me.'))).toEqual([
      'Not allowed: "refund" did not run, because it is not offered now. The tools that you have now: verify. The moves: none.',
    ]);
    expect([refund.runs, canUseTool.mock.calls]).toEqual([[], []]);
  });

  it('is checked against what the earlier calls of its reply have left', async () => {
    const verify = tool('verify', 'read', () => new Promise((resolve) => setTimeout(resolve, 20, 'ok')));
    const refund = tool('refund', 'write', undefined, { concurrent: true });
    const script = [calls('lookup', 'verify', 'lookup', 'refund', 'refund'), 'Done.'];
    const { ask, lookup, state } = await desk(script, { tools: { verify, refund } });
    const events = await ask('Refund me.');
    expect(told(events).map((text) => text.slice(0, 11))).toEqual(['Not allowed', 'ok', 'ok', 'ok', 'Not allowed']);
    expect([lookup.runs.length, refund.runs.length, state().value]).toEqual([1, 1, 'refunded']);
    expect(moves(events)).toEqual(['tool.verify.done "helping"', 'tool.refund.start "refunded"']);
  });

  it('still starts while the model writes, if it cannot move the playbook', async () => {
    const lookup = tool('lookup', 'read');
    const script = [calls('verify'), [toolUse('lookup'), pause(lookup.started), 'More.'], 'Done.'];
    const { ask } = await desk(script, { tools: { lookup } });
    expect((await ask('Go.')).result.reason).toBe('completed');
  });

  it('moves nothing from an attempt that is discarded', async () => {
    const { ask, state, verify } = await desk([faults.cut([toolUse('verify'), pause(20), 'And']), 'Who are you?']);
    expect(moves(await ask('Go.'))).toEqual([]);
    expect([verify.runs, state().value]).toEqual([[], 'identifying']);
  });

  it('is refused after its approval if the host has moved the playbook meanwhile', async () => {
    const helping = { ...REFUND_STATES.helping, on: { ...REFUND_STATES.helping.on, frozen: 'escalated' } };
    const canUseTool = ({ name }) => (name === 'refund' ? 'ask' : 'allow');
    const script = [calls('verify', 'refund'), 'Sorry.'];
    const { ask, actor, refund } = await desk(script, { canUseTool, playbook: refunds({ helping }) });
    actor.on('approval_request', ({ toolUseId }) => {
      actor.send({ type: 'approve', toolUseId });
      move(actor, { type: 'frozen' });
    });
    expect(told(await ask('Go.'))[1]).toMatch(/^Not allowed/);
    expect(refund.runs).toEqual([]);
  });

  it('is refused when no guard of its start passes, by the input that would really run', async () => {
    const on = { 'tool.refund.start': { guard: ({ event }) => event.input.amount <= 100, target: 'refunded' } };
    const counting = { on: { 'tool.refund.start': { actions: assign({}) } } };
    const limit = { initial: 'open', states: { open: { on }, refunded: {} } };
    const playbook = playbookOf({ limit, counting }, { type: 'parallel' });
    const script = [[101, 50, 60].map((amount) => toolUse('refund', { amount })), 'Done.'];
    const { ask, actor, refund } = await desk(script, { playbook, canUseTool: () => 'ask' });
    const edits = [500, 70];
    actor.on('approval_request', ({ toolUseId }) =>
      actor.send({ type: 'approve', toolUseId, input: { amount: edits.shift() } }),
    );
    expect(told(await ask('Go.')).filter((text) => text.includes('rules do not allow'))).toHaveLength(2);
    expect(refund.runs).toEqual([{ amount: 70 }]);
  });

  it.each(['in its state', 'further out'])('is not let past a guard by a wildcard %s', async (where) => {
    const limit = { 'tool.refund.start': { guard: ({ event }) => event.input.sum < 9, target: 'paid' } };
    const count = { 'tool.*': { actions: assign({ count: ({ context }) => context.count + 1 }) } };
    const [own, outer] = where === 'further out' ? [{}, count] : [count, {}];
    const playbook = playbookOf({ open: { on: { ...limit, ...own } }, paid: {} }, { context: { count: 0 }, on: outer });
    const { ask, refund } = await desk([[1000, 5].map((sum) => toolUse('refund', { sum })), 'Done.'], { playbook });
    await ask('Go.');
    expect(refund.runs).toEqual([{ sum: 5 }]);
  });

  it('of a tool that does not exist is told of the offered tools only', async () => {
    const { ask } = await desk([calls('refnud'), 'Sorry.']);
    expect(told(await ask('Go.'))).toEqual(['There is no tool named "refnud". The tools are: verify.']);
  });
});

describe("a call's events", () => {
  it('have its validated input, and the value that the tool returned', async () => {
    const inputSchema = z.object({ amount: z.number().default(5) });
    const refund = tool('refund', 'write', () => ({ paid: true }), { inputSchema });
    const { ask, state } = await desk([calls('refund'), 'Done.'], { playbook: logging(), tools: { refund } });
    await ask('Go.');
    expect(state().context.log).toEqual([
      { type: 'tool.refund.start', input: { amount: 5 } },
      { type: 'tool.refund.done', input: { amount: 5 }, output: { paid: true } },
    ]);
  });

  const throws = () => Promise.reject(new Error('No.'));
  it.each([
    ['throws', 'error', tool('refund', 'write', throws), {}],
    ['stops at its time limit', 'unknown', tool('refund', 'write', untilAborted, { timeoutMs: 5 }), {}],
    ['outlives its time limit', 'unknown', tool('refund', 'write', never, { timeoutMs: 5 }), { cancelGraceMs: 1 }],
    ['only reads, and times out', 'error', tool('refund', 'read', untilAborted, { timeoutMs: 5 }), {}],
    ['has its result withheld', 'unknown', tool('refund'), { afterToolUse: throws }],
    ['returns what is not JSON', 'unknown', tool('refund', 'write', () => 1n), {}],
    ['runs in the background', 'done', tool('refund', 'write', undefined, { background: true }), {}],
    ['fails in the background', 'error', tool('refund', 'write', throws, { background: true }), {}],
  ])('end, for a tool that %s, with %s', async (_, ending, refund, options) => {
    const script = [calls('refund'), 'Done.', 'Done.'];
    const { ask, actor } = await desk(script, { playbook: logging(), tools: { refund }, ...options });
    await ask('Go.');
    expect(logged(actor)).toEqual(['start', ending]);
  });

  it("begin when the host is asked for a tool's output, and not for a call that is denied", async () => {
    const refund = tool('refund', 'write', undefined, { run: 'host' });
    const options = { playbook: logging(), tools: { refund }, canUseTool: () => 'ask' };
    const { ask, actor, state } = await desk([calls('refund', 'refund'), 'Done.'], options);
    const answers = ['deny', 'approve'];
    actor.on('approval_request', ({ toolUseId }) => actor.send({ type: answers.shift(), toolUseId }));
    actor.on('tool_request', ({ toolUseId }) => actor.send({ type: 'respond', toolUseId, output: logged(actor) }));
    await ask('Go.');
    expect(state().context.log.map(({ output }) => output)).toEqual([undefined, ['start']]);
  });

  it('keep an output out of the journal and the events, which `afterToolUse` may have redacted', async () => {
    const store = memoryStore();
    const verify = tool('verify', 'read', () => 'secret');
    const afterToolUse = () => ({ content: 'redacted' });
    const { ask, state } = await desk([calls('verify'), 'Done.'], { store, afterToolUse, tools: { verify } });
    expect(JSON.stringify([await ask('Go.'), await store.load('one')])).not.toContain('secret');
    expect(state().value).toBe('helping');
  });
});

describe('the three sources', () => {
  it("offer the model's event as a tool while the state can take it, with its fields on the event", async () => {
    const helping = {
      meta: { tools: ['lookup'] },
      on: { escalate: { target: 'escalated', actions: assign({ reason: ({ event }) => event.reason }) } },
    };
    const attempt = toolUse('escalate', { reason: 'Angry.', type: 'released' });
    const script = [[attempt], calls('verify'), [toolUse('escalate'), attempt, attempt], 'Summary.'];
    const { ask, model, state } = await desk(script, { playbook: refunds({ helping }) });
    const texts = told(await ask('Go.')).map((text) => text.slice(0, 11));
    expect(texts).toEqual(['Not allowed', 'ok', 'Invalid inp', 'Done.', 'Not allowed']);
    expect(model.requests.map(offered)).toEqual([['verify'], ['verify'], ['escalate', 'lookup'], []]);
    expect(state()).toEqual({ value: 'escalated', context: { reason: 'Angry.' } });
  });

  it('offer an event whose guard needs its payload, and withhold one whose guard fails without', async () => {
    const on = {
      escalate: { guard: ({ event }) => event.reason.length > 5, target: 'end' },
      close: { guard: ({ context }) => context.isReady, target: 'end' },
    };
    const modelEvents = { escalate, close: { description: 'Close' } };
    const playbook = playbookOf({ open: { meta: { tools: [] }, on }, end: {} }, { modelEvents });
    const { ask, model } = await desk([[toolUse('escalate', { reason: 'Bad' })], 'Sorry.'], { playbook });
    expect(told(await ask('Go.'))[0]).toMatch(/rules do not allow this call now.*The moves: escalate\.$/);
    expect(offered(model.requests[0])).toEqual(['escalate']);
  });

  it.each([
    [{ type: 'tool.verify.done' }, 'only a call can send "tool.verify.done"'],
    [{ type: 'escalate' }, 'only the model can send "escalate"'],
    [{ type: 'xstate.stop' }, 'only XState can send "xstate.stop"'],
    [{ type: 'relaesed' }, 'the playbook has no event "relaesed". The host\'s events are: released'],
    ['released', '"event" must be an object with a type'],
  ])('do not let the host send %j', async (event, why) => {
    const { actor, state } = await desk([]);
    const refusals = [];
    actor.on('result', ({ error }) => refusals.push(error.message));
    move(actor, event);
    expect(refusals).toEqual([`The playbook event was not accepted: ${why}.`]);
    expect(state().value).toBe('identifying');
  });

  it("do not let the model send the host's event, which is stored and announced at rest", async () => {
    const store = memoryStore();
    const script = [[toolUse('verify'), toolUse('escalate', { reason: 'x' }), toolUse('released')], 'Summary.'];
    const { ask, actor, state } = await desk(script, { store });
    await ask('Go.');
    expect(state().value).toBe('escalated');
    const heard = [];
    actor.on('*', (event) => heard.push(event));
    move(actor, { type: 'released' });
    move(actor, { type: 'released' });
    await flushSession(actor);
    const why = { cause: 'host', event: 'released' };
    expect(heard).toEqual([
      { type: 'playbook_move', runId: '', from: 'escalated', to: 'helping', context: {}, ...why },
    ]);
    expect((await loadSession(store, 'one')).playbook).toEqual({ value: 'helping', context: {} });
  });
});

describe("a state's meta", () => {
  const nested = playbookOf(
    {
      work: {
        meta: {
          instructions: 'Outer.',
          tools: ['lookup'],
          model: 'claude-opus-5-5',
          params: { stop_sequences: ['outer'], metadata: { user_id: 'u' } },
        },
        initial: 'inner',
        states: {
          inner: { meta: { instructions: 'Inner.', model: 'claude-opus-5-6', params: { stop_sequences: ['inner'] } } },
        },
      },
      tone: { meta: { instructions: 'Beside.', tools: ['verify'], model: 'claude-fable-5-2' } },
    },
    { type: 'parallel' },
  );

  it('adds up over ancestors and regions, and the deepest model wins', async () => {
    const { ask, model } = await desk(['Hallo.'], { playbook: nested });
    await ask('Go.');
    const [request] = model.requests;
    expect(request).toMatchObject({ model: 'claude-opus-5-6', stop_sequences: ['inner'], metadata: { user_id: 'u' } });
    expect(offered(request)).toEqual(['lookup', 'verify']);
    expect(request.messages.at(-1).content.at(-1).text).toMatch(/:\nOuter\.\n\nInner\.\n\nBeside\.$/);
  });

  it.each(['configure', 'beforeTurn'])('can be narrowed by %s, and never widened', async (how) => {
    const settings = { tools: ['verify', 'refund'], instructions: 'Mine.' };
    const options = { playbook: nested, beforeTurn: () => (how === 'beforeTurn' ? settings : {}) };
    const { ask, actor, model } = await desk([calls('lookup', 'refund', 'verify'), 'Done.'], options);
    if (how === 'configure') actor.send({ type: 'configure', ...settings });
    expect(told(await ask('Go.')).map((text) => text.slice(0, 11))).toEqual(['Not allowed', 'Not allowed', 'ok']);
    expect(offered(model.requests[0])).toEqual(['verify']);
    expect(JSON.stringify(model.requests[0].messages)).toContain('Beside.\\n\\nMine.');
  });

  it('keeps the prompt cache and earlier thinking when it changes', async () => {
    const script = [[thinking('Who?'), toolUse('verify')], [thinking('Pay.'), toolUse('refund')], 'Done.'];
    const { ask, model } = await desk(script, { system: 'Be kind. '.repeat(2000) }, { simulateCache: true });
    const usages = ofType(await ask('Go.'), 'reply').map(({ usage }) => usage);
    const cached = ({ cache_read_input_tokens: read, cache_creation_input_tokens: written }) => read + written;
    expect(cached(usages[0])).toBeGreaterThan(1000);
    expect(usages.slice(1).map((usage) => usage.cache_read_input_tokens)).toEqual(usages.slice(0, -1).map(cached));
    expect(JSON.stringify(model.requests[2]).match(/"type":"thinking"/g)).toHaveLength(2);
  });

  it.each(['claude-sonnet-5-6', 'claude-haiku-4-5'])(
    'keeps a server tool until its open call ends, on %s',
    async (model) => {
      const search = { type: 'web_search_20250305', name: 'web_search' };
      const playbook = playbookOf({
        open: { meta: { tools: ['web_search', 'verify'] }, on: { 'tool.verify.done': 'closed' } },
        closed: { meta: { tools: ['lookup'] } },
      });
      const script = [
        [{ type: 'server_tool_use', id: 'srvtoolu_1', name: 'web_search', input: {} }, toolUse('verify')],
        [{ type: 'web_search_tool_result', tool_use_id: 'srvtoolu_1', content: [] }, toolUse('lookup')],
        'Done.',
      ];
      const session = await desk(script, { model, playbook, tools: { search } });
      await session.ask('Go.');
      expect(session.model.requests.map((request) => offered(request).includes('web_search'))).toEqual([
        true,
        true,
        false,
      ]);
      expect(session.lookup.runs).toHaveLength(1);
    },
  );

  it('is enforced for a model that takes no system messages too', async () => {
    const { ask, model, refund } = await desk([calls('refund'), calls('verify'), calls('refund'), 'Done.'], {
      model: 'claude-main',
    });
    await ask('Go.');
    expect(model.requests.map(offered)).toEqual([['verify'], ['verify'], ['escalate', 'lookup', 'refund'], ['lookup']]);
    expect(refund.runs).toHaveLength(1);
  });

  const mustVerify = playbookOf(
    { open: { on: { 'tool.verify.done': 'known' } }, known: { meta: { mayFinish: true } } },
    { meta: { mayFinish: false } },
  );

  it('sends back a model that stops where it may not, before any review', async () => {
    const reviewAnswer = vi.fn();
    const { ask, history } = await desk(['Bye.', calls('verify'), 'Done.'], { playbook: mustVerify, reviewAnswer });
    expect((await ask('Go.')).result).toMatchObject({ reason: 'completed', text: 'Done.' });
    expect(history()).toContain('you may finish. The tools that you have now: verify, lookup, refund.');
    expect(reviewAnswer).toHaveBeenCalledOnce();
  });

  it('fails the run of a model that keeps stopping there', async () => {
    const { ask, model } = await desk(() => 'Bye.', { playbook: mustVerify });
    expect((await ask('Go.')).result).toMatchObject({ reason: 'error', error: { kind: 'rejected_answer' } });
    expect(model.requests).toHaveLength(4);
  });

  it('lets no early answer pass for finished in a crash', async () => {
    const store = memoryStore();
    const { actor, start } = await desk(['Bye.', calls('verify'), 'Done.'], { playbook: mustVerify, store });
    const crashed = latch();
    actor.on('reply', () => queueMicrotask(() => (actor.stop(), crashed.open())));
    actor.send({ type: 'prompt', content: 'Go.' });
    await crashed;
    expect((await start().ask(undefined, { rules: { resumed: true } })).result.text).toBe('Done.');
  });
});

describe('in the session', () => {
  async function crashInRefund(options = {}, effect = 'write') {
    const store = memoryStore();
    const refund = tool('refund', effect, () => (refund.runs.length > 1 ? 'ok' : never()));
    const session = await desk([calls('verify', 'refund'), 'Done.'], { store, tools: { refund }, ...options });
    session.actor.send({ type: 'prompt', content: 'Go.' });
    await refund.started;
    const snapshot = JSON.parse(JSON.stringify(session.actor.getPersistedSnapshot()));
    session.actor.stop();
    const resume = async (more = {}, own = input) => {
      const next = session.start(session.agentWith({ store: { ...store }, ...more }), own);
      return { ...next, events: await next.ask(undefined, { rules: { resumed: true } }) };
    };
    return { ...session, store, snapshot, resume };
  }

  it.each([
    ['write', 'unknown', 1],
    ['idempotent', 'done', 2],
    ['read', 'done', 2],
  ])('a crash during a call that is %s gives one start, and then %s', async (effect, ending, runs) => {
    const { resume, refund } = await crashInRefund({ playbook: logging() }, effect);
    expect(logged((await resume()).actor)).toEqual(['start', ending]);
    expect(refund.runs).toHaveLength(runs);
  });

  it('an idempotent call that throws when it runs again may have taken effect the first time', async () => {
    const { resume } = await crashInRefund({ playbook: logging() }, 'idempotent');
    const tools = [tool('refund', 'idempotent', () => new Error('No network.'))];
    expect(logged((await resume({ tools })).actor)).toEqual(['start', 'unknown']);
  });

  it('a field that is set to undefined stays so, and one that a deploy adds has its initial value', async () => {
    const states = { open: { on: { spend: { actions: assign({ voucher: undefined }) } } } };
    const playbook = playbookOf(states, { context: { voucher: 'A' } });
    const { actor, start, agentWith } = await desk([], { playbook, store: memoryStore() });
    await waitFor(actor, (now) => now.hasTag('idle'));
    move(actor, { type: 'spend' });
    expect(stateOf(actor).context).toEqual({});
    await flushSession(actor);
    const next = start(agentWith({ playbook: playbookOf(states, { context: { voucher: 'A', added: 1 } }) })).actor;
    await waitFor(next, (now) => now.hasTag('idle'));
    expect(stateOf(next).context).toEqual({ added: 1 });
  });

  it('a call that left its state by its own start runs again after a crash', async () => {
    const { resume } = await crashInRefund({}, 'idempotent');
    expect(told((await resume()).events)).toEqual(['ok']);
  });

  it("it goes with a host's snapshot, where there is no store", async () => {
    const { snapshot, agent } = await crashInRefund({ playbook: logging(), store: undefined });
    const actor = createActor(agent, { snapshot }).start();
    await waitFor(actor, (now) => now.hasTag('idle'));
    expect(logged(actor)).toEqual(['start', 'unknown']);
  });

  it("a host's move that was not stored yet goes with its snapshot, once", async () => {
    const count = { actions: assign({ count: ({ context }) => context.count + 1 }) };
    const playbook = playbookOf({ open: { on: { count } } }, { context: { count: 0 } });
    const store = memoryStore();
    const { actor, agentWith } = await desk([], { playbook, store: { ...store, append: never } });
    await waitFor(actor, (now) => now.hasTag('idle'));
    move(actor, { type: 'count' });
    const snapshot = actor.getPersistedSnapshot();
    for (const _ of [1, 2]) {
      const restored = createActor(agentWith({ store }), { snapshot }).start();
      await waitFor(restored, (now) => now.hasTag('idle'));
      await flushSession(restored);
      expect(stateOf(restored).context).toEqual({ count: 1 });
      restored.stop();
    }
  });

  it('a fork has the state of its moment, and takes a call that was open for unknown', async () => {
    const { store, start, agent } = await crashInRefund({ playbook: logging() });
    const { transcript } = await loadSession(store, 'one');
    const [early, late] = await Promise.all([0, 1].map((at) => forkSession(store, 'one', { at: transcript[at].uuid })));
    expect((await loadSession(store, early)).playbook).toBeUndefined();
    const fork = start(agent, { sessionId: late });
    await fork.ask('And?');
    expect(logged(fork.actor)).toEqual(['start', 'unknown']);
  });

  it('a history state is stored too', async () => {
    const states = { one: { on: { next: 'two' } }, two: {}, last: { type: 'history' } };
    const playbook = playbookOf({
      work: { initial: 'one', states, on: { away: 'away' } },
      away: { on: { back: 'work.last' } },
    });
    const { actor, start } = await desk([], { playbook, store: memoryStore() });
    for (const type of ['next', 'away']) move(actor, { type });
    actor.send({ type: 'close' });
    await waitFor(actor, ({ status }) => status === 'done');
    const next = start().actor;
    move(next, { type: 'back' });
    await waitFor(next, (now) => now.hasTag('idle'));
    expect(stateOf(next).value).toEqual({ work: 'two' });
  });

  const renamed = (more) =>
    playbookOf({ paid: { meta: { tools: ['lookup'] } }, other: { on: { 'tool.refund.unknown': 'paid' } } }, more);

  it('a state that a deploy has removed fails each run, and nothing is lost until migrate mends it', async () => {
    const { resume, model } = await crashInRefund();
    expect((await resume({ playbook: renamed() })).events.result.error).toEqual({
      kind: 'playbook',
      message:
        'The session is in the state "refunded", which the playbook no longer has: give definePlaybook a migrate that says where it goes now.',
    });
    expect(model.requests).toHaveLength(1);
    const migrate = ({ value }) => (value === 'refunded' ? { value: 'other' } : undefined);
    const { events, actor } = await resume({ playbook: renamed({ migrate, context: { added: 1 } }) });
    expect(ofType(events, 'playbook_move')).toMatchObject([
      { cause: 'migration', from: 'refunded', to: 'other' },
      { event: 'tool.refund.unknown', to: 'paid' },
    ]);
    expect(stateOf(actor)).toEqual({ value: 'paid', context: { added: 1 } });
  });
});

describe("a throw in the playbook's code", () => {
  const guard = () => {
    throw new Error('Oops.');
  };

  it.each([
    ['start', { guard }, 0, 'Oops.'],
    ['done', { guard }, 1, 'Oops.'],
    ['done', { actions: assign({ at: () => new Date() }) }, 1, 'its context must be JSON, but "at" is a Date'],
    ['done', 'looping', 1, 'Infinite loop'],
  ])('on %s fails the run, and lets no further call start', async (what, transition, runs, why) => {
    const playbook = playbookOf({
      open: { on: { [`tool.refund.${what}`]: transition, 'tool.refund.unknown': 'unsure' } },
      unsure: {},
      looping: { always: 'back' },
      back: { always: 'looping' },
    });
    const { ask, refund, lookup, state } = await desk([calls('refund', 'refund', 'lookup')], { playbook });
    const { error } = (await ask('Go.')).result;
    expect(error.kind).toBe('playbook');
    expect(error.message).toContain(`The playbook failed on "tool.refund.${what}" in "open": `);
    expect(error.message).toContain(why);
    expect([refund.runs.length, lookup.runs.length, state().value]).toEqual([runs, 0, runs ? 'unsure' : 'open']);
  });
});

it('shows in an inspector as a machine of its own, below the agent, without its context', async () => {
  const sent = [];
  const playbook = refunds({}, { id: 'refunds', context: { secret: 'hidden' } });
  const { agent } = await desk([calls('verify'), 'Done.'], { playbook });
  const inspect = inspectWith({ adapter: { send: (message) => sent.push(message) } });
  const actor = createActor(agent, { inspect }).start();
  await collect(query(actor, 'Go.'));
  const shown = sent.find(({ name }) => name === 'playbook');
  expect(shown).toMatchObject({ type: '@xstate.actor', parentId: actor.sessionId });
  expect(Object.keys(JSON.parse(shown.definition).states)).toEqual(Object.keys(REFUND_STATES));
  const snapshots = sent.filter(({ type, sessionId }) => type === '@xstate.snapshot' && sessionId === shown.sessionId);
  expect(snapshots.at(-1)).toMatchObject({ event: { type: 'tool.verify.done' }, snapshot: { value: 'helping' } });
  expect(JSON.stringify(snapshots)).not.toContain('hidden');
  actor.stop();
});
