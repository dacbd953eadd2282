import { expect, it, onTestFinished, vi } from 'vitest';
import { reply, scriptedModel, text } from '../../../src/testing/index.ts';
import { ask, assistant, params, user } from './conversation.ts';

const usageOf = async (model, body) => (await ask(model.client, body)).usage;
const inputOf = async (messages) => (await usageOf(scriptedModel(['ok']), params(messages))).input_tokens;
const cache_control = { type: 'ephemeral' };
/** Each block counts 10 tokens. */
const blocks = (count) => Array.from({ length: count }, (_, i) => text(String(i).padEnd(36, '.')));
const cacheOf = async (model, content, rest = { cache_control }) => {
  const usage = await usageOf(model, params([user(content)], rest));
  return [usage.cache_read_input_tokens, usage.cache_creation_input_tokens, usage.input_tokens];
};
const caching = (options) => scriptedModel(() => 'ok', { simulateCache: true, ...options });

it('counts four ASCII characters, or one CJK character, as a token', async () => {
  expect(await inputOf([user('a'.repeat(4000))])).toBe(1001);
  expect(await inputOf([user('語'.repeat(4000))])).toBe(4001);
});

it('counts an image at a flat rate, and nothing before a server summary', async () => {
  expect(
    await inputOf([
      user([{ type: 'image', source: { type: 'base64', media_type: 'image/png', data: 'A'.repeat(1e5) } }]),
    ]),
  ).toBe(1600);
  const summary = assistant([{ type: 'compaction', content: 'short' }]);
  expect(await inputOf([user('a'.repeat(4000)), summary, user('go')])).toBe(5);
});

it('lets a step or a counter override the count', async () => {
  const model = scriptedModel(['a'.repeat(400), reply('a', { usage: { output_tokens: 9 } })], { countTokens: () => 7 });
  expect(await usageOf(model)).toMatchObject({ input_tokens: 7, output_tokens: 101 });
  expect(await usageOf(model)).toMatchObject({ input_tokens: 7, output_tokens: 9 });
});

it('refuses a prompt one token over the window', async () => {
  const model = scriptedModel(() => 'ok', { contextWindow: 1001 });
  await ask(model.client, params([user('a'.repeat(4000))]));
  await expect(ask(model.client, params([user('a'.repeat(4001))]))).rejects.toMatchObject({ status: 400 });
  expect(model.rejected).toEqual(['prompt is too long: 1002 tokens > 1001 maximum']);
});

it('reads what an earlier breakpoint wrote, and nothing without a marker', async () => {
  const model = caching();
  expect(await cacheOf(model, blocks(2))).toEqual([0, 20, 0]);
  expect(await cacheOf(model, blocks(3))).toEqual([20, 10, 0]);
  expect(await cacheOf(model, blocks(3), {})).toEqual([0, 0, 30]);
  expect(await cacheOf(model, blocks(3).with(1, { ...blocks(2)[1], cache_control }), {})).toEqual([20, 0, 10]);
});

it('writes only at breakpoints, for one model and one prefix', async () => {
  const model = caching();
  await cacheOf(model, blocks(3));
  expect(await cacheOf(model, blocks(2))).toEqual([0, 20, 0]);
  expect(await cacheOf(model, blocks(3), { cache_control, model: 'other' })).toEqual([0, 30, 0]);
  expect(await cacheOf(model, blocks(3).with(0, text('x'.repeat(36))))).toEqual([0, 30, 0]);
});

it.each([
  [20, 10],
  [21, 0],
])('looks back 20 blocks: a prompt of %i reads %i tokens', async (count, read) => {
  const model = caching();
  await cacheOf(model, blocks(1));
  expect((await cacheOf(model, blocks(count)))[0]).toBe(read);
});

const tools = [{ name: 'look', input_schema: { type: 'object' } }];
const system = [{ ...blocks(1)[0], cache_control }];

it.each([
  { tool_choice: { type: 'none' } },
  { thinking: { type: 'adaptive' } },
  { output_config: { format: { type: 'json_schema', schema: { type: 'object' } } } },
])('keeps the tools and the system prompt, but no message, after %j', async (change) => {
  const model = caching();
  const [, written] = await cacheOf(model, blocks(3), { cache_control, tools, system });
  expect(await cacheOf(model, blocks(3), { cache_control, tools, system, ...change })).toEqual([written - 30, 30, 0]);
});

