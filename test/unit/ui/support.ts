import { createAgent, defineTool, memoryStore } from 'agentchart';
import { scriptedModel } from 'agentchart/testing';
import { createChatHandlers } from 'agentchart/ui';
import { expect, onTestFinished } from 'vitest';

export const API = 'http://localhost/api/chat';

export const tool = (name, run, effect = 'write') =>
  defineTool({ name, description: name, inputSchema: { type: 'object' }, effect, run });

export const userMessage = (id, text) => ({ id, role: 'user', parts: [{ type: 'text', text }] });

export const post = (body, headers = {}) =>
  new Request(API, {
    method: 'POST',
    headers: { 'content-type': 'application/json', ...headers },
    body: typeof body === 'string' ? body : JSON.stringify(body),
  });

export const chunksOf = async (response) =>
  (await response.text())
    .split('\n\n')
    .filter((frame) => frame.startsWith('data: {'))
    .map((frame) => JSON.parse(frame.slice('data: '.length)));

export const textIn = (chunks) => chunks.map((chunk) => (chunk.type === 'text-delta' ? chunk.delta : '')).join('');

/** Handlers on a scripted model. `restart` puts new handlers on the same store. */
export function serve(script, agentOptions = {}, chatOptions = {}) {
  const model = scriptedModel(script);
  const options = { model: 'claude-sonnet-5-6', client: model.client, store: memoryStore(), retryDelayMs: 1 };
  const agent = createAgent({ ...options, ...agentOptions });
  const actors = [];
  const onActor = (actor) => actors.push(actor);
  const make = () => createChatHandlers({ agent, authorize: () => ({ owner: 'ada' }), onActor, ...chatOptions });
  const server = {
    model,
    actors,
    store: options.store,
    chat: make(),
    fetch: (url, init) => server.chat.fetch(new Request(url, init)),
    say: (id, text, headers) => server.chat.fetch(post({ id: 'c', messages: [userMessage(id, text)] }, headers)),
    history: async (headers) => (await server.fetch(`${API}/c`, { headers })).json(),
    stop: () => server.fetch(`${API}/c/stream`, { method: 'DELETE' }),
    allClosed: () => expect.poll(() => actors.filter((a) => a.getSnapshot().status === 'active').length).toBe(0),
    async restart() {
      await server.chat.close();
      server.chat = make();
    },
  };
  onTestFinished(async () => {
    await server.chat.close();
    expect(model.rejected).toEqual([]);
  });
  return server;
}

export function gate() {
  let open;
  const opened = new Promise((resolve) => (open = resolve));
  return { open, opened };
}
