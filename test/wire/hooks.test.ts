import { describe, expect, it, vi } from 'vitest';
import { createMachine, fromPromise, setup } from 'xstate';
import { z } from 'zod';
import {
  agentTool,
  createAgent,
  defineTool,
  getPendingApprovals,
  getPendingRequests,
  getPhase,
  getState,
  getToolContext,
  memoryStore,
  query,
} from '../../src/index.ts';
import { faults, pause, toolUse } from '../../src/testing/index.ts';
import { collect, latch, MODEL, never, ofType, open, resultsIn, tool } from '../support/session.ts';

const run = async (actor, prompt?, options?) => {
  const events = await collect(query(actor, prompt, options));
  return Object.assign(events, { result: events.at(-1) });
};
const stored = { input: { sessionId: 's' } };
const sent = (request) => JSON.stringify(request.messages);
const nextEvent = (actor, type) => new Promise((resolve) => actor.on(type, resolve));

describe("a host's tool", () => {
  const ask = defineTool({
    name: 'ask',
    inputSchema: z.object({ about: z.string().default('orders') }),
    outputSchema: z.string(),
    run: 'host',
  });

  it('is answered by respond, and an output that fails its schema leaves the request open', async () => {
    const { actor } = await open([[toolUse('ask')], 'Done'], { tools: [ask] });
    const [events, request] = [run(actor, 'Go'), await nextEvent(actor, 'tool_request')];
    expect(request).toMatchObject({ name: 'ask', input: { about: 'orders' } });
    const { toolUseId } = request;
    const refusal = nextEvent(actor, 'result');
    actor.send({ type: 'respond', toolUseId, output: 42 });
    expect((await refusal).error.kind).toBe('invalid_answer');
    expect([getPendingRequests(actor.getSnapshot()).length, getPendingApprovals(actor.getSnapshot()).length]).toEqual([
      1, 0,
    ]);
    actor.send({ type: 'respond', toolUseId, output: 'Order 42' });
    expect(resultsIn(await events)).toMatchObject([{ content: 'Order 42' }]);
  });

  it('takes its answer on a later actor, after an approval', async () => {
    const session = await open(
      [[toolUse('ask')], 'Done'],
      { tools: [ask], store: memoryStore(), canUseTool: () => 'ask' },
      stored,
    );
    session.actor.on('approval_request', ({ toolUseId }) => session.actor.send({ type: 'approve', toolUseId }));
    session.actor.send({ type: 'prompt', content: 'Go' });
    const { toolUseId } = await nextEvent(session.actor, 'tool_request');
    session.actor.stop();
    const { actor } = session.start();
    actor.send({ type: 'respond', toolUseId, error: 'Nobody is in' });
    expect((await nextEvent(actor, 'result')).text).toBe('Done');
    expect(session.model.requests[1].messages.at(-1).content).toMatchObject([
      { is_error: true, content: 'Error: Nobody is in' },
    ]);
  });

  it("reaches the host from a sub-agent, and is checked by the child's schema", async () => {
    const sub = agentTool({ name: 'sub', description: 'Asks', agent: createAgent({ model: MODEL, tools: [ask] }) });
    const { actor, model } = await open([[toolUse('sub', { prompt: 'Ask' })], [toolUse('ask')], 'Child done', 'Done'], {
      tools: [sub],
    });
    const [events, { toolUseId, parentToolUseId }] = [run(actor, 'Go'), await nextEvent(actor, 'tool_request')];
    expect(parentToolUseId).toBeDefined();
    const refusal = nextEvent(actor, 'result');
    actor.send({ type: 'respond', toolUseId, output: 42 });
    expect((await refusal).error.kind).toBe('invalid_answer');
    actor.send({ type: 'respond', toolUseId, output: 'Order 42' });
    expect((await events).result.text).toBe('Done');
    expect(sent(model.requests[2])).toContain('Order 42');
  });
});

it('refuses an approval whose edit is invalid, and takes the next', async () => {
  const paid = [];
  const pay = defineTool({
    name: 'pay',
    inputSchema: z.object({ amount: z.number() }),
    run: ({ amount }) => paid.push(amount),
  });
  const { actor } = await open([[toolUse('pay', { amount: 9 })], 'Done'], { tools: [pay], canUseTool: () => 'ask' });
  const [events, { toolUseId }] = [run(actor, 'Go'), await nextEvent(actor, 'approval_request')];
  actor.send({ type: 'approve', toolUseId, input: { amount: 'five' } });
  actor.send({ type: 'approve', toolUseId, input: { amount: 5 } });
  expect([(await events).result.reason, paid]).toEqual(['completed', [5]]);
});

