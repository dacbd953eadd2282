import { expect, it, vi } from 'vitest';
import { createActor, createMachine, sendTo, setup, toPromise } from 'xstate';
import { agentTool, memoryStore } from '../../src/index.ts';
import { toolUse } from '../../src/testing/index.ts';
import { open, tool } from '../support/session.ts';

const hostOf = (agent, input = {}) =>
  setup({ actors: { agent } }).createMachine({
    initial: 'working',
    states: {
      working: {
        invoke: { id: 'agent', src: 'agent', input: { sessionId: 's', ...input } },
        entry: sendTo('agent', { type: 'prompt', content: 'Go' }),
        on: {
          'agent.approval_request': {
            actions: sendTo('agent', ({ event }) => ({ type: 'approve', toolUseId: event.toolUseId })),
          },
          'agent.result': 'done',
        },
      },
      done: { type: 'final', output: ({ event }) => event },
    },
    output: ({ event }) => event.output,
  });

const script = (request) => (request.messages.some(({ role }) => role === 'assistant') ? 'Done' : [toolUse('pay')]);

it('finishes from every snapshot that is older than the journal, and repeats nothing', async () => {
  const pay = tool('pay', 'write');
  const { agent, model } = await open(script, { tools: [pay], store: memoryStore(), canUseTool: () => 'ask' });
  const host = createActor(hostOf(agent));
  const snapshots = [];
  const keep = () =>
    host.getSnapshot().status === 'active' && snapshots.push(JSON.stringify(host.getPersistedSnapshot()));
  host.subscribe(keep);
  expect(await toPromise(host.start())).toMatchObject({ sessionId: 's', text: 'Done' });
  expect(snapshots.length).toBeGreaterThan(5);
  for (const json of snapshots) {
    const restored = createActor(hostOf(agent), { snapshot: JSON.parse(json) }).start();
    expect(await toPromise(restored)).toMatchObject({ reason: 'completed', text: 'Done' });
  }
  expect([pay.runs.length, model.requests.length]).toEqual([1, 2]);
});

it('finishes from every snapshot of an agent that has no store', async () => {
  const { agent } = await open(script, { tools: [tool('pay', 'write')], canUseTool: () => 'ask' });
  const host = createActor(hostOf(agent));
  const snapshots = [];
  host.subscribe(({ status }) => status === 'active' && snapshots.push(JSON.stringify(host.getPersistedSnapshot())));
  await toPromise(host.start());
  for (const json of snapshots) {
    const restored = createActor(hostOf(agent), { snapshot: JSON.parse(json) }).start();
    expect(await toPromise(restored)).toMatchObject({ reason: 'completed', text: 'Done' });
  }
});

it("keeps a sub-agent's journal in the snapshot of an agent that has no store", async () => {
  const [look, pay] = [tool('look', 'write'), tool('pay', 'write')];
  const steps = [[toolUse('look')], [toolUse('pay')], 'Paid'];
  const child = await open(({ messages }) => steps[(messages.length - 1) / 2], { tools: [look, pay] });
  const helper = agentTool({ name: 'helper', description: 'Helps', agent: child.agent });
  const { agent } = await open(
    ({ messages }) => (messages.length > 1 ? 'Done' : [toolUse('helper', { prompt: 'Pay' })]),
    {
      tools: [helper],
      canUseTool: ({ name }) => (name === 'pay' ? 'ask' : 'allow'),
    },
  );
  const host = createActor(hostOf(agent));
  const json = await new Promise(
    (resolve) =>
      host
        .getSnapshot()
        .children.agent.on('approval_request', () => resolve(JSON.stringify(host.getPersistedSnapshot()))) &&
      host.start(),
  );
  await toPromise(host);
  const restored = createActor(hostOf(agent), { snapshot: JSON.parse(json) }).start();
  expect(await toPromise(restored)).toMatchObject({ reason: 'completed', text: 'Done' });
  // Without a store, each host is a session of its own from the snapshot on.
  expect([look.runs.length, pay.runs.length]).toEqual([1, 2]);
});

it('tells a parent of each phase, and sends nothing to one that the result has ended', async () => {
  const warn = vi.spyOn(console, 'warn');
  const { agent } = await open(() => 'Done');
  await toPromise(createActor(hostOf(agent)).start());
  const heard = [];
  const listening = createMachine({
    invoke: { id: 'agent', src: agent, input: { sessionId: 's' } },
    entry: sendTo('agent', { type: 'prompt', content: 'Go' }),
    on: { 'agent.*': { actions: ({ event }) => heard.push(`${event.sessionId} ${event.phase ?? event.type}`) } },
  });
  const host = createActor(listening).start();
  await expect.poll(() => heard.slice(-3)).toEqual(['s finishing', 's agent.result', 's idle']);
  host.stop();
  expect(warn).not.toHaveBeenCalled();
});

it('refuses to persist an agent that could not get its context back', async () => {
  const { agent } = await open(['Done']);
  const host = createActor(hostOf(agent, { context: { tenant: 'a' } }));
  expect(() => host.getPersistedSnapshot()).toThrow('the option `context`');
});
