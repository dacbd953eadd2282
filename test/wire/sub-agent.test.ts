import { describe, expect, it, vi } from 'vitest';
import { createActor } from 'xstate';
import { z } from 'zod';
import {
  agentTool,
  createAgent,
  getPendingApprovals,
  getPhase,
  getUsage,
  loadSession,
  memoryStore,
  query,
} from '../../src/index.ts';
import { faults, pause, reply, scriptedModel, toolUse, unclosed } from '../../src/testing/index.ts';
import { collect, latch, never, ofType, open, resultsIn, tool, untilAborted } from '../support/session.ts';

const TASK = { prompt: 'Look into it' };
const delegates = [[toolUse('helper', TASK, { id: 'call_1' })], 'Done'];
const usage = { input_tokens: 1000, output_tokens: 0 };
/** Each of the child's requests with `usage` costs one dollar. */
const prices = { 'claude-main': { input: 0, output: 0 }, 'claude-child': { input: 1000, output: 0 } };

function child(script, options = {}, toolOptions = {}) {
  const model = scriptedModel(script);
  const agent = createAgent({ model: 'claude-child', client: model.client, retryDelayMs: 1, ...options });
  return { model, helper: agentTool({ name: 'helper', description: 'Helps', agent, ...toolOptions }) };
}

const stored = (store) => [{ store }, { input: { sessionId: 's' } }];
const answering = (actor, answer) => (event) => {
  if (event.type === 'approval_request') actor.send({ toolUseId: event.toolUseId, ...answer(event) });
};

/** A store that loses every append of the parent's from the one that holds its call's result. */
function crashingBeforeResult(store) {
  const crashed = latch();
  const append = (id, position, record) => {
    if (id !== 's' || !record.entries.some(({ type }) => type === 'settled')) return store.append(id, position, record);
    crashed.open();
    return never();
  };
  return { crashed, store: { ...store, append } };
}

describe('a sub-agent', () => {
  it("answers its call, with the parent's context, and reports its events as progress", async () => {
    const look = tool('look', 'read', (_, { context, sessionId }) => `${context.user} in ${sessionId}`);
    const { helper, model } = child([['First a look', toolUse('look', {})], 'Found it'], { tools: [look] });
    const { ask } = await open(delegates, { tools: [helper] }, { input: { sessionId: 's', context: { user: 'u1' } } });
    const events = await ask('Go');
    expect(resultsIn(events)).toEqual([{ type: 'tool_result', tool_use_id: 'call_1', content: 'Found it' }]);
    expect(model.requests[0].messages).toMatchObject([{ content: [{ text: TASK.prompt }] }]);
    const inner = ofType(events, 'progress').map(({ data }) => data.event);
    expect(resultsIn(inner)[0].content).toBe('u1 in s/call_1');
    expect(inner.at(-1)).toMatchObject({ type: 'result', reason: 'completed' });
  });

  it('shows in the inspector below its parent, and is stopped after its answer', async () => {
    const { agent } = await open(delegates, { tools: [child(['Hi']).helper] });
    const actors = [];
    const root = createActor(agent, { inspect: (e) => e.type === '@xstate.actor' && actors.push(e.actorRef) }).start();
    await collect(query(root, 'Go'));
    const helper = actors.find(({ id }) => id === 'helper');
    expect(helper._parent._parent._parent._parent).toBe(root);
    expect(helper.getSnapshot().status).toBe('stopped');
    root.stop();
  });

  it('never starts mid-stream, so a broken reply starts none', async () => {
    const { helper, model } = child([]);
    const { ask } = await open([faults.cut([toolUse('helper', TASK), pause(20)]), 'No need'], { tools: [helper] });
    expect((await ask('Go')).result.text).toBe('No need');
    expect(model.requests).toEqual([]);
  });

  it("outlasts the parent's tool timeout, but not its own", async () => {
    const slow = child([[pause(40), 'Slow']]).helper;
    expect(resultsIn(await (await open(delegates, { tools: [slow], toolTimeoutMs: 1 })).ask('Go'))[0].content).toBe(
      'Slow',
    );
    const { helper, model } = child([faults.stall([])], {}, { timeoutMs: 30 });
    expect(resultsIn(await (await open(delegates, { tools: [helper] })).ask('Go'))[0].content).toMatch(/timed out/);
    expect(model.open).toBe(0);
  });

  it('gives an error result when it fails', async () => {
    const { helper } = child([faults.status(403, 'permission_error', 'No access')]);
    const events = await (await open(delegates, { tools: [helper] })).ask('Go');
    expect(resultsIn(events)[0]).toMatchObject({
      is_error: true,
      content: expect.stringMatching(/did not finish.*No access/),
    });
    expect(events.result.reason).toBe('completed');
  });

  it('takes input of its own schema, and returns its output as JSON', async () => {
    const own = { inputSchema: z.object({ city: z.string() }), prompt: ({ city }) => `Weather in ${city}` };
    const { helper, model } = child(['{ "celsius": 4 }'], { output: z.object({ celsius: z.number() }) }, own);
    const { ask } = await open([[toolUse('helper', { city: 'Oslo' })], 'Done'], { tools: [helper] });
    expect(resultsIn(await ask('Go'))[0].content).toBe('{"celsius":4}');
    expect(model.requests[0].messages[0].content[0].text).toBe('Weather in Oslo');
  });

  it("is nested no deeper than maxDepth, and uses the parent's client if it has none", async () => {
    const tools = () => [agentTool({ name: 'helper', description: 'Itself', agent: inner, maxDepth: 2 })];
    const inner = createAgent({ model: 'claude-child', tools });
    const script = (_, { results }) => (results.length > 0 ? String(results[0].content) : [toolUse('helper', TASK)]);
    const { ask, model } = await open(script, { tools });
    expect((await ask('Go')).result.text).toMatch(/nested only 2 deep/);
    expect(model.requests).toHaveLength(6);
  });

  it('refuses what is not an agent, and a depth that is not a count', () => {
    expect(() => agentTool({ name: 'a', description: '', agent: {} })).toThrow(
      /agent of tool "a" must be the result of createAgent/,
    );
    expect(() => child([], {}, { maxDepth: Number.NaN })).toThrow(/maxDepth/);
  });
});

