import { AsyncLocalStorage } from 'node:async_hooks';
import { getEventListeners } from 'node:events';
import { APIConnectionTimeoutError, APIUserAbortError } from '@anthropic-ai/sdk';
import { describe, expect, it, vi } from 'vitest';
import { createActor } from 'xstate';
import { createAgent, defineTool, query } from '../../src/index.ts';
import { connect, isolateProxyVariables } from './transport/clients.ts';
import { delta, drain, fakeTracer, frame, json, open, serve, sse } from './transport/servers.ts';

isolateProxyVariables();

const event = delta('a');
const streams = (res) => sse(res, { 'request-id': 'req_1' }).end(frame(event));

const described = ({ error }) => ({
  class: error.constructor,
  status: error.status,
  body: error.error,
  requestId: error.requestID,
  retryAfter: error.headers?.get('retry-after'),
  // The rest of a connection error's message is the HTTP library's.
  message: error.status ? error.message : error.message.split(' failed')[0],
});

describe.each(['agent', 'proxied agent'])('a streamed request of the %s', (kind) => {
  it('has the URL, the headers and the body that any other request of its client has', async () => {
    const api = await serve(streams);
    const options = { defaultHeaders: { 'x-team': 'a' }, defaultQuery: { region: 'b' } };
    for (const client of [await connect[kind](api, options), await connect.lean(api, options)])
      await drain(open(client, { headers: { 'x-note': 'c' } }));
    expect(api.requests[0].headers).toMatchObject({ authorization: 'Bearer test-key', 'x-team': 'a', 'x-note': 'c' });
    expect(api.requests[0]).toEqual(api.requests[1]);
  });

  it.each(
    Object.entries({
      'a rate limit': (res) => json(res.setHeader('retry-after', '7'), { error: { type: 'rate_limit_error' } }, 429),
      'a page from a gateway': (res) => res.writeHead(502).end('<h1>Bad gateway</h1>'),
      'a redirect to nowhere': (res) => res.writeHead(307).end(),
      'a dropped connection': (res) => res.destroy(),
      'headers that never come': () => {},
      'an error that never ends': (res) => res.writeHead(500).write('{'),
    }),
  )("fails at %s with the stock client's error, and is sent once", async (_, handle) => {
    const api = await serve(handle);
    const { signal } = new AbortController();
    const stock = await drain(open(await connect.stock(api), { timeout: 300 }));
    const own = await drain(open(await connect[kind](api, { maxRetries: 2 }), { timeout: 300, signal }));
    expect(described(own)).toEqual(described(stock));
    expect(api.requests).toHaveLength(2);
    await vi.waitFor(() => expect(getEventListeners(signal, 'abort')).toEqual([]));
  });

  it('closes the connection when its time is up', async () => {
    const onClose = vi.fn();
    const api = await serve((res) => res.on('close', onClose));
    const { error } = await drain(open(await connect[kind](api), { timeout: 300 }));
    expect(error).toBeInstanceOf(APIConnectionTimeoutError);
    await vi.waitFor(() => expect(onClose).toHaveBeenCalled(), { timeout: 10_000 });
  });

  it('is not sent once its signal has been aborted', async () => {
    const api = await serve(streams);
    const { error } = await drain(open(await connect[kind](api), { signal: AbortSignal.abort() }));
    expect([error instanceof APIUserAbortError, api.connections]).toEqual([true, 0]);
  });

  it('follows a redirect with its body', async () => {
    const api = await serve((res, { url }) =>
      url === '/moved' ? streams(res) : res.writeHead(307, { location: '/moved' }).end(),
    );
    expect(await drain(open(await connect[kind](api)))).toEqual({ events: [event] });
    expect(api.requests[1].body).toEqual(api.requests[0].body);
  });

  it("gives a host's wrapper the response, the stream and its controller", async () => {
    const api = await serve((res, _, count) => (count < 3 ? streams(res) : sse(res).write(frame(event))));
    const client = await connect[kind](api);
    const { data, response, request_id } = await open(client).withResponse();
    expect([await drain(data), response.status, request_id]).toEqual([{ events: [event] }, 200, 'req_1']);
    expect(await (await open(client).asResponse()).text()).toBe(frame(event));
    const held = await open(client);
    expect(await drain(held, async () => held.controller.abort())).toEqual({ events: [event] });
  });

  it('asks a key function once, also when it fails', async () => {
    const api = await serve((res) => json(res, { error: { type: 'overloaded_error' } }, 529));
    const apiKey = vi.fn(async () => 'made');
    const { error } = await drain(open(await connect[kind](api, { apiKey })));
    expect([error.status, apiKey.mock.calls.length]).toEqual([529, 1]);
  });

  it('drops a cached token that the API refuses', async () => {
    const api = await serve((res, _, count) => (count === 1 ? json(res, {}, 401) : streams(res)));
    let made = 0;
    const credentials = async () => ({ token: `token-${++made}`, expiresAt: Date.now() / 1000 + 3600 });
    const client = await connect[kind](api, { apiKey: null, credentials });
    for (let run = 0; run < 3; run++) await drain(open(client));
    expect(api.requests.map(({ headers }) => headers.authorization.at(-1))).toEqual(['1', '2', '2']);
  });

  it("keeps a redirect's query out of an error", async () => {
    const api = await serve((res, _, count) =>
      count === 1
        ? res.writeHead(307, { location: '/moved?signature=secret' }).end()
        : sse(res).end(frame({ type: 'error', error: { type: 'api_error' } })),
    );
    const { error } = await drain(open(await connect[kind](api)));
    expect(error.request.url).toBe(`${api.url}/moved`);
  });

  it('ends at once when it is aborted between two reads', async () => {
    const api = await serve((res) => sse(res).write(frame(event)));
    const stream = await open(await connect[kind](api));
    const iterator = stream[Symbol.asyncIterator]();
    await iterator.next();
    stream.controller.abort();
    expect(await iterator.next()).toEqual({ done: true, value: undefined });
  });

  it("joins deltas for the agent alone, and leaves a traced stream's events to its span", async () => {
    const start = { type: 'message_start', message: { id: 'msg_1', content: [], usage: { input_tokens: 5 } } };
    const api = await serve((res) => sse(res).end([start, event, event].map(frame).join('')));
    const { span, tracerProvider } = fakeTracer();
    expect(await drain(open(await connect[kind](api)))).toEqual({ events: [start, delta('aa')] });
    expect(await drain(open(await connect.lean(api)))).toEqual({ events: [start, event, event] });
    await drain(open(await connect[kind](api, { openTelemetry: { tracerProvider } })));
    expect(span.end).toHaveBeenCalledOnce();
    expect(JSON.stringify([span.setAttribute.mock.calls, span.setAttributes.mock.calls])).toContain('msg_1');
  });

  it('reads a frame of several megabytes, and those after it', async () => {
    const events = [event, delta('é'.repeat(2e6), 1), event];
    const api = await serve((res) => sse(res).end(events.map(frame).join('')));
    expect(await drain(open(await connect[kind](api)))).toEqual({ events });
  });

  it('is logged by a client that logs', async () => {
    const api = await serve(streams);
    const logger = { error: vi.fn(), warn: vi.fn(), info: vi.fn(), debug: vi.fn() };
    await drain(open(await connect[kind](api, { logger, logLevel: 'info' })));
    expect(logger.info).toHaveBeenCalledWith(expect.stringMatching(/succeeded with status 200/));
  });
});