describe('an outcome that comes late', () => {
  it("reaches the model as a tool's result, and the run waits for it", async () => {
    const built = latch();
    const build = tool('build', 'write', () => built, { background: true });
    const { actor, model } = await open([[toolUse('build')], 'Waiting', 'Built'], { tools: [build] });
    actor.on('reply', ({ stopReason }) => stopReason === 'end_turn' && built.open('All green'));
    const events = await run(actor, 'Go');
    expect([events.result.text, build.runs.length]).toEqual(['Built', 1]);
    expect(sent(model.requests[1])).toContain('running in the background');
    expect(model.requests[2].messages.at(-1).content).toMatchObject([{ type: 'tool_result', content: 'All green' }]);
    expect(ofType(events, 'late_outcome')).toMatchObject([{ name: 'build', content: 'All green', isError: false }]);
  });

  it('is unknown after a crash, and the call does not run again', async () => {
    const build = tool('build', 'write', never, { background: true });
    const session = await open(
      [[toolUse('build')], 'Waiting', 'Checking'],
      { tools: [build], store: memoryStore() },
      stored,
    );
    session.actor.send({ type: 'prompt', content: 'Go' });
    await vi.waitFor(() =>
      expect(session.actor.getSnapshot().matches({ running: { work: 'awaitingBackground' } })).toBe(true),
    );
    session.actor.stop();
    const events = await run(session.start().actor);
    expect([events.result.text, build.runs.length]).toEqual(['Checking', 1]);
    expect(ofType(events, 'late_outcome')[0].content).toMatch(/^Outcome unknown/);
  });

  it('keeps the repeat of a timed-out payment from starting before the model has seen it', async () => {
    const paid = latch();
    const pay = tool('pay', 'write', () => paid, { timeoutMs: 1 });
    const script = [[toolUse('pay')], [toolUse('pay'), pause(() => paid.open('Paid'))], 'Paid once'];
    const { actor, model } = await open(script, { tools: [pay], cancelGraceMs: 1 });
    expect([(await run(actor, 'Pay')).result.text, pay.runs.length]).toEqual(['Paid once', 1]);
    expect(sent(model.requests[2])).toMatch(/Outcome unknown.*Never started.*"Paid"/);
  });
});

describe('state', () => {
  const count = (effect) =>
    tool('count', effect, (_, { setState }) => (setState(({ n }) => ({ n: n + 1 })), 'ok'), { concurrent: true });

  it.each(['read', 'write'])(
    'takes the updates of %s calls that run at once, and outlives the actor',
    async (effect) => {
      const calls = [1, 2, 3].map((at) => toolUse('count', { at }));
      const session = await open(
        [calls, 'Done', 'Again'],
        { tools: [count(effect)], state: { n: 0 }, store: memoryStore() },
        stored,
      );
      await session.ask('Go');
      const { actor, ask } = session.start();
      await ask('More');
      expect(getState(actor.getSnapshot())).toEqual({ n: 3 });
    },
  );

  it('is not changed by a discarded attempt', async () => {
    const read = count('read');
    const { actor, ask } = await open([faults.cut([toolUse('count'), pause(read.started)]), 'Done'], {
      tools: [read],
      state: { n: 0 },
    });
    await ask('Go');
    expect([read.runs.length, getState(actor.getSnapshot())]).toEqual([1, { n: 0 }]);
  });
});