describe('stopping the parent', () => {
  it.each(['user-cancel', 'interrupt', 'background'])("reaches the child's tools as %s", async (reason) => {
    const controller = new AbortController();
    let cause;
    const wait = tool('wait', 'idempotent', (input, call) => {
      queueMicrotask(() => controller.abort(reason));
      return untilAborted(input, call).finally(() => (cause = call.signal.reason.cause));
    });
    const { helper } = child([[toolUse('wait', {})]], { tools: [wait] });
    const { actor } = await open(delegates, { tools: [helper] });
    const events = await collect(query(actor, 'Go', { signal: controller.signal }));
    expect([cause, events.at(-1).reason]).toEqual([reason, 'aborted_tools']);
    expect(resultsIn(events)).toHaveLength(reason === 'background' ? 0 : 1);
  });

  it.each([false, true])('outright leaves nothing running (after a cancel: %s)', async (cancelsFirst) => {
    const [started, closed] = [latch(), latch()];
    const deaf = tool('deaf', 'write', (_, { signal }) => (started.open(signal), never()), { close: closed.open });
    const { helper } = child([[toolUse('deaf', {})]], { tools: () => [deaf], cancelGraceMs: 600_000 });
    const { actor } = await open(delegates, { tools: [helper], cancelGraceMs: 600_000 });
    actor.send({ type: 'prompt', content: 'Go' });
    const signal = await started;
    if (cancelsFirst) actor.send({ type: 'abort' });
    actor.stop();
    await closed;
    expect(signal.aborted).toBe(true);
    expect(actor.system.getSnapshot()._scheduledEvents).toEqual({});
  });

  it("outright closes the child's stream", async () => {
    const { helper, model } = child([[unclosed('Half'), pause(() => (actor.stop(), never()))]]);
    const { actor } = await open(delegates, { tools: [helper] });
    await collect(query(actor, 'Go'));
    await vi.waitFor(() => expect(model.open).toBe(0));
  });

  it("makes the parent's next write wait for one that the child gave up on", async () => {
    const deaf = tool('deaf', 'write', never, { timeoutMs: 1 });
    const { helper } = child([[toolUse('deaf', {})], 'Gave up'], { tools: [deaf], cancelGraceMs: 1 });
    const save = tool('save', 'write');
    const script = [[toolUse('helper', TASK), toolUse('save', {})], 'Done'];
    const events = await (await open(script, { tools: [helper, save], lingeringWriteWaitMs: 5 })).ask('Go');
    expect(resultsIn(events)[1].content).toMatch(/still running/);
    expect(save.runs).toEqual([]);
  });
});

