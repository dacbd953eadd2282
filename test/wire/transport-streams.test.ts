import { getEventListeners, once } from 'node:events';
import { setImmediate, setTimeout as sleep } from 'node:timers/promises';
import zlib from 'node:zlib';
import { APIConnectionError, APIConnectionTimeoutError, APIError, APIUserAbortError } from '@anthropic-ai/sdk';
import * as fc from 'fast-check';
import { describe, expect, it, vi } from 'vitest';
import { connect, isolateProxyVariables } from './transport/clients.ts';
import { delta, drain, frame, open, serve, sse } from './transport/servers.ts';

isolateProxyVariables();

// Of two blocks, since the agent's requests join the deltas of one.
const [a, b] = [delta('a'), delta('é🙂', 1)];
const ping = frame({ type: 'ping' });
const compressors = { gzip: zlib.createGzip, deflate: zlib.createDeflate, br: zlib.createBrotliCompress };
const closed = (api) => vi.waitFor(() => expect(api.open).toBe(0), { timeout: 10_000 });

function joined(events) {
  const all = [];
  for (const event of events) {
    const last = all.at(-1);
    if (event?.delta && last?.index === event.index)
      all[all.length - 1] = delta(last.delta.text + event.delta.text, last.index);
    else all.push(event);
  }
  return all;
}

/** Sends `text`, then holds the reply open. */
async function serveHeld(text) {
  const api = Object.assign(
    await serve((res) => {
      api.open++;
      res.on('close', () => api.open--);
      if (text) sse(res).write(text);
    }),
    { open: 0 },
  );
  return api;
}

describe.each(['stock', 'lean', 'proxied', 'agent', 'proxied agent'])('a stream on the %s transport', (kind) => {
  it('yields every event but pings, and lets go of the signal', async () => {
    const api = await serve((res) => sse(res).end(frame(a) + ping + frame(b)));
    const { signal } = new AbortController();
    expect(await drain(open(await connect[kind](api), { signal }))).toEqual({ events: [a, b] });
    expect(getEventListeners(signal, 'abort')).toEqual([]);
  });

  it.each(Object.keys(compressors))('yields each %s event before the next is sent', async (coding) => {
    const compressor = compressors[coding]();
    const api = await serve((res) => {
      compressor.pipe(sse(res, { 'content-encoding': coding }));
      compressor.write(frame(a));
      compressor.flush();
    });
    const read = drain(open(await connect[kind](api)), async () => compressor.writable && compressor.end(frame(b)));
    expect(await read).toEqual({ events: [a, b] });
  });

  it('throws an error frame as an APIError, after the events before it', async () => {
    const api = await serveHeld(frame(a) + frame({ type: 'error', error: { type: 'overloaded_error' } }));
    const { events, error } = await drain(open(await connect[kind](api)));
    expect(events).toEqual([a]);
    expect(error).toBeInstanceOf(APIError);
    expect(error.type).toBe('overloaded_error');
    await closed(api);
  });

  it('reports a cut as a connection error caused by a TypeError', async () => {
    let reply;
    const api = await serve((res) => (reply = sse(res)).write(frame(a)));
    const { events, error } = await drain(open(await connect[kind](api)), async () => reply.destroy());
    expect(events).toEqual([a]);
    expect(error).toBeInstanceOf(APIConnectionError);
    expect(error.cause).toBeInstanceOf(TypeError);
  });

  it('reports broken framing that comes with the headers as a connection error', async () => {
    const api = await serve((res) =>
      res.socket.write('HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\nnot a size\r\n'),
    );
    const { error } = await drain(open(await connect[kind](api)));
    expect(error).toBeInstanceOf(APIConnectionError);
    expect(error).not.toBeInstanceOf(APIConnectionTimeoutError);
  });

  it('rejects an abort before the headers and closes the connection', async () => {
    const api = await serveHeld('');
    const controller = new AbortController();
    const read = drain(open(await connect[kind](api), { signal: controller.signal }));
    await vi.waitFor(() => expect(api.open).toBe(1), { timeout: 10_000 });
    controller.abort();
    expect((await read).error).toBeInstanceOf(APIUserAbortError);
    await closed(api);
  });

  it.each(['between reads', 'during a read'])('ends quietly at an abort %s and closes the connection', async (when) => {
    const api = await serveHeld(frame(a));
    const controller = new AbortController();
    const abort = () => controller.abort();
    const stream = open(await connect[kind](api), { signal: controller.signal });
    const read = drain(stream, async () => (when === 'between reads' ? abort() : setTimeout(abort, 10)));
    expect(await read).toEqual({ events: [a] });
    await closed(api);
  });

  it('closes the connection and lets go of the signal at a break', async () => {
    const api = await serveHeld(frame(a) + frame(b));
    const { signal } = new AbortController();
    const stream = await open(await connect[kind](api), { signal });
    for await (const _ of stream) break;
    expect(stream.controller.signal.aborted).toBe(true);
    expect(getEventListeners(signal, 'abort')).toEqual([]);
    await closed(api);
  });

  it('times out on silence and closes the connection', async () => {
    const api = await serveHeld(`${frame(a)}event: cont`);
    const { events, error } = await drain(open(await connect[kind](api), { streamIdleTimeout: 100 }));
    expect(events).toEqual([a]);
    expect(error).toBeInstanceOf(APIConnectionTimeoutError);
    expect(error.message).toBe('Received no data from the stream for 0.1s (streamIdleTimeout)');
    await closed(api);
  });

  it('counts neither pings nor a slow consumer as silence, and still times out afterwards', async () => {
    let reply;
    const api = await serve(async (res) => {
      reply = sse(res);
      for (let i = 0; i < 30; i++) await sleep(20, res.write(ping));
      res.write(frame(a));
    });
    const stream = open(await connect[kind](api, { streamIdleTimeout: 400 }));
    const { events, error } = await drain(stream, async (event) => {
      if (event.delta.text === 'a') reply.write(await sleep(600, frame(b)));
    });
    expect(events).toEqual([a, b]);
    expect(error).toBeInstanceOf(APIConnectionTimeoutError);
  });

  it('holds the server back while the consumer stalls, then delivers everything', async () => {
    const big = frame(delta('x'.repeat(64 * 1024)));
    let sent = 0;
    const api = await serve(async (res) => {
      for (sse(res); sent < 1000; sent++) if (!res.write(big)) await once(res, 'drain');
      res.end();
    });
    let received = 0;
    for await (const event of await open(await connect[kind](api))) {
      const isFirst = received === 0;
      received += event.delta.text.length;
      if (!isFirst) continue;
      for (let before = -1; before !== sent; await sleep(150)) before = sent;
      expect(sent).toBeLessThan(600);
    }
    expect(received).toBe(1000 * 64 * 1024);
  });

  it('answers overlapping reads in order', async () => {
    const api = await serve(async (res) => {
      sse(res).flushHeaders();
      res.write(await sleep(20, ping));
      res.write(await sleep(20, frame(a)));
      res.end(await sleep(20, frame(b)));
    });
    const iterator = (await open(await connect[kind](api)))[Symbol.asyncIterator]();
    const steps = await Promise.all([iterator.next(), iterator.next(), iterator.next()]);
    expect(steps.map((step) => step.value)).toEqual([a, b, undefined]);
  });

  it('splits with tee, and refuses a second read', async () => {
    const api = await serve((res) => sse(res).end(frame(a) + frame(b)));
    const stream = await open(await connect[kind](api));
    expect(await Promise.all(stream.tee().map((half) => drain(half)))).toEqual([
      { events: [a, b] },
      { events: [a, b] },
    ]);
    expect((await drain(stream)).error.message).toMatch(/consumed stream/);
  });
});