it('lets an entry be read only once its reply has begun', async () => {
  const { promise, resolve } = Promise.withResolvers();
  const model = scriptedModel((_, { index }) => (index === 0 ? promise : 'ok'), { simulateCache: true });
  const first = cacheOf(model, blocks(2));
  await vi.waitUntil(() => model.requests.length === 1);
  expect(await cacheOf(model, blocks(3))).toEqual([0, 30, 0]);
  resolve('ok');
  await first;
  expect(await cacheOf(model, blocks(2))).toEqual([20, 0, 0]);
});

function stopClock() {
  vi.useFakeTimers({ toFake: ['Date'] });
  onTestFinished(() => void vi.useRealTimers());
}

it.each([
  ['5m', 300_000],
  ['1h', 3_600_000],
])('keeps an entry for %s after its last use', async (ttl, lifeMs) => {
  stopClock();
  const model = caching();
  const reads = [];
  for (const ms of [0, lifeMs - 1, lifeMs - 1, lifeMs]) {
    vi.advanceTimersByTime(ms);
    reads.push((await cacheOf(model, blocks(2), { cache_control: { ...cache_control, ttl } }))[0]);
  }
  expect(reads).toEqual([0, 20, 20, 0]);
});

it('counts a deferred tool only from the search that finds it', async () => {
  const deferred = {
    name: 'rare',
    description: 'a'.repeat(4000),
    input_schema: { type: 'object' },
    defer_loading: true,
  };
  const model = caching();
  const [, written] = await cacheOf(model, blocks(2), { cache_control, tools });
  expect(await cacheOf(model, blocks(2), { cache_control, tools: [...tools, deferred] })).toEqual([written, 0, 0]);
  const found = { type: 'tool_result', tool_use_id: 'a', content: [{ type: 'tool_reference', tool_name: 'rare' }] };
  const messages = [
    user(blocks(2)),
    assistant([{ type: 'tool_use', id: 'a', name: 'look', input: {} }]),
    user([found]),
  ];
  const usage = await usageOf(model, params(messages, { cache_control, tools: [...tools, deferred] }));
  expect([usage.cache_read_input_tokens, usage.cache_creation_input_tokens > 1000]).toEqual([written, true]);
});

const statusOf = (model, rest = {}) =>
  model.client.beta.messages
    .create(params([user(blocks(10))], rest), { maxRetries: 0 })
    .asResponse()
    .then(
      async (response) => (await response.text(), response),
      (error) => error,
    );

it.each([{ requestsPerMinute: 2 }, { inputTokensPerMinute: 200 }, { outputTokensPerMinute: 202 }])(
  'refuses what exceeds %j, for each model, until the bucket has refilled',
  async (rateLimits) => {
    stopClock();
    const model = scriptedModel(() => 'a'.repeat(400), { rateLimits });
    const statuses = [];
    for (const [ms, rest] of [[0], [0], [0], [0, { model: 'other' }], [30_000], [0]]) {
      vi.advanceTimersByTime(ms);
      statuses.push((await statusOf(model, rest)).status);
    }
    expect([statuses, model.rateLimited, model.requests.length]).toEqual([[200, 200, 429, 200, 200, 429], 2, 4]);
  },
);

it('counts no cache read towards the limit on input', async () => {
  stopClock();
  const model = caching({ rateLimits: { inputTokensPerMinute: 100 } });
  for (let n = 0; n < 3; n++) expect((await statusOf(model, { cache_control })).status).toBe(200);
});

it.each([
  ['all', ['1', '60', '0']],
  ['retry-after', ['1', null, null]],
  ['none', [null, null, null]],
])('tells %s of a limit in its headers', async (headers, expected) => {
  stopClock();
  const model = scriptedModel(() => 'ok', { rateLimits: { requestsPerMinute: 60, burstSeconds: 1, headers } });
  await statusOf(model);
  const refusal = await statusOf(model);
  const names = ['retry-after', 'anthropic-ratelimit-requests-limit', 'anthropic-ratelimit-requests-remaining'];
  expect(names.map((name) => refusal.headers.get(name))).toEqual(expected);
});

it.each([{ requestsPerSecond: 1 }, { requestsPerMinute: 0 }, { headers: true }])(
  'refuses the limits %j',
  (rateLimits) => {
    expect(() => scriptedModel([], { rateLimits })).toThrow(`rateLimits.${Object.keys(rateLimits)[0]}`);
  },
);