describe("a sub-agent's approvals", () => {
  const asksForSave = ({ name }) => (name === 'save' ? 'ask' : 'allow');

  it("come from the parent's policy if it has none, one at a time, and carry edits and denials", async () => {
    const save = tool('save', 'write', undefined, { concurrent: true });
    const { helper, model } = child([[toolUse('save', { n: 1 }), toolUse('save', { n: 2 })], 'Saved'], {
      tools: [save],
    });
    const canUseTool = vi.fn(asksForSave);
    const { actor, ask } = await open(delegates, { tools: [helper], canUseTool }, { input: { sessionId: 's' } });
    const onEvent = answering(actor, ({ input }) => {
      expect(getPhase(actor.getSnapshot())).toBe('awaitingApproval');
      expect(getPendingApprovals(actor.getSnapshot())).toMatchObject([
        { name: 'save', input, parentToolUseId: 'call_1' },
      ]);
      return input.n === 1 ? { type: 'approve', input: { n: 10 } } : { type: 'deny', message: 'Not that' };
    });
    const events = await ask('Go', { onEvent });
    expect(ofType(events, 'approval_resolved').map(({ outcome }) => outcome)).toEqual(['approved', 'denied']);
    expect(save.runs).toEqual([{ n: 10 }]);
    expect(JSON.stringify(model.requests[1])).toContain('Not that');
    expect(new Set(canUseTool.mock.calls.map(([call]) => call.sessionId))).toEqual(new Set(['s']));
  });

  it("follow its own policy if it has one, while the parent's afterToolUse still redacts", async () => {
    const save = tool('save', 'write', () => 'secret');
    const { helper, model } = child([[toolUse('save', {})], 'Saved'], { tools: [save], canUseTool: () => 'allow' });
    const afterToolUse = ({ content }) => ({ content: content.replace('secret', 'hidden') });
    await (await open(delegates, { tools: [helper], canUseTool: asksForSave, afterToolUse })).ask('Go');
    expect(model.requests[1].messages.at(-1).content[0].content).toBe('hidden');
  });

  it('stay apart when two children give their calls the same id', async () => {
    const save = tool('save', 'write');
    const script = ({ messages }, { results }) =>
      results.length > 0 ? 'Over' : [toolUse('save', { for: messages[0].content[0].text }, { id: 'call_1' })];
    const { helper } = child(script, { tools: [save] }, { concurrent: true });
    const both = [toolUse('helper', { prompt: 'a' }, { id: 'call_1' }), toolUse('helper', { prompt: 'b' })];
    const { actor, ask } = await open([both, 'Done'], { tools: [helper], canUseTool: asksForSave });
    await ask('Go', { onEvent: answering(actor, ({ input }) => ({ type: input.for === 'a' ? 'approve' : 'deny' })) });
    expect(save.runs).toEqual([{ for: 'a' }]);
  });

  it.each(['close', 'stop'])('can be answered two levels up by a later actor, after %s', async (how) => {
    const save = tool('save', 'write');
    const bottom = child([[toolUse('save', {})], 'Saved'], { tools: [save] });
    const middle = child([[toolUse('helper', TASK)], 'Passed on'], { tools: [bottom.helper] });
    const [options, setup] = stored(memoryStore());
    const { actor, start } = await open(
      delegates,
      { ...options, tools: [middle.helper], canUseTool: asksForSave },
      setup,
    );
    await collect(query(actor, 'Go'), async ({ type }) => {
      if (type !== 'approval_request') return;
      await vi.waitFor(async () => expect((await loadSession(options.store, 's')).pendingApprovals).toHaveLength(1));
      if (how === 'stop') actor.stop();
      else actor.send({ type: 'close' });
    });
    const [request] = (await loadSession(options.store, 's')).pendingApprovals;
    expect([request.name, save.runs]).toEqual(['save', []]);

    const later = start().actor;
    later.send({ type: 'approve', toolUseId: request.toolUseId });
    const events = await collect(query(later));
    expect(resultsIn(events)[0].content).toBe('Passed on');
    expect(ofType(events, 'approval_request')).toEqual([]);
    expect([save.runs.length, bottom.model.requests.length, middle.model.requests.length]).toEqual([1, 2, 2]);
  });

  it('still count for a later actor if the request that led to them spent the budget', async () => {
    const save = tool('save', 'write');
    const { helper, model } = child([reply([toolUse('save', {})], { usage })], { tools: [save] });
    const [options, setup] = stored(memoryStore());
    const capped = { ...options, tools: [helper], canUseTool: asksForSave, prices, maxCostUsd: 1 };
    const { actor, start } = await open(delegates, capped, setup);
    const first = await collect(
      query(actor, 'Go'),
      answering(actor, () => ({ type: 'close' })),
    );
    const later = start().actor;
    later.send({ type: 'approve', toolUseId: ofType(first, 'approval_request')[0].toolUseId });
    expect(resultsIn(await collect(query(later)))[0].content).toMatch(/max_budget/);
    expect([save.runs.length, model.requests.length]).toEqual([1, 1]);
  });

  it('are withdrawn by a cancel', async () => {
    const save = tool('save', 'write');
    const { helper } = child([[toolUse('save', {})]], { tools: [save] });
    const { actor, ask } = await open(delegates, { tools: [helper], canUseTool: asksForSave });
    const events = await ask('Go', { onEvent: answering(actor, () => ({ type: 'abort' })) });
    expect(ofType(events, 'approval_resolved')).toMatchObject([{ outcome: 'withdrawn' }]);
    expect(save.runs).toEqual([]);
  });
});