describe('beforeTurn', () => {
  it('runs once a turn, and sends a reminder only when it has changed', async () => {
    const turns = [];
    const beforeTurn = ({ turnCount }) => (turns.push(turnCount), { reminder: turnCount < 3 ? 'Alpha' : 'Beta' });
    const script = [faults.overloaded(), [toolUse('look', { n: 1 })], [toolUse('look', { n: 2 })], 'Done'];
    const { ask, model } = await open(script, { tools: [tool('look', 'read')], beforeTurn });
    await ask('Go');
    expect(turns).toEqual([1, 2, 3]);
    expect(sent(model.requests.at(-1)).match(/Alpha|Beta/g)).toEqual(['Alpha', 'Beta']);
  });

  it('stops a run with its reason', async () => {
    const { ask, model } = await open([], { beforeTurn: () => ({ stop: 'Out of credit' }) });
    expect([(await ask('Go')).result, model.requests]).toMatchObject([
      { reason: 'stopped', stop: 'Out of credit' },
      [],
    ]);
  });

  it.each([
    ['claude-opus-5-6', ['look', 'pay'], 'system'],
    ['claude-sonnet-4-6', ['look'], 'user'],
  ])('withholds a tool and adds instructions on %s', async (name, declared, lastRole) => {
    const tools = [tool('look', 'read'), tool('pay', 'write')];
    const { ask, model } = await open([[toolUse('pay')], 'Done'], {
      model: name,
      tools,
      beforeTurn: () => ({ tools: ['look'], instructions: 'Be terse.' }),
    });
    expect(resultsIn(await ask('Go'))[0].content).toMatch(/no tool named "pay"/);
    const [request] = model.requests;
    expect([request.tools.map((it) => it.name), request.messages.at(-1).role]).toEqual([declared, lastRole]);
    expect(JSON.stringify(model.requests[1]).match(/Be terse/g)).toHaveLength(1);
  });
});

it("delivers a note with the next request, and not as the user's words", async () => {
  const { actor, ask, model } = await open(['Done']);
  actor.send({ type: 'note', content: 'The user is a VIP' });
  expect(getPhase(actor.getSnapshot())).toBe('idle');
  expect(ofType(await ask('Go'), 'user').map(({ synthetic }) => synthetic)).toEqual([undefined, true]);
  expect(sent(model.requests[0])).toContain('not from the user] The user is a VIP');
});

describe('reviewAnswer', () => {
  it('sends an answer back within the run, and can retract it', async () => {
    const reviewAnswer = ({ text }) => (text === 'Secret' ? { retry: 'Keep it out', retract: true } : undefined);
    const { ask, model } = await open(['Secret', 'Fine'], { reviewAnswer });
    const events = await ask('Go');
    expect([events.result.text, ofType(events, 'tombstone').length]).toEqual(['Fine', 1]);
    expect(sent(model.requests[1])).toContain('Keep it out');
    expect(sent(model.requests[1])).not.toContain('Secret');
  });

  it('fails the run after maxReviews retries', async () => {
    const { ask, model } = await open(() => 'No good', { reviewAnswer: () => ({ retry: 'Again' }) });
    expect([(await ask('Go')).result.error.kind, model.requests.length]).toEqual(['rejected_answer', 4]);
  });

  it.each([() => Promise.reject(new Error('Down')), () => false])(
    'never takes a throw or a wrong answer for a pass',
    async (reviewAnswer) => {
      const { ask } = await open(['Fine'], { reviewAnswer });
      expect((await ask('Go')).result).toMatchObject({ reason: 'error', error: { kind: 'hook' } });
    },
  );

  it('is asked again after a crash, and a repeated id gets the output', async () => {
    const [asked, output] = [latch(), z.object({ n: z.number().transform(BigInt) })];
    const session = await open(
      ['not json', '{"n":7}'],
      { output, store: memoryStore(), reviewAnswer: () => (asked.open(), never()) },
      stored,
    );
    session.actor.send({ type: 'prompt', content: 'Go', id: 'once' });
    await asked;
    session.actor.stop();
    const passes = session.agentWith({ reviewAnswer: () => undefined });
    for (let repeat = 0; repeat < 2; repeat++) {
      expect((await run(session.start(passes).actor, 'Go', { id: 'once' })).result).toMatchObject({
        reason: 'completed',
        output: { n: 7n },
      });
    }
    expect(session.model.requests).toHaveLength(2);
  });
});

