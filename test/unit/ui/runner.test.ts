import { createAgent, defineTool, memoryStore } from 'agentchart';
import { flushSession } from 'agentchart/integration';
import { scriptedModel, toolUse } from 'agentchart/testing';
import { createChatHandlers } from 'agentchart/ui';
import { expect, it, onTestFinished } from 'vitest';
import { createActor, waitFor } from 'xstate';
import { API, chunksOf, textIn } from './support.ts';

/** A whole session with an approval, as its events and as its records, for a runner to be at any point of either. */
async function recorded() {
  const store = memoryStore();
  const tools = [defineTool({ name: 'pay', inputSchema: { type: 'object' }, run: () => 'Paid' })];
  const { client } = scriptedModel([['One.', toolUse('pay')], 'Two.']);
  const agent = createAgent({ model: 'm', client, store, tools, canUseTool: () => 'ask' });
  const actor = createActor(agent, { input: { sessionId: 's' } }).start();
  onTestFinished(() => actor.stop());
  const events = [];
  actor.on('*', (event) => events.push(event));
  actor.on('approval_request', ({ toolUseId }) => actor.send({ type: 'approve', toolUseId }));
  actor.send({ type: 'prompt', id: 'm', uuid: 'u', content: 'Go' });
  await waitFor(actor, () => events.at(-1)?.type === 'result');
  await flushSession(actor);
  return { events, records: await store.load('s') };
}

function serverAt({ events, records }, told, stored) {
  const observers = [];
  const runner = {
    store: { load: async (_, from = 0) => records.slice(from, stored) },
    isRunning: async () => true,
    async watch(_, observer) {
      for (const event of events.slice(0, told)) observer.next(event);
      observers.push(observer);
      return { unsubscribe() {} };
    },
  };
  const chat = createChatHandlers({ runner, authorize: () => ({ sessionId: 's' }) });
  return {
    get: (path) => chat.fetch(new Request(`${API}/c${path}`)),
    tellRest: () => events.slice(told).forEach((event) => observers.at(-1).next(event)),
  };
}

/** What stands of each step once its resets have been applied. */
const standing = (chunks) =>
  chunks.reduce((kept, chunk) => {
    const step = kept.findLastIndex(({ type }) => type === 'start-step');
    return chunk.type === 'reset-step' ? kept.slice(0, step + 1) : [...kept, chunk];
  }, []);

it('gives each part once, however far the journal is ahead of the events or behind them', async () => {
  const session = await recorded();
  for (let told = 0; told < session.events.length; told++) {
    for (let stored = 1; stored <= session.records.length; stored++) {
      const server = serverAt(session, told, stored);
      const response = await server.get('/stream?message=reply-u');
      server.tellRest();
      const chunks = standing(await chunksOf(response));
      const calls = chunks.filter(({ type }) => type === 'tool-output-available').length;
      expect([told, stored, textIn(chunks), calls]).toEqual([told, stored, 'One.Two.', 1]);
    }
  }
});

it('does not show a request as open that the journal has an answer for', async () => {
  const session = await recorded();
  const told = session.events.findIndex(({ type }) => type === 'approval_resolved');
  const { messages } = await (await serverAt(session, told, session.records.length).get('?limit=5')).json();
  expect(messages[1].metadata).toEqual({ status: 'running', waiting: [] });
});