describe("a sub-agent's usage", () => {
  const looksForever = () => reply([toolUse('look', {})], { usage });

  it('counts as it is spent, with failed attempts and an aborted reply', async () => {
    let seen;
    const look = tool('look', 'idempotent', () => (seen = getUsage(actor.getSnapshot()).costUsd));
    const abortOnceShown = () => (setImmediate(() => setImmediate(() => actor.send({ type: 'abort' }))), never());
    const aborted = reply([unclosed('Half'), pause(abortOnceShown)], { usage });
    const { helper } = child([faults.cut(['Lost'], { usage }), looksForever(), aborted], { tools: [look] });
    const { actor, ask } = await open(delegates, { tools: [helper], prices });
    const { result } = await ask('Go');
    expect(seen).toBe(2);
    expect(result.usage.byModel['claude-child']).toMatchObject({ input_tokens: 3000, costUsd: 3 });
  });

  it("ends the child, and then the parent, at the parent's cap", async () => {
    const { helper, model } = child(looksForever, { tools: [tool('look', 'read')] });
    const events = await (await open(delegates, { tools: [helper], prices, maxCostUsd: 2.5 })).ask('Go');
    expect(events.result).toMatchObject({ reason: 'max_budget', usage: { costUsd: 3 } });
    expect(resultsIn(events)[0].content).toMatch(/max_budget/);
    expect(model.requests).toHaveLength(3);
  });

  it('passes the cap by at most one request for each child that runs at once', async () => {
    const { helper, model } = child(looksForever, { tools: [tool('look', 'read')] }, { concurrent: true });
    const three = [1, 2, 3].map(() => toolUse('helper', TASK));
    const events = await (await open([three], { tools: [helper], prices, maxCostUsd: 10 })).ask('Go');
    expect(events.result.usage.costUsd).toBe(model.requests.length);
    expect(model.requests.length).toBeLessThanOrEqual(12);
    expect(resultsIn(events).map(({ content }) => /max_budget/.test(content))).toEqual([true, true, true]);
  });

  it('lets no child make a request once the cap is reached', async () => {
    const { helper, model } = child([reply(['Costly'], { usage })]);
    const two = [toolUse('helper', TASK), toolUse('helper', TASK)];
    const events = await (await open([two], { tools: [helper], prices, maxCostUsd: 1 })).ask('Go');
    expect(resultsIn(events).map(({ content }) => content)).toEqual([
      'Costly',
      expect.stringMatching(/did not finish \(max_budget\)/),
    ]);
    expect(model.requests).toHaveLength(1);
  });
});