describe('actor logic', () => {
  const answering = (answer) => createMachine({ initial: 'done', states: { done: { type: 'final' } }, output: answer });

  it('serves as a tool and as each hook', async () => {
    const double = defineTool({
      name: 'double',
      inputSchema: z.object({ n: z.number() }),
      run: fromPromise(async ({ input, self }) => `${input.n * 2} in ${getToolContext(self).sessionId}`),
    });
    const reviewAnswer = fromPromise(async ({ input }) => (input.attempt === 1 ? { retry: 'Once more' } : undefined));
    const options = {
      tools: [double],
      canUseTool: answering('allow'),
      beforeTurn: answering({ reminder: 'Count' }),
      reviewAnswer,
    };
    const { ask, model } = await open([[toolUse('double', { n: 2 })], 'One', 'Two'], options, stored);
    const events = await ask('Go');
    expect([resultsIn(events)[0].content, events.result.text]).toEqual(['4 in s', 'Two']);
    expect(sent(model.requests[0])).toContain('Count');
  });

  it('is stopped with its run', async () => {
    const began = latch();
    const waits = setup({ actors: { wait: fromPromise(({ signal }) => (began.open(signal), never())) } }).createMachine(
      { invoke: { src: 'wait' } },
    );
    const { actor, ask } = await open(['Fine'], { reviewAnswer: waits });
    const events = ask('Go');
    const signal = await began;
    expect(getPhase(actor.getSnapshot())).toBe('reviewing');
    actor.send({ type: 'abort' });
    expect([(await events).result.reason, signal.aborted]).toEqual(['aborted_streaming', true]);
  });
});

it('keeps an answer that a prompt follows at once, on a later actor', async () => {
  const ask = defineTool({ name: 'ask', inputSchema: z.object({}), outputSchema: z.string(), run: 'host' });
  const session = await open([[toolUse('ask')], 'Done', 'Too'], { tools: [ask], store: memoryStore() }, stored);
  session.actor.send({ type: 'prompt', content: 'Go' });
  const { toolUseId } = await nextEvent(session.actor, 'tool_request');
  session.actor.stop();
  const { actor } = session.start();
  actor.send({ type: 'respond', toolUseId, output: 'Order 42' });
  expect((await run(actor, 'And more')).result.text).toBe('Too');
  expect(session.model.requests[1].messages.at(-1).content).toMatchObject([{ content: 'Order 42' }]);
});

it('compacts no result that the model has yet to see, though a reminder follows it', async () => {
  const seen = [];
  const script = (request) => {
    if (/summary/i.test(JSON.stringify(request.messages.at(-1)))) return 'They talked.';
    const n = seen.push(sent(request).includes(`Result ${seen.length}:`));
    return n < 9 ? [toolUse('look', { n }), toolUse('look', { n, again: true })] : 'Done';
  };
  const { ask } = await open(script, {
    ...{ contextWindow: 32_000, maxTokens: 2000, compaction: { threshold: 0.5 } },
    tools: [tool('look', 'read', ({ n }) => `Result ${n}: ${'line of log\n'.repeat(2500)}`)],
    beforeTurn: ({ turnCount }) => ({ reminder: `Turn ${turnCount}` }),
  });
  expect(ofType(await ask('Go'), 'compaction')).not.toEqual([]);
  expect(seen.slice(1)).toEqual(Array(8).fill(true));
});

describe('a sub-agent', () => {
  const helper = (options) =>
    agentTool({ name: 'helper', description: 'Helps', agent: createAgent({ model: MODEL, ...options }) });
  const delegates = [toolUse('helper', { prompt: 'Help' })];

  it('gives its parent only the answer that passed its review', async () => {
    const reviewAnswer = ({ attempt }) => (attempt === 1 ? { retry: 'No' } : undefined);
    const { ask } = await open([delegates, 'Wrong.', 'Right.', 'Done'], { tools: [helper({ reviewAnswer })] });
    expect(resultsIn(await ask('Go'))).toMatchObject([{ content: 'Right.' }]);
  });

  it("is held to a parent's policy that is actor logic, with the parent's state", async () => {
    const pay = tool('pay', 'write');
    const canUseTool = fromPromise(async ({ input }) =>
      input.name === 'pay' && input.state?.frozen ? 'deny' : 'allow',
    );
    const options = { tools: [helper({ tools: [pay] })], state: { frozen: true }, canUseTool };
    const { ask } = await open([delegates, [toolUse('pay')], 'Could not', 'Done'], options);
    expect([(await ask('Go')).result.text, pay.runs]).toEqual(['Done', []]);
  });

  it('asks the host while a call of its own runs in the background', async () => {
    const serve = tool('serve', 'read', never, { background: true });
    const ask = defineTool({ name: 'ask', inputSchema: z.object({}), run: 'host' });
    const script = [delegates, [toolUse('serve')], [toolUse('ask')]];
    const { actor } = await open(script, { tools: [helper({ tools: [serve, ask] })] });
    actor.send({ type: 'prompt', content: 'Go' });
    expect(await nextEvent(actor, 'tool_request')).toMatchObject({ name: 'ask' });
  });
});
