import { expect, it } from 'vitest';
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
