import Anthropic from '@anthropic-ai/sdk';
import { afterEach, describe, expect, it, vi } from 'vitest';
import { faults, parseCassette, pause, record, replay, reply, scriptedModel } from '../../../src/testing/index.ts';
import { ask, params, post, stream, textOf, user } from './conversation.ts';

afterEach(() => vi.useRealTimers());
const KEY = 'dummy-key-0123456789';
const byteByByte = (bytes) => Array.from(bytes, (byte) => Uint8Array.of(byte));

function recording(script, { split, ...options } = {}) {
  const model = scriptedModel(script, { split });
  const { fetch, cassette } = record(model.fetch);
  const client = new Anthropic({ apiKey: KEY, baseURL: 'http://127.0.0.1/gateway', fetch, ...options });
  return { model, fetch, client, saved: () => parseCassette(JSON.stringify(cassette())) };
}

describe('replay', () => {
  it.each([
    ['characters split across chunks', '日本語 😀 é', 'end'],
    ['a cut', faults.cut('a'), 'cut'],
    ['an early end', faults.endEarly('a'), 'end'],
    // The SDK hangs up as soon as it reads an error event.
    ['an error event', faults.errorEvent('a'), 'abort'],
    ['a rate limit', faults.rateLimited({ retryAfterMs: 5 }), 'end'],
    ['a dead network', faults.unreachable(), 'cut'],
    ['a response without a body', faults.raw({ status: 204 }), 'end'],
  ])('shows the client %s as the recording did', async (_, step, how) => {
    const seen = async (client) => {
      const { events, error } = await stream(client);
      return [events, error?.name, error?.headers?.get('retry-after-ms')];
    };
    const direct = await seen(scriptedModel([step]).client);
    const { client, saved } = recording([step], { split: byteByByte });
    expect(await seen(client)).toEqual(direct);
    expect(saved().exchanges[0].ending.how).toBe(how);
    const again = replay(saved());
    expect(again.remaining).toBe(1);
    expect(await seen(again.client)).toEqual(direct);
    expect(again.remaining).toBe(0);
  });

  it('goes silent where the client gave up', async () => {
    const { client, saved, model } = recording([faults.stall('a')], { streamIdleTimeout: 200 });
    const { events } = await stream(client);
    expect([saved().exchanges[0].ending.how, model.open]).toEqual(['abort', 0]);
    const again = await stream(replay(saved(), { clientOptions: { streamIdleTimeout: 200 } }).client);
    expect([again.events, again.error.name]).toEqual([events, 'APIConnectionTimeoutError']);
  });

  it('keeps the recorded pace only when asked', async () => {
    vi.useFakeTimers();
    const { client, saved } = recording([['a', pause(700), 'b']]);
    await Promise.all([stream(client), vi.advanceTimersByTimeAsync(700)]);
    expect(textOf((await stream(replay(saved()).client)).events)).toBe('ab');
    const done = vi.fn();
    void stream(replay(saved(), { timing: true }).client).then(done);
    await vi.advanceTimersByTimeAsync(699);
    expect(done).not.toHaveBeenCalled();
    await vi.advanceTimersByTimeAsync(1);
    expect(done).toHaveBeenCalled();
  });

  it('matches requests in any order, and equal ones in the recorded order', async () => {
    const { client, saved } = recording(['1', '2', '3']);
    for (const prompt of ['a', 'a', 'b']) await ask(client, params([user(prompt)]));
    const again = replay(saved());
    const answers = [];
    for (const prompt of ['b', 'a', 'a'])
      answers.push((await ask(again.client, params([user(prompt)]))).content[0].text);
    expect(answers).toEqual(['3', '1', '2']);
    await expect(ask(again.client)).rejects.toThrow('Request 4 came after all 3 exchanges');
  });

  it.each([
    [params([user('ho')]), 'body.messages.0.content: recorded "hi", but sent "ho"'],
    [params([user('hi'), user('x')]), 'body.messages.1: recorded nothing, but sent {"role":"user","content":"x"}'],
    [params(undefined, { betas: ['b'] }), 'anthropic-beta: recorded nothing, but sent "b"'],
  ])('answers a different request with a 400 that shows the difference (%#)', async (body, difference) => {
    const { client, saved } = recording(['a']);
    await ask(client);
    const again = replay(saved());
    await expect(ask(again.client, body, { maxRetries: 2 })).rejects.toMatchObject({
      status: 400,
      apiMessage: `Request 1 differs from the cassette at ${difference}`,
    });
    expect(again.remaining).toBe(1);
  });

  it('shows long values where they part', async () => {
    const long = (word) => params([user(`${'.'.repeat(5000)}${word}${'.'.repeat(5000)}`)]);
    const { client, saved } = recording(['a']);
    await ask(client, long('old'));
    await expect(ask(replay(saved()).client, long('new'))).rejects.toThrow(
      /recorded …\.{50}old\.{147}…, but sent …\.{50}new/,
    );
  });
});

