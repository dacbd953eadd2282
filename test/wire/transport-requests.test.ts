import { once } from 'node:events';
import zlib from 'node:zlib';
import { Anthropic, APIConnectionError, APIConnectionTimeoutError, RateLimitError, toFile } from '@anthropic-ai/sdk';
import * as fc from 'fast-check';
import { Agent } from 'undici';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { markImmutable } from '../../src/anthropic/transport/immutable.ts';
import { JsonBody } from '../../src/anthropic/transport/json-body.ts';
import { connect, isolateProxyVariables } from './transport/clients.ts';
import { delta, drain, fakeTracer, frame, json, message, open, params, serve, sse } from './transport/servers.ts';

isolateProxyVariables();

const ask = (client, options = {}) => client.beta.messages.create(params, options);
const failure = (promise) =>
  promise.then(
    () => expect.unreachable(),
    (error) => error,
  );
const redirect = (res, status, location) => res.writeHead(status, { location }).end('moved');
const event = delta('a');

describe.each(['stock', 'lean', 'proxied'])('a request on the %s transport', (kind) => {
  it('carries its key and body, and returns the reply with its id', async () => {
    const api = await serve((res) => json(res));
    const client = await connect[kind](api);
    const reply = await ask(client);
    expect(client).toBeInstanceOf(Anthropic);
    expect(reply).toEqual(message);
    expect(reply._request_id).toBe('req_1');
    const [{ headers, body }] = api.requests;
    expect(headers).toMatchObject({ authorization: 'Bearer test-key', 'content-length': String(body.length) });
    expect(body.toString()).toBe(JSON.stringify(params));
  });

  it('gives a real Response to asResponse', async () => {
    const api = await serve((res) => json(res.setHeader('set-cookie', ['a=1', 'b=2'])));
    const response = await ask(await connect[kind](api)).asResponse();
    const copy = response.clone();
    expect(response).toBeInstanceOf(Response);
    expect([copy.url, copy.redirected, copy.statusText]).toEqual([api.url + api.requests[0].url, false, 'OK']);
    expect(copy.headers.getSetCookie()).toEqual(['a=1', 'b=2']);
    expect([await response.json(), await copy.json(), response.bodyUsed]).toEqual([message, message, true]);
  });

  it('retries a failed status, then throws its typed error', async () => {
    const api = await serve((res) => json(res.setHeader('retry-after-ms', '1'), { error: { type: 'x' } }, 429));
    expect(await failure(ask(await connect[kind](api), { maxRetries: 1 }))).toBeInstanceOf(RateLimitError);
    expect(api.requests).toHaveLength(2);
  });

  it('accepts a reply with no content', async () => {
    const api = await serve((res) => res.writeHead(204).end());
    expect(await (await connect[kind](api)).delete('/v1/thing')).toBeNull();
  });

  it('uploads a file', async () => {
    const api = await serve((res) => json(res, { id: 'file_1' }));
    await (await connect[kind](api)).files.upload({ file: await toFile(Buffer.from('é🙂'), 'note.txt') });
    const [{ headers, body }] = api.requests;
    expect(await (await new Response(body, { headers }).formData()).get('file').text()).toBe('é🙂');
  });

  it('undoes stacked encodings, and reports a corrupt one as a connection error', async () => {
    const packed = zlib.brotliCompressSync(zlib.gzipSync(JSON.stringify(message)));
    const api = await serve((res, _, count) => {
      res.writeHead(200, { 'content-type': 'application/json', 'content-encoding': count === 1 ? 'gzip, br' : 'gzip' });
      res.end(count === 1 ? packed : 'not gzip');
    });
    const client = await connect[kind](api);
    expect(await ask(client)).toEqual(message);
    expect(await failure(ask(client))).toBeInstanceOf(APIConnectionError);
  });

  it.each(['headers', 'body'])('times out waiting for the %s', async (stage) => {
    const api = await serve((res) => stage === 'body' && res.writeHead(200).write('{'));
    expect(await failure(ask(await connect[kind](api), { timeout: 100 }))).toBeInstanceOf(APIConnectionTimeoutError);
  });

  it('is not sent again when a reused connection drops before the reply', async () => {
    const api = await serve((res, _, count) => (count === 1 ? json(res) : res.destroy()));
    const client = await connect[kind](api);
    await ask(client);
    expect(await failure(ask(client))).toBeInstanceOf(APIConnectionError);
    expect(api.requests).toHaveLength(2);
  });

  it.each([
    [301, 'GET'],
    [302, 'GET'],
    [303, 'GET'],
    [307, 'POST'],
    [308, 'POST'],
  ])('follows a %i with a %s', async (status, method) => {
    const api = await serve((res, { url }) => (url === '/moved' ? json(res) : redirect(res, status, '/moved')));
    const { data, response } = await ask(await connect[kind](api)).withResponse();
    expect([data, response.url, response.redirected]).toEqual([message, `${api.url}/moved`, true]);
    expect(api.requests[1]).toMatchObject({ method, headers: { authorization: 'Bearer test-key' } });
    expect(api.requests[1].body.toString()).toBe(method === 'GET' ? '' : JSON.stringify(params));
  });

  it('obeys the redirect option, and gives up after 20 redirects', async () => {
    const api = await serve((res) => redirect(res, 307, '/again'));
    const client = await connect[kind](api);
    expect((await failure(ask(client, { fetchOptions: { redirect: 'manual' } }))).status).toBe(307);
    expect(await failure(ask(client, { fetchOptions: { redirect: 'error' } }))).toBeInstanceOf(APIConnectionError);
    expect(api.requests).toHaveLength(2);
    expect(await failure(ask(client))).toBeInstanceOf(APIConnectionError);
    expect(api.requests).toHaveLength(23);
  });

  it('lets middleware watch, rewrap or rewrite a stream', async () => {
    const api = await serve((res) => sse(res).end(frame(event)));
    const client = await connect[kind](api);
    const through = (change) =>
      drain(open(client, { middleware: [async (request, next, context) => change(await next(request), context)] }));
    let watched;
    const watch = async (response, context) => {
      watched = await drain(context.parse(response));
      return response;
    };
    const rewrite = async (response) => new Response((await response.text()).replace('"a"', '"b"'), response);
    expect([await through(watch), watched]).toEqual([{ events: [event] }, { events: [event] }]);
    expect(await through((response) => new Response(response.body, response))).toEqual({ events: [event] });
    expect(await through(rewrite)).toEqual({ events: [delta('b')] });
  });

  it("uses the host's fetch or dispatcher, also after withOptions", async () => {
    const api = await serve((res) => sse(res).end(frame(event)));
    const hostFetch = vi.fn(fetch);
    const dispatcher = new Agent();
    onTestFinished(() => dispatcher.destroy());
    const dispatch = vi.spyOn(dispatcher, 'dispatch');
    for (const options of [{ fetch: hostFetch }, { fetchOptions: { dispatcher } }]) {
      const client = (await connect[kind](api, options)).withOptions({ timeout: 30_000 });
      expect(await drain(open(client))).toEqual({ events: [event] });
    }
    expect([hostFetch.mock.calls.length, dispatch.mock.calls.length]).toEqual([1, 1]);
  });

  it('ends its trace span when the stream has been read', async () => {
    const api = await serve((res) => sse(res).end(frame(event)));
    const { span, tracerProvider } = fakeTracer();
    const stream = await open(await connect[kind](api, { openTelemetry: { tracerProvider } }));
    expect(span.end).not.toHaveBeenCalled();
    expect(await drain(stream)).toEqual({ events: [event] });
    expect(span.end).toHaveBeenCalledOnce();
    expect(span.setAttribute).toHaveBeenCalledWith('http.response.status_code', 200);
  });
});