it("runs a tool in its own prompt's async context, on a connection that another prompt opened", async () => {
  const api = await serve(async (res, { body }) => {
    const calls = JSON.parse(body).messages.length === 1;
    const block = calls ? { type: 'tool_use', id: 'toolu_1', name: 'who', input: {} } : { type: 'text', text: 'Done' };
    sse(res).write(frame({ type: 'message_start', message: { id: 'msg_1', model: 'm', content: [] } }));
    await new Promise((resolve) => setTimeout(resolve, 10));
    res.write(frame({ type: 'content_block_start', index: 0, content_block: block }));
    res.write(frame({ type: 'content_block_stop', index: 0 }));
    res.end(frame({ type: 'message_delta', delta: { stop_reason: calls ? 'tool_use' : 'end_turn' }, usage: {} }));
  });
  const tenant = new AsyncLocalStorage();
  const seen = [];
  const run = () => seen.push(tenant.getStore());
  const who = defineTool({ name: 'who', description: 'Who', inputSchema: { type: 'object' }, effect: 'read', run });
  const agent = createAgent({ model: 'm', client: await connect.lean(api), tools: [who] });
  for (const name of ['ada', 'bo']) await tenant.run(name, () => drain(query(createActor(agent).start(), 'Go')));
  expect([seen, api.connections]).toEqual([['ada', 'bo'], 1]);
});