describe("a sub-agent's journal", () => {
  it.each(['background', 'crash'])('lets it go on after a %s, with no write and no usage twice', async (how) => {
    const save = tool('save', 'write');
    const ends = () => (how === 'crash' ? actor.stop() : actor.send({ type: 'abort', reason: 'background' }));
    const look = tool('look', 'idempotent', (input, call) => {
      if (look.runs.length > 1) return 'seen';
      queueMicrotask(ends);
      return untilAborted(input, call);
    });
    const script = [reply([toolUse('save', {}), toolUse('look', {})], { usage }), reply(['Saved'], { usage })];
    const { helper, model } = child(script, { tools: [save, look] });
    const [options, setup] = stored(memoryStore());
    const { actor, start } = await open(delegates, { ...options, tools: [helper], prices }, setup);
    await collect(query(actor, 'Go'));
    expect(await loadSession(options.store, 's/call_1')).toMatchObject({ unfinished: true });

    const later = start().actor;
    expect(resultsIn(await collect(query(later)))[0].content).toBe('Saved');
    expect([save.runs.length, model.requests.length, getUsage(later.getSnapshot()).costUsd]).toEqual([1, 2, 2]);
  });

  it('lets it go on after a pause even if the parent has no store', async () => {
    const save = tool('save', 'write', () => actor.send({ type: 'abort', reason: 'background' }));
    const { helper, model } = child([[toolUse('save', {})], 'Saved'], { tools: [save] });
    const { actor } = await open(delegates, { tools: [helper] });
    expect((await collect(query(actor, 'Go'))).at(-1).reason).toBe('aborted_tools');
    expect(resultsIn(await collect(query(actor)))[0].content).toBe('Saved');
    expect([save.runs.length, model.requests[1].messages.length]).toEqual([1, 3]);
  });

  it.each([
    ['an answer', ['Found it'], {}, 'Found it'],
    ['an answer in two parts', [faults.maxTokens(['Found']), ' it'], {}, 'Found it'],
    ['output', ['{ "n": 1 }'], { output: z.object({ n: z.number() }) }, '{"n":1}'],
    [
      'wrong output',
      Array(4).fill('{}'),
      { output: z.object({ n: z.number() }) },
      expect.stringMatching(/^Error.*output schema/),
    ],
    ['a refusal', [reply(['No'], { stopReason: 'refusal' })], {}, expect.stringMatching(/^Error.*refusal/)],
    ['an answer that spent the budget', [reply(['Costly'], { usage })], {}, 'Costly'],
    ['a failure', [faults.status(403, 'permission_error', 'No')], {}, expect.stringMatching(/not finish \(error/)],
    [
      'the end of its turns',
      [[toolUse('look', {})]],
      { tools: [tool('look', 'read')], maxTurns: 1 },
      expect.stringMatching(/not finish \(max_turns/),
    ],
  ])('gives back %s that came before a crash, with no new request', async (_, script, childOptions, content) => {
    const { helper, model } = child(script, childOptions);
    const durable = memoryStore();
    const { store, crashed } = crashingBeforeResult(durable);
    const { actor, start, agentWith } = await open(
      delegates,
      { store, tools: [helper], prices, maxCostUsd: 1 },
      { input: { sessionId: 's' } },
    );
    actor.send({ type: 'prompt', content: 'Go' });
    await crashed;
    actor.stop();
    const events = await collect(query(start(agentWith({ store: durable })).actor));
    expect(resultsIn(events)[0].content).toEqual(content);
    expect(model.requests).toHaveLength(script.length);
  });

  it('does not answer a new call that has the id of one which compaction removed', async () => {
    const { helper } = child(['First', 'Second']);
    const [options, setup] = stored(memoryStore());
    const script = [delegates[0], 'Long. '.repeat(500), 'Fine', 'Summary', ...delegates];
    const { actor, ask } = await open(script, { ...options, tools: [helper] }, setup);
    await ask('Go');
    await ask('And now?');
    actor.send({ type: 'compact' });
    expect(resultsIn(await ask('Again'))).toMatchObject([{ tool_use_id: 'call_1', content: 'Second' }]);
  });
});