describe.each(['stock', 'lean'])('a direct connection on the %s transport', (kind) => {
  it('names the code of a refusal', async () => {
    const api = await serve(() => {});
    await once(api.server.close(), 'close');
    const error = await failure(ask(await connect[kind](api)));
    expect(error).toBeInstanceOf(APIConnectionError);
    expect(error.cause).toMatchObject({ name: 'TypeError', cause: { code: 'ECONNREFUSED' } });
  });

  it('keeps credentials from another origin', async () => {
    const other = await serve((res) => json(res));
    const api = await serve((res) => redirect(res, 307, other.url));
    await ask(await connect[kind](api), { headers: { cookie: 'a=1', 'x-api-key': 'test-key', 'x-note': 'kept' } });
    const { headers } = other.requests[0];
    expect([headers.authorization, headers.cookie, headers['x-note']]).toEqual([undefined, undefined, 'kept']);
    if (kind === 'lean') expect(headers['x-api-key']).toBeUndefined();
  });
});

describe('the pool of the lean transport', () => {
  it('serves requests in turn on one connection', async () => {
    const api = await serve((res) => sse(res).end(frame(event)));
    const client = await connect.lean(api);
    for (let i = 0; i < 5; i++) await drain(open(client));
    expect([api.requests.length, api.connections]).toEqual([5, 1]);
  });

  it('passes over a connection that the server closed a moment ago', async () => {
    const api = await serve((res) => json(res));
    const client = await connect.lean(api);
    for (let i = 0; i < 20; i++) {
      expect(await ask(client)).toEqual(message);
      for (const socket of api.sockets) socket.destroy();
    }
  });

  it('closes an idle connection before the server said it would', async () => {
    const api = await serve((res) =>
      json(res.setHeader('connection', 'keep-alive').setHeader('keep-alive', 'timeout=2')),
    );
    api.server.keepAliveTimeout = 0;
    await ask(await connect.lean(api));
    await vi.waitFor(() => expect(api.sockets.size).toBe(0), { timeout: 10_000 });
  });
});

