import { describe, expect, it, onTestFinished } from 'vitest';
import { createActor, sendTo, setup, toPromise } from 'xstate';
import { z } from 'zod';
import { defineTool, memoryStore, query } from '../../src/index.ts';
import { toolUse } from '../../src/testing/index.ts';
import { collect, never, open, tool } from '../support/session.ts';

const nextEvent = (actor, type) => new Promise((resolve) => actor.on(type, resolve));
const ask = defineTool({ name: 'ask', inputSchema: z.object({}), outputSchema: z.string(), run: 'host' });

/** A host that sends `first`, lists what its agent tells it, and ends with its agent. */
function startHost(logic, snapshot?, first = { type: 'prompt', content: 'Go' }) {
  const heard = [];
  const machine = setup({ actors: { agent: logic } }).createMachine({
    initial: 'working',
    states: {
      working: {
        invoke: { id: 'agent', src: 'agent', input: { sessionId: 's' }, onDone: 'done' },
        entry: sendTo('agent', first),
        on: { 'agent.phase': {}, 'agent.*': { actions: ({ event }) => heard.push(event) } },
      },
      done: { type: 'final' },
    },
  });
  const host = createActor(machine, { snapshot }).start();
  onTestFinished(() => void host.stop());
  const save = () => JSON.parse(JSON.stringify(host.getPersistedSnapshot()));
  return { host, heard, save, agent: host.getSnapshot().children.agent };
}

describe.each([true, false])('a restored host (store: %s)', (hasStore) => {
  const script = ({ messages }) => [[toolUse('slow')], [toolUse('pay')]][(messages.length - 1) / 2] ?? 'Paid';

  async function savedAfter(command) {
    const [slow, pay] = [tool('slow', 'read', never), tool('pay', 'write')];
    const session = await open(script, { store: hasStore ? memoryStore() : undefined, tools: [slow, pay] });
    const first = startHost(session.agent);
    await Promise.all([slow.started, nextEvent(first.agent, 'reply')]);
    first.agent.send(command);
    const snapshot = first.save();
    first.host.stop();
    return { pay, ...startHost(session.agentWith({ tools: [tool('slow', 'read'), pay] }), snapshot) };
  }

  it('finishes the abort that it had sent', async () => {
    const { heard, pay } = await savedAfter({ type: 'abort' });
    await expect.poll(() => heard.map(({ reason }) => reason)).toEqual([expect.stringMatching(/^aborted/)]);
    expect(pay.runs).toEqual([]);
  });

  it('finishes the close that it had sent', async () => {
    const { host, pay } = await savedAfter({ type: 'close' });
    await toPromise(host);
    expect(pay.runs).toEqual([]);
  });
});

describe('a snapshot that is older than the journal', () => {
  it('does not abort later work', async () => {
    const script = (_, { index }) => [[toolUse('slow')], [toolUse('ask')]][index] ?? 'Done';
    const slow = tool('slow', 'read', never);
    const { agent } = await open(script, { store: memoryStore(), tools: [slow, ask], cancelGraceMs: 5 });
    const first = startHost(agent);
    await slow.started;
    first.agent.send({ type: 'abort' });
    const snapshot = first.save();
    first.agent.send({ type: 'prompt', content: 'Ask me' });
    await nextEvent(first.agent, 'tool_request');
    first.host.stop();
    const { heard } = startHost(agent, snapshot);
    await expect.poll(() => heard.map(({ type }) => type)).toEqual(['agent.tool_request']);
  });

  it('does not undo a later configure', async () => {
    const { agent, model } = await open(() => 'Done', { store: memoryStore() });
    const first = startHost(agent, undefined, { type: 'configure', model: 'claude-old' });
    const snapshot = first.save();
    first.agent.send({ type: 'configure', model: 'claude-new' });
    await collect(query(first.agent, 'One'));
    first.host.stop();
    await collect(query(startHost(agent, snapshot).agent, 'Two'));
    expect(model.requests.map((request) => request.model)).toEqual(['claude-new', 'claude-new']);
  });
});

it('tells a restored host that the store lacks its run', async () => {
  const { agent, agentWith } = await open([[toolUse('ask')]], { store: memoryStore(), tools: [ask] });
  const first = startHost(agent);
  await nextEvent(first.agent, 'tool_request');
  const { heard } = startHost(agentWith({ store: memoryStore() }), first.save());
  await expect
    .poll(() => heard)
    .toMatchObject([
      { type: 'agent.result', error: { kind: 'store', message: expect.stringMatching(/no such session/) } },
    ]);
});

it('does not pass a refused answer off as the end of the run', async () => {
  const { agent, heard } = startHost((await open([[toolUse('ask')], 'Done'], { tools: [ask] })).agent);
  const { toolUseId } = await nextEvent(agent, 'tool_request');
  for (const output of [42, 'Order 42']) agent.send({ type: 'respond', toolUseId, output });
  await expect
    .poll(() => heard.slice(1))
    .toMatchObject([
      { type: 'agent.invalid_answer', error: { toolUseId } },
      { type: 'agent.result', reason: 'completed' },
    ]);
});
