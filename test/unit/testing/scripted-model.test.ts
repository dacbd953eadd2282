import Anthropic from '@anthropic-ai/sdk';
import * as fc from 'fast-check';
import { afterEach, describe, expect, it, vi } from 'vitest';
import {
  faults,
  incomplete,
  pause,
  ping,
  reply,
  scriptedModel,
  text,
  thinking,
  toolUse,
  unclosed,
} from '../../../src/testing/index.ts';
import { ask, assistant, params, post, stream, textOf, user } from './conversation.ts';

afterEach(() => vi.useRealTimers());
const final = (model) => model.client.beta.messages.stream(params()).finalMessage();
const deltasOf = (events) => events.filter(({ type }) => type === 'content_block_delta').map(({ delta }) => delta);
const ONE_BLOCK = ['message_start', 'content_block_start', 'content_block_delta', 'content_block_stop'];

describe('scripts', () => {
  it('answers each request with the next step and keeps the bodies', async () => {
    const model = scriptedModel(['one', [toolUse('ls')]]);
    expect(await ask(model.client)).toMatchObject({ model: 'm', content: [text('one')], stop_reason: 'end_turn' });
    expect(await ask(model.client)).toMatchObject({ content: [{ name: 'ls', input: {} }], stop_reason: 'tool_use' });
    expect(model).toMatchObject({ requests: [params(), params()], rejected: [], open: 0 });
  });

  it('gives a function the index and every tool result', async () => {
    const model = scriptedModel(async (_, { index, results }) => `${index}:${results.map((r) => r.content).join()}`, {
      keepRequests: false,
    });
    const round = (id) => [
      assistant([{ type: 'tool_use', id, name: 'f', input: {} }]),
      user([{ type: 'tool_result', tool_use_id: id, content: id }]),
    ];
    await ask(model.client);
    expect((await ask(model.client, params([user('hi'), ...round('a'), ...round('b')]))).content).toEqual([
      text('1:a,b'),
    ]);
    expect(model.requests).toEqual([]);
  });

  it.each([
    ['runs out', [], 'The script ran out: request 1 came after its 0 steps'],
    ['throws', () => Promise.reject(new Error('oops')), 'The script threw on request 1: Error: oops'],
    ['returns nothing', () => undefined, 'The script gave no step for request 1'],
    ['holds a lone block', [text('a')], 'Step 1 of the script is a lone block'],
    ['holds a fault among blocks', [['a', faults.overloaded()]], 'Step 1 of the script holds what is no block'],
  ])('fails without a retry when the script %s', async (_, script, message) => {
    const model = scriptedModel(script);
    await expect(ask(model.client, params(), { maxRetries: 2 })).rejects.toMatchObject({
      status: 400,
      apiMessage: expect.stringContaining(message),
    });
    expect(model.requests).toHaveLength(1);
  });

  it.each(['Hello', undefined])('refuses %s as a script', (script) => {
    expect(() => scriptedModel(script)).toThrow('script must be a list');
  });

  it.each([true, false])('lets no retry hide a pause that threw (stream: %s)', async (isStreamed) => {
    const { client } = scriptedModel([['a', pause(() => expect(1).toBe(2))], 'b']);
    await (isStreamed ? stream(client) : ask(client).catch(() => {}));
    await expect(ask(client)).rejects.toThrow('A pause of the script threw: AssertionError');
  });

  it('spends no step on a refused request', async () => {
    const model = scriptedModel(['first']);
    await expect(ask(model.client, params([user(' ')]))).rejects.toMatchObject({
      status: 400,
      type: 'invalid_request_error',
      requestID: 'req_1',
    });
    expect((await ask(model.client)).content).toEqual([text('first')]);
    expect(model.rejected).toEqual(['messages.0.content.0: text content blocks must contain non-whitespace text']);
  });

  it('takes a Request, and knows no other endpoint', async () => {
    const { fetch, client } = scriptedModel(['a']);
    const response = await fetch(
      new Request('http://127.0.0.1/v1/messages', { method: 'POST', body: JSON.stringify(params()) }),
    );
    expect((await response.json()).content).toEqual([text('a')]);
    await expect(client.models.retrieve('m')).rejects.toMatchObject({ status: 404 });
  });

  it('never repeats a call id, even when another model takes over the session', async () => {
    const step = [toolUse('f'), toolUse('f')];
    const model = scriptedModel(() => step);
    const replies = [
      await ask(model.client),
      await ask(model.client),
      await ask(scriptedModel([step]).client, params([user('hi'), user('more')])),
    ];
    expect(new Set(replies.flatMap(({ content }) => content.map(({ id }) => id))).size).toBe(6);
  });
});

