import Anthropic from '@anthropic-ai/sdk';
import { expect, it, onTestFinished, vi } from 'vitest';
import { faults, pause, reply, scriptedModel, toolUse } from '../../../src/testing/index.ts';
import { serve } from '../../support/loopback.ts';
import { ask, params, stream, textOf } from './conversation.ts';

async function served(script) {
  const model = scriptedModel(script);
  const server = await serve(model);
  onTestFinished(() => server.close());
  return { model, server, client: new Anthropic({ apiKey: 'dummy', baseURL: server.baseURL }) };
}

it('serves streamed and whole replies, and counts connections', async () => {
  const { model, server, client } = await served(['héllo', 'again']);
  expect(textOf((await stream(client)).events)).toBe('héllo');
  expect(server.connections).toBe(1);
  expect((await ask(client)).content).toEqual([{ type: 'text', text: 'again' }]);
  expect(model.open).toBe(0);
  await server.close();
  expect(server.openSockets).toBe(0);
});

it('delivers the bytes before a cut, then breaks the socket', async () => {
  const { server, client } = await served(() => faults.cut(['so far', toolUse('read', { path: 'a' })]));
  for (let i = 0; i < 20; i++) {
    const { types, error } = await stream(client);
    expect(types.filter((type) => type === 'content_block_stop')).toHaveLength(2);
    expect(error).toBeInstanceOf(Anthropic.APIConnectionError);
  }
  await vi.waitFor(() => expect(server.openSockets).toBe(0));
});

it('passes on statuses, headers and a failure to connect', async () => {
  const { client } = await served([faults.rateLimited({ retryAfterMs: 1500 }), faults.unreachable()]);
  const { error } = await stream(client);
  expect([error.status, error.headers.get('retry-after-ms')]).toEqual([429, '1500']);
  expect((await stream(client)).error).toBeInstanceOf(Anthropic.APIConnectionError);
});

it('aborts the response when the client goes away', async () => {
  const { model, client } = await served([faults.stall('a')]);
  const events = await ask(client, params(undefined, { stream: true }));
  expect(model.open).toBe(1);
  events.controller.abort();
  await vi.waitFor(() => expect(model.open).toBe(0));
});

it('holds the script back while the client does not read', async () => {
  let sent = 0;
  const megabyte = ['x'.repeat(1 << 20), pause(() => sent++)];
  const { client } = await served([reply(Array(64).fill(megabyte).flat(), { deltaSize: 1 << 16 })]);
  const events = await ask(client, params(undefined, { stream: true }));
  for (let seen = -1; seen !== sent; await new Promise((resolve) => setTimeout(resolve, 100))) seen = sent;
  expect(sent).toBeLessThan(64);
  for await (const _ of events);
  expect(sent).toBe(64);
});