describe('record', () => {
  it('keeps credentials in headers, URLs and MCP servers out, and still replays', async () => {
    const server = (secret) => ({
      mcp_servers: [{ url: `http://u:${secret}@127.0.0.1/mcp?k=${secret}`, authorization_token: secret }],
    });
    const { fetch, saved } = recording([reply('a', { headers: { 'set-cookie': 'hush1' } })]);
    const headers = { authorization: 'Bearer hush2', 'x-custom': 'hush3' };
    const body = JSON.stringify(params(undefined, server('hush4')));
    await (await fetch('http://hush5:hush6@127.0.0.1/v1/messages?q=hush7', { method: 'POST', headers, body })).text();
    expect(JSON.stringify(saved())).not.toContain('hush');
    expect((await ask(replay(saved()).client, params(undefined, server('other')))).content[0].text).toBe('a');
  });

  it('redacts a key that an error echoes across chunks, but not for the live client', async () => {
    const step = faults.status(401, 'authentication_error', `bad key ${KEY}`, { headers: { 'request-id': KEY } });
    const { client, saved } = recording([step], { split: byteByByte });
    await expect(ask(client)).rejects.toThrow(KEY);
    expect(JSON.stringify(saved())).not.toContain(KEY);
    await expect(ask(replay(saved()).client)).rejects.toMatchObject({ apiMessage: 'bad key REDACTED____________' });
  });

  it('redacts a key in a prompt and across deltas, and replays with another key', async () => {
    const { client, saved } = recording([reply(`it is "${KEY}".`, { deltaSize: 3 })]);
    await stream(client, params([user(`key=${KEY}`)]));
    expect(JSON.stringify(saved())).not.toContain(KEY);
    const again = replay(saved(), { clientOptions: { apiKey: 'another-key' } });
    expect(textOf((await stream(again.client, params([user('key=another-key')]))).events)).toBe(
      'it is "REDACTED____________".',
    );
  });

  it('leaves out the exchange that renews a token', async () => {
    const { fetch, cassette } = record(async () => Response.json({ access_token: 't' }));
    expect(await (await fetch('http://127.0.0.1/v1/oauth/token')).json()).toEqual({ access_token: 't' });
    expect(cassette().exchanges).toEqual([]);
  });

  it('reads no further than the client, and passes on its cancel', async () => {
    const { fetch, saved, model } = recording(['a']);
    const reader = (await post(fetch)).body.getReader();
    await reader.read();
    await reader.cancel();
    expect(saved().exchanges).toMatchObject([
      { response: { chunks: [{ text: expect.stringContaining('message_start') }] }, ending: { how: 'abort' } },
    ]);
    expect(model.open).toBe(0);
  });

  it('refuses what a cassette cannot hold', async () => {
    const { fetch, saved } = recording([
      faults.raw({ headers: { 'content-type': 'application/vnd.amazon.eventstream' } }),
    ]);
    await expect(post(fetch, undefined, { body: new ReadableStream() })).rejects.toThrow('streamed request body');
    await post(fetch);
    expect(saved).toThrow('binary event stream');
  });
});

describe('parseCassette', () => {
  it('reads a file with a BOM, CRLF and blank lines', async () => {
    const { client, saved } = recording(['a']);
    await stream(client);
    expect(parseCassette(`\ufeff\r\n${JSON.stringify(saved(), null, 2).replaceAll('\n', '\r\n')}\r\n\r\n`)).toEqual(
      saved(),
    );
  });

  it.each([
    ['', 'it is not JSON'],
    ['[]', 'cassette must be an object'],
    ['{"version":2}', 'cassette.version is 2, but this release reads version 1'],
    ['{"version":1}', 'cassette.exchanges must be a list'],
    [
      '{"version":1,"exchanges":[{"request":{"method":"POST","url":"x"}}]}',
      'cassette.exchanges.0.request.url must be a URL',
    ],
  ])('names what is wrong with %j', (text, message) => {
    expect(() => parseCassette(text)).toThrow(message);
  });
});