describe('streams', () => {
  it('gives the SDK the same message streamed and whole, for every kind of block', async () => {
    const blocks = [
      thinking('let me see, at some length'),
      { type: 'redacted_thinking', data: 'x' },
      { type: 'server_tool_use', id: 's1', name: 'web_search', input: { query: 'a longer query' } },
      { type: 'web_search_tool_result', tool_use_id: 's1', content: [] },
      { type: 'text', text: 'cited', citations: [{ type: 'char_location', cited_text: 'c' }] },
      { type: 'compaction', content: 'summary', encrypted_content: 'e' },
      { type: 'compaction', content: 'on demand', signature: 's' },
      { type: 'novel', kind: 'pause', payload: [1] },
      ping(),
      toolUse('read', { path: 'a' }, { id: 'mine' }),
    ];
    const step = reply(blocks, { message: { container: { id: 'c' } }, stopDetails: { type: 'x' } });
    const whole = await ask(scriptedModel([step]).client);
    expect(whole.content).toHaveLength(9);
    expect(await final(scriptedModel([step]))).toMatchObject(JSON.parse(JSON.stringify(whole)));
    const { events } = await stream(scriptedModel([step]).client);
    expect([...new Set(deltasOf(events).map(({ type }) => type))]).toEqual([
      'thinking_delta',
      'signature_delta',
      'input_json_delta',
      'citations_delta',
      'text_delta',
      'compaction_delta',
    ]);
  });

  it('keeps any text whole at any delta size and chunk boundaries', async () => {
    const property = fc.asyncProperty(
      fc.string({ unit: 'binary' }),
      fc.integer({ min: 1, max: 5 }),
      fc.integer({ min: 1, max: 400 }),
      async (words, deltaSize, size) => {
        const split = function* (bytes) {
          for (let at = 0; at < bytes.length; at += size) yield bytes.subarray(at, at + size);
        };
        const { events } = await stream(scriptedModel([reply(words, { deltaSize })], { split }).client);
        expect(textOf(events)).toBe(words);
        expect(deltasOf(events).every((delta) => delta.text.isWellFormed())).toBe(true);
      },
    );
    await fc.assert(property, { seed: 1, numRuns: 50 });
  });

  it('hands `split` the bytes between two pauses', async () => {
    const split = vi.fn((bytes) => [bytes]);
    await stream(scriptedModel([['a', pause(0), 'b']], { split }).client);
    expect(split.mock.calls.map(([bytes]) => new TextDecoder().decode(bytes).match(/^event:/gm).length)).toEqual([
      4, 5,
    ]);
  });

  it('refuses a delta size that could never finish', () => {
    expect(() => reply('a', { deltaSize: 0 })).toThrow('deltaSize must be at least 1');
  });

  it('streams raw input as given, and leaves an unclosed block open', async () => {
    const { events, types } = await stream(
      scriptedModel([faults.maxTokens([unclosed(toolUse('f', {}, { rawInput: '{"a":' }))])]).client,
    );
    expect(deltasOf(events)).toEqual([{ type: 'input_json_delta', partial_json: '{"a":' }]);
    expect(types).not.toContain('content_block_stop');
    expect(events.at(-2).delta.stop_reason).toBe('max_tokens');
  });

  it('reuses the index of an incomplete block, and keeps it out of a whole reply', async () => {
    const { client } = scriptedModel(() => [incomplete(toolUse('f')), { type: 'fallback' }]);
    const stops = (await stream(client)).events.filter(({ type }) => type === 'content_block_stop');
    expect(stops.map(({ index, incomplete }) => [index, incomplete])).toEqual([
      [0, true],
      [0, undefined],
    ]);
    expect(await ask(client)).toMatchObject({
      content: [{ type: 'fallback' }],
      incomplete_content: [{ name: 'f' }],
      stop_reason: 'end_turn',
    });
  });

  it('reaches a pause only when the reader asks for more, and holds there', async () => {
    let release;
    const reached = vi.fn(() => new Promise((resolve) => (release = resolve)));
    const reader = (await post(scriptedModel([['a', pause(reached)]]).fetch)).body.getReader();
    for (const _ of ONE_BLOCK) await reader.read();
    await new Promise(setImmediate);
    expect(reached).not.toHaveBeenCalled();
    const next = reader.read();
    expect(await Promise.race([next, new Promise((resolve) => setImmediate(resolve, 'held'))])).toBe('held');
    release();
    expect(new TextDecoder().decode((await next).value)).toContain('message_delta');
  });

  it('paces deltas, and leaves no timer behind after a cancel', async () => {
    vi.useFakeTimers();
    const model = scriptedModel([reply('abc', { deltaSize: 1, paceMs: 100 })]);
    const reader = (await post(model.fetch)).body.getReader();
    let read = 0;
    for (let i = 0; i < 9; i++) void reader.read().then(() => read++);
    await vi.advanceTimersByTimeAsync(250);
    expect([read, model.open]).toEqual([4, 1]);
    await reader.cancel();
    await vi.advanceTimersByTimeAsync(0);
    expect([vi.getTimerCount(), model.open]).toEqual([0, 0]);
  });
});

