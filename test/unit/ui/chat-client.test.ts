import { pause } from 'agentchart/testing';
import { expect, it, onTestFinished, vi } from 'vitest';
import { ChatClient } from '../../../src/integrations/use-chat/chat-client.ts';
import { API, gate, serve, userMessage } from './support.ts';

it('reads the chat again when a connection has died in silence, and not while it is kept alive', async () => {
  vi.useFakeTimers();
  onTestFinished(() => vi.useRealTimers());
  const hold = gate();
  const server = serve([['One. ', pause(hold.opened), 'Two.']]);
  let isDead = false;
  const fetch = vi.fn(async (url, init) => {
    const response = await server.fetch(url, init);
    const line = new TransformStream({
      transform: (bytes, to) => (isDead ? undefined : to.enqueue(bytes)),
      flush: () => new Promise(() => {}),
    });
    return init.method === 'POST' ? new Response(response.body.pipeThrough(line)) : response;
  });
  const client = new ChatClient('c', { api: API, fetch });
  onTestFinished(client.subscribe(() => {}));
  const text = () => client.chat.lastMessage?.parts.map((part) => part.text).join('');
  await vi.waitUntil(() => !client.state.isLoading);
  await client.send(userMessage('m', 'Hi'));
  await vi.waitUntil(() => text() === 'One. ');
  await vi.advanceTimersByTimeAsync(60_000);
  expect(fetch).toHaveBeenCalledTimes(2);
  isDead = true;
  hold.open();
  await vi.advanceTimersByTimeAsync(41_000);
  await vi.waitUntil(() => text() === 'One. Two.');
});
