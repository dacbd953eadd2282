import { globSync, readFileSync } from 'node:fs';
import { calcPrice, findProvider } from '@pydantic/genai-prices';
import { expect, it } from 'vitest';
import { priceList } from '../../src/anthropic/prices.ts';
import { NO_TOKENS } from '../../machines/messages/usage.ts';
import { reply } from '../../src/testing/index.ts';
import { open } from '../support/session.ts';

const tokens = { input_tokens: 100_000, output_tokens: 10_000 };
const silent = { ...tokens, output_tokens: 0 };

async function costOf(model, content, options, prices = {}) {
  const { ask } = await open([reply(content, options)], { model, prices });
  return (await ask('Go')).result.usage.costUsd;
}

it.each([
  ['claude-opus-5', {}, 0.75],
  ['claude-opus-5', { speed: 'fast' }, 1.5],
  ['claude-opus-5', { inference_geo: 'us' }, 0.825],
  ['claude-opus-5', { speed: 'fast', inference_geo: 'us', server_tool_use: { web_search_requests: 3 } }, 1.68],
  ['claude-opus-5-6', { cache_read_input_tokens: 500_000 }, 0.7],
  [
    'claude-sonnet-5-6',
    { cache_creation_input_tokens: 200_000, cache_creation: { ephemeral_1h_input_tokens: 100_000 } },
    0.95,
  ],
  ['claude-fable-5-2', { cache_read_input_tokens: 500_000 }, 1.3],
  ['claude-fable-5-1', { cache_read_input_tokens: 400_000 }, 1.6],
  ['global.anthropic.claude-opus-5-6', {}, 0.6],
  ['us.anthropic.claude-opus-5-6', {}, 0.66],
  ['us.anthropic.claude-opus-5-5', {}, 0.66],
  ['claude-haiku-5-5', {}, 0.015],
  ['claude-haiku-5-5', { cache_read_input_tokens: 100_000 }, 0.08],
])('prices %s with %j at $%d', async (model, usage, dollars) => {
  expect(await costOf(model, 'Hi', { usage: { ...tokens, ...usage } })).toBeCloseTo(dollars, 6);
});

it("lays fast mode over the host's price", async () => {
  const usage = { ...tokens, speed: 'fast' };
  expect(await costOf('own', 'Hi', { usage }, { own: { input: 1, output: 10 } })).toBeCloseTo(0.4, 6);
});

it('does not take short prompts that are summed over server calls for a long one', async () => {
  const work = ['a', 'b', 'c'].flatMap((id) => [
    { type: 'server_tool_use', id, name: 'web_fetch', input: {} },
    { type: 'web_fetch_tool_result', tool_use_id: id, content: {} },
  ]);
  const message = { id: 'msg_1', type: 'message', role: 'assistant', model: 'claude-haiku-5-5', content: [] };
  const events = [
    { type: 'message_start', message: { ...message, usage: { input_tokens: 60_000 } } },
    ...work.flatMap((content_block, index) => [
      { type: 'content_block_start', index, content_block },
      { type: 'content_block_stop', index },
    ]),
    { type: 'message_delta', delta: { stop_reason: 'end_turn' }, usage: { input_tokens: 300_000, output_tokens: 0 } },
    { type: 'message_stop' },
  ];
  const { ask } = await open([{ kind: 'raw', events }, 'Done'], { model: message.model, prices: {} });
  expect((await ask('Go')).result.usage.costUsd).toBeCloseTo(0.03, 3);
});

it.each([
  ['cyber', [], silent, 0],
  [null, [], silent, 0],
  ['bio', [], silent, 0.5],
  ['cyber', ['Half'], tokens, 0.75],
])('prices a refusal for %s after %j', async (category, content, usage, dollars) => {
  const options = { stopReason: 'refusal', stopDetails: { type: 'refusal', category }, usage };
  expect(await costOf('claude-opus-5', content, options)).toBeCloseTo(dollars, 6);
});

it.each([
  ['cyber', 0.75],
  ['bio', 1.75],
])('prices a refusal for %s that another model took over', async (category, dollars) => {
  const [from, to] = [{ model: 'claude-fable-5' }, { model: 'claude-opus-5' }];
  const iterations = [
    { type: 'message', ...from, ...silent },
    { type: 'fallback_message', ...to, ...tokens },
  ];
  const content = [{ type: 'fallback', from, to, trigger: { type: 'refusal', category } }, 'Hi'];
  expect(await costOf(from.model, content, { usage: { iterations } })).toBeCloseTo(dollars, 6);
});

it('has a price for every model that the manual names', () => {
  const exclude = (path) => path.includes('node_modules');
  const manual = globSync(['README.md', 'docs/**/*.{md,ts,tsx}'], { exclude }).map((path) =>
    readFileSync(path, 'utf8'),
  );
  const models = new Set(manual.join('\n').match(/(\w+\.)*claude-(opus|sonnet|haiku|fable|mythos)-\d([-@:]\w+)*/g));
  const priceOf = priceList();
  expect(models).toContain('claude-sonnet-5-6');
  expect([...models].filter((model) => !priceOf({ ...NO_TOKENS, input_tokens: 1, model }))).toEqual([]);
});

const idsIn = (match) => match.or?.flatMap(idsIn) ?? (match.regex ? [] : Object.values(match));

it.each([
  ['anthropic', /^claude-(?!v?[12]$)/, [1_000, 100_000, 100_001, 200_001]],
  ['google', /claude/, [1_000, 100_000, 100_001, 200_001]],
  ['aws', /anthropic\.claude/, [1_000, 100_001]],
])('agrees with a published price list on each id that it has for Claude at %s', (providerId, isClaude, sizes) => {
  const ids = findProvider({ providerId }).models.flatMap(({ match }) =>
    idsIn(match).filter((id) => isClaude.test(id)),
  );
  expect(ids.length).toBeGreaterThan(50);
  const priceOf = priceList();
  for (const model of ids)
    for (const size of sizes) {
      const hasCache = 'cache_read_mtok' in calcPrice({}, model, { providerId }).model_price;
      const [read, written] = hasCache ? [300, 200] : [0, 0];
      const usage = { input_tokens: size, output_tokens: 700, cache_read_tokens: read, cache_write_tokens: written };
      const cost = priceOf({
        model,
        input_tokens: size - read - written,
        output_tokens: 700,
        cache_read_input_tokens: read,
        cache_creation_input_tokens: written,
      });
      expect(cost, `${model} at ${size}`).toBeCloseTo(calcPrice(usage, model, { providerId }).total_price, 9);
    }
});

it.each(['claude-opus-5-7', 'claude-opus-5-10', 'claude-opus-50', 'claude-sonnet-6', 'claude-opus', 'constructor'])(
  'does not lend %s the price of a model with a similar name',
  (model) => expect(priceList()({ ...NO_TOKENS, input_tokens: 1, model })).toBeUndefined(),
);