describe('aborts', () => {
  const reason = new Error('enough');

  it('rejects at once when already aborted', async () => {
    const model = scriptedModel(['a']);
    await expect(post(model.fetch, params(), { signal: AbortSignal.abort(reason) })).rejects.toBe(reason);
    expect(model).toMatchObject({ requests: [], open: 0 });
  });

  it.each([
    ['the script thinks', () => new Promise(() => {})],
    ['a pause holds a whole reply', [[pause(new Promise(() => {}))]]],
    ['a whole reply stalls', [faults.stall()]],
  ])('rejects with the reason while %s', async (_, script) => {
    const model = scriptedModel(script);
    const controller = new AbortController();
    const response = post(model.fetch, params(), { signal: controller.signal });
    await new Promise(setImmediate);
    expect(model.open).toBe(1);
    controller.abort(reason);
    await expect(response).rejects.toBe(reason);
    expect(model.open).toBe(0);
  });

  it('fails a body that nobody is reading', async () => {
    const model = scriptedModel(['a']);
    const controller = new AbortController();
    const response = await post(model.fetch, undefined, { signal: controller.signal });
    controller.abort(reason);
    expect(model.open).toBe(0);
    await expect(response.body.getReader().read()).rejects.toBe(reason);
  });
});

describe('faults', () => {
  const modelOf = (step) => scriptedModel([step]);

  it.each([
    ['cut', faults.cut('a'), ONE_BLOCK, 'APIConnectionError'],
    ['early cut', faults.cut('a', { afterEvents: 2 }), ONE_BLOCK.slice(0, 2), 'APIConnectionError'],
    [
      'late cut',
      faults.cut('a', { afterEvents: 99 }),
      [...ONE_BLOCK, 'message_delta', 'message_stop'],
      'APIConnectionError',
    ],
    ['stall', faults.stall('a'), ONE_BLOCK, 'APIConnectionTimeoutError'],
    ['early end', faults.endEarly('a'), ONE_BLOCK, undefined],
    ['error event', faults.errorEvent('a'), ONE_BLOCK, 'APIError'],
    ['first error event', faults.errorEvent('a', { afterEvents: 0 }), [], 'APIError'],
    ['overload', faults.overloaded(), [], 'OverloadedError'],
    ['rate limit', faults.rateLimited(), [], 'RateLimitError'],
    ['dead network', faults.unreachable(), [], 'APIConnectionError'],
    ['page of HTML', faults.raw({ body: '<html>' }), [], undefined],
    [
      'bad frame',
      faults.raw({ events: [{ type: 'message_stop' }, 'event: message_stop\ndata: {\n\n'] }),
      ['message_stop'],
      'SyntaxError',
    ],
  ])('shows the SDK a %s, and closes the response', async (_, step, expected, name) => {
    const model = scriptedModel([step], {
      clientOptions: { logLevel: 'off', ...(name?.includes('Timeout') && { streamIdleTimeout: 50 }) },
    });
    const { types, error } = await stream(model.client);
    expect([types, error?.name, model.open]).toEqual([expected, name, 0]);
  });

  it('breaks a reply that is not streamed, too', async () => {
    await expect(ask(modelOf(faults.cut('a')).client)).rejects.toBeInstanceOf(Anthropic.APIConnectionError);
    await expect(ask(modelOf(faults.endEarly('a')).client)).rejects.toThrow(/JSON/);
    await expect(ask(modelOf(faults.errorEvent('a')).client)).rejects.toMatchObject({ status: 529 });
    await expect(ask(modelOf(faults.errorEvent('a', { type: 'api_error' })).client)).rejects.toMatchObject({
      status: 500,
      type: 'api_error',
    });
  });

  it('passes on the details and headers of a status', async () => {
    const step = faults.status(429, 'rate_limit_error', 'Spent', {
      details: { error_code: 'enforced_spend_limit_reached' },
      headers: { 'X-A': 'b' },
    });
    const { error } = await stream(modelOf(step).client);
    expect([error.errorCode, error.apiMessage, error.headers.get('x-a')]).toEqual([
      'enforced_spend_limit_reached',
      'Spent',
      'b',
    ]);
  });
});
