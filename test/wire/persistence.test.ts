import { expect, it } from 'vitest';
import { createActor, sendTo, setup, toPromise } from 'xstate';
import { memoryStore } from '../../src/index.ts';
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

it('refuses to persist an agent that could not get its context back', async () => {
  const { agent } = await open(['Done']);
  const host = createActor(hostOf(agent, { context: { tenant: 'a' } }));
  expect(() => host.getPersistedSnapshot()).toThrow('the option `context`');
});