describe.each(['lean', 'proxied', 'agent', 'proxied agent'])('a cut on the %s transport', (kind) => {
  it.each([
    ['identity', 3],
    ['identity', 150],
    ['identity', 400],
    ['gzip', 400],
  ])('comes after the bytes that arrived before it (%s, %i kB)', async (coding, count) => {
    const text = frame(delta('x'.repeat(1000))).repeat(count);
    const api = await serve((res) => {
      const bytes = coding === 'gzip' ? zlib.gzipSync(text, { finishFlush: zlib.constants.Z_SYNC_FLUSH }) : text;
      sse(res, { 'content-encoding': coding }).write(bytes, () => res.socket.end());
    });
    const stream = await open(await connect[kind](api));
    await sleep(100);
    const { events, error } = await drain(stream);
    expect(joined(events)).toEqual([delta('x'.repeat(1000 * count))]);
    expect(error).toBeInstanceOf(APIConnectionError);
  });
});

it('reads any stream as the stock client does, wherever its bytes are split', async () => {
  const odd = [
    ': comment\n\n',
    '\n',
    '\ufeff',
    'data: {"unnamed":1}\n\n',
    'event: empty\n\n',
    'event: empty\ndata: \n\n',
    'event: \ndata: 1\n\n',
    'event:tight\ndata:{"n":1}\n\n',
    'event: lines\ndata: [1,\ndata: 2]\n\n',
    'event: id\ndata: null\nid: 7\n\n',
    'event: broken\ndata: {\n\n',
    'event: open\ndata: 1\n',
    frame(b).replaceAll('\n', '\r\n'),
    frame(b).replaceAll('\n', '\r'),
    frame({ type: 'error', error: { type: 'api_error' } }),
  ];
  const piece = fc.oneof(
    { weight: 4, arbitrary: fc.string({ unit: 'binary' }).map((text) => frame(delta(text))) },
    fc.constant(ping),
    fc.constantFrom(...odd),
  );
  let bytes;
  let size;
  const api = await serve(async (res) => {
    sse(res);
    for (let at = 0; at < bytes.length; at += size) await setImmediate(res.write(bytes.subarray(at, at + size)));
    res.end();
  });
  const clients = await Promise.all(['stock', 'lean', 'agent'].map((kind) => connect[kind](api, { logLevel: 'off' })));
  await fc.assert(
    fc.asyncProperty(fc.array(piece), fc.integer({ min: 1, max: 400 }), fc.nat(3), async (pieces, step, lost) => {
      const whole = Buffer.from(pieces.join(''));
      [bytes, size] = [whole.subarray(0, whole.length - lost), step];
      const [stock, lean, agent] = await Promise.all(clients.map((client) => drain(open(client))));
      expect(lean.events).toEqual(stock.events);
      expect(joined(agent.events)).toEqual(joined(stock.events));
      expect([String(lean.error), String(agent.error)]).toEqual([String(stock.error), String(stock.error)]);
    }),
    { seed: 8, numRuns: 200 },
  );
});

it('carries 1,000 streams at once', async () => {
  const replies = [];
  const api = await serve((res) => {
    sse(res).write(frame(a));
    if (replies.push(res) === 1000) for (const reply of replies) reply.end(frame(b));
  });
  const client = await connect.lean(api);
  const reads = await Promise.all(Array.from({ length: 1000 }, () => drain(open(client))));
  expect(reads).toEqual(Array.from({ length: 1000 }, () => ({ events: [a, b] })));
});