describe('messages marked immutable', () => {
  it('are sent as the bytes of JSON.stringify', async () => {
    const api = await serve((res) => json(res));
    const client = await connect.lean(api);
    const items = fc.array(fc.dictionary(fc.string(), fc.jsonValue({ stringUnit: 'binary', maxDepth: 2 })));
    const field = fc.oneof(items.map(markImmutable), fc.jsonValue(), fc.constantFrom(undefined, '\ud800'));
    await fc.assert(
      fc.asyncProperty(fc.dictionary(fc.string(), field, { noNullPrototype: true }), async (body) => {
        for (let i = 0; i < 2; i++) {
          await client.post('/v1/messages', { body });
          expect(api.requests.at(-1).body.toString()).toBe(JSON.stringify(body));
          expect(api.requests.at(-1).headers['content-type']).toBe('application/json');
        }
      }),
      { seed: 8, numRuns: 60 },
    );
  });

  it('are sent whole as a long history grows, shrinks and changes', async () => {
    const pool = Array.from({ length: 80 }, (_, at) => ({ text: 'é'.repeat(at) }));
    const change = fc.tuple(fc.nat(80), fc.nat(3), fc.array(fc.constantFrom(...pool), { maxLength: 20 }));
    const property = fc.property(fc.array(change, { minLength: 1 }), (changes) => {
      let history = pool.slice(0, 40);
      const bodies = changes.map(([at, gone, added]) => {
        history = history.toSpliced(at, gone, ...added);
        const body = { messages: markImmutable(history), stream: true };
        return [new JsonBody(body), JSON.stringify(body)];
      });
      // Afterwards, since an earlier request may still be on its way while a later one is encoded.
      for (const [{ parts }, json] of bodies) expect(Buffer.concat(parts).toString()).toBe(json);
    });
    await fc.assert(property, { seed: 8, numRuns: 200 });
  });

  it('are serialised once, while unmarked ones are read afresh', async () => {
    const api = await serve((res) => json(res));
    const client = (await connect.lean(api)).withOptions({ timeout: 30_000 });
    let reads = 0;
    const item = { toJSON: () => ({ role: 'user', content: `read ${++reads}` }) };
    const send = (messages) => client.beta.messages.create({ ...params, messages });
    // Together, because a garbage collection between the two may empty the cache.
    await Promise.all([send(markImmutable([item])), send(markImmutable([item]))]);
    await send([item]);
    const sent = api.requests.map(({ body }) => JSON.parse(body.toString()).messages[0].content);
    expect(sent).toEqual(['read 1', 'read 1', 'read 2']);
  });

  it("reach middleware and a host's fetch as a string", async () => {
    const api = await serve((res) => json(res));
    const body = { ...params, messages: markImmutable([...params.messages]) };
    const hostFetch = vi.fn(fetch);
    const middleware = vi.fn((request, next) => next(request));
    await (await connect.lean(api, { fetch: hostFetch })).beta.messages.create(body);
    await (await connect.lean(api, { middleware: [middleware] })).beta.messages.create(body);
    expect(hostFetch.mock.calls[0][1].body).toBe(JSON.stringify(body));
    expect(middleware.mock.calls[0][0].body).toBe(JSON.stringify(body));
  });
});
