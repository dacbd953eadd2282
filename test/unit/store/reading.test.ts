import { describe, expect, it, vi } from 'vitest';
import { z } from 'zod';
import { defineTool, forkSession, getSessionId, loadSession, memoryStore, query } from '../../../src/index.ts';
import { flushSession, getSession, loadJournal } from '../../../src/integration.ts';
import { thinking, toolUse } from '../../../src/testing/index.ts';
import { latch, never, ofType, open, tool } from '../../support/session.ts';

const stored = { input: { sessionId: 's' } };
const host = defineTool({ name: 'ask', inputSchema: z.object({}), run: 'host' });
const next = (actor, type) => new Promise((resolve) => actor.on(type, resolve));
const adds = (name, more = {}, wait = async () => {}) =>
  tool(name, 'read', async (_, { setState }) => (await wait(), setState((names) => [...names, name]), 'ok'), more);

it('reads a run with every open point as it was announced, less what was retracted', async () => {
  const [store, built] = [memoryStore(), latch()];
  const script = [[toolUse('ask'), toolUse('build')], 'Waiting', [thinking('Hm'), '{"n":1}'], '{"n":2}'];
  const { actor } = await open(
    script,
    {
      store,
      state: [],
      tools: [host, adds('build', { background: true }, () => built)],
      output: z.object({ n: z.number() }),
      reviewAnswer: ({ output }) => (output.n === 1 ? { retry: 'More', retract: true } : undefined),
    },
    stored,
  );
  actor.on('reply', ({ stopReason }) => stopReason === 'end_turn' && built.open());
  const running = Array.fromAsync(query(actor, 'Go'));
  const { toolUseId } = await next(actor, 'tool_request');
  expect(await loadSession(store, 's')).toMatchObject({ pendingApprovals: [], pendingRequests: [{ toolUseId }] });
  actor.send({ type: 'note', content: 'A VIP' });
  actor.send({ type: 'respond', toolUseId, output: 'Yes' });
  const live = await running;

  const gone = ofType(live, 'tombstone').map(({ message }) => message.uuid);
  const [run] = (await loadJournal(store, 's')).runs;
  for (const type of ['assistant', 'late_outcome', 'tool_request', 'tool_request_resolved', 'result']) {
    expect(ofType(run.events, type), type).toEqual(ofType(live, type).filter(({ uuid }) => !gone.includes(uuid)));
  }
  expect(new Set(ofType(run.events, 'user'))).toEqual(new Set(ofType(live, 'user')));
  const { transcript, state } = await loadSession(store, 's');
  expect([state, transcript.filter(({ uuid }) => gone.includes(uuid))]).toEqual([['build'], []]);
  expect(transcript.filter(({ outcome }) => outcome)).toMatchObject([{ synthetic: true, outcome: { name: 'build' } }]);
  await expect(forkSession(store, 's', { at: gone[0] })).rejects.toThrow(/no message with the uuid/);
  for (const { uuid } of transcript) {
    const fork = await loadSession(store, await forkSession(store, 's', { at: uuid }));
    expect(fork.transcript.map((item) => item.uuid)).toContain(uuid);
  }
});

it('reads and forks a journal that begins with a checkpoint', async () => {
  const { ask, actor } = await open([[toolUse('a')], 'Done'], { state: [], tools: [adds('a')] });
  await ask('Go');
  const store = memoryStore();
  const queue = [{ uuid: 'p', content: [{ type: 'text', text: 'Next' }], delivery: 'queue' }];
  const session = { ...getSession(actor.getSnapshot()), queue };
  await store.append('s', 0, { id: 'r0', entries: [{ type: 'checkpoint', session }] });
  expect((await loadSession(store, await forkSession(store, 's'))).queue).toEqual([]);
  await store.append('s', 1, { id: 'r1', entries: [{ type: 'delivered', uuid: 'p' }] });
  const { transcript, messages } = await loadSession(store, 's');
  expect([transcript.length, transcript.map(({ message }) => message)]).toEqual([5, messages]);
  const fork = await loadSession(store, await forkSession(store, 's', { at: transcript[1].uuid }));
  expect(fork).toMatchObject({ messages: messages.slice(0, 3), state: ['a'], queue: [] });
});

describe('a fork', () => {
  it('has the state of its point, whichever result came last, and a time', async () => {
    const [store, quick] = [memoryStore(), latch()];
    const slow = adds('slow', {}, () => quick);
    const script = [[toolUse('slow'), toolUse('quick')], [toolUse('later')], 'Done'];
    const { ask } = await open(script, { store, state: [], tools: [slow, adds('quick'), adds('later')] }, stored);
    const running = ask('Go');
    await vi.waitFor(async () => expect((await loadSession(store, 's')).state).toEqual(['quick']));
    quick.open();
    await running;
    const { transcript } = await loadSession(store, 's');
    const forks = await Promise.all([0, 1, 5].map((at) => forkSession(store, 's', { at: transcript[at].uuid })));
    const states = await Promise.all(forks.map(async (id) => (await loadSession(store, id)).state));
    expect(states).toEqual([undefined, ['quick', 'slow'], ['quick', 'slow', 'later']]);
    expect(await store.load(forks[0])).toMatchObject([{ time: expect.any(Number) }]);
  });

  it('leaves a background call to the original, and tells the model so', async () => {
    const [store, build] = [memoryStore(), tool('build', 'write', never, { background: true })];
    const { actor, agent, start } = await open([[toolUse('build')], 'Waiting', 'Done'], { store, tools: [build] });
    actor.send({ type: 'prompt', content: 'Go' });
    await vi.waitFor(() => expect(actor.getSnapshot().matches({ running: { work: 'awaitingBackground' } })).toBe(true));
    await flushSession(actor);
    const fork = start(agent, { sessionId: await forkSession(store, getSessionId(actor.getSnapshot())) });
    const outcomes = ofType(await Array.fromAsync(query(fork.actor)), 'late_outcome');
    expect([outcomes, build.runs.length]).toMatchObject([[{ content: expect.stringMatching(/was forked/) }], 1]);
  });

  it('leaves a review to the original, and does not count it as passed', async () => {
    const [store, reviewAnswer] = [memoryStore(), vi.fn(never)];
    const { actor, agent, start } = await open(['Maybe'], { store, reviewAnswer }, stored);
    actor.send({ type: 'prompt', content: 'Go', id: 'once' });
    await vi.waitFor(() => expect(reviewAnswer).toHaveBeenCalled());
    await flushSession(actor);
    const fork = start(agent, { sessionId: await forkSession(store, 's') });
    const events = await Array.fromAsync(query(fork.actor, 'Go', { id: 'once' }));
    expect([events.at(-1).reason, reviewAnswer.mock.calls.length]).toEqual(['aborted_streaming', 1]);
  });
});
