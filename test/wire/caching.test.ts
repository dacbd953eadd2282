import { describe, expect, it } from 'vitest';
import { reply, faults, text, thinking, toolUse } from '../../src/testing/index.ts';
import { open, tool } from '../support/session.ts';

const markers = (request) => JSON.stringify(request).match(/"cache_control":\{[^}]*\}/g) ?? [];
const unmarked = ({ tools, system, messages }) =>
  JSON.stringify([tools, system, messages], (key, value) => (key === 'cache_control' ? undefined : value));
const marked = (words, ttl) => ({ ...text(words), cache_control: { type: 'ephemeral', ...(ttl && { ttl }) } });

describe('prompt caching', () => {
  it.each([1, 15])(
    'extends each request byte for byte, and is served 90%% from the cache, at %i calls a round',
    async (calls) => {
      const round = (n) => [thinking(`Round ${n}`), ...Array.from({ length: calls }, () => toolUse('read', { n }))];
      const options = { system: 'Be brief.', tools: [tool('read', 'read', () => 'line\n'.repeat(400 / calls))] };
      const { ask, model } = await open((_, { index }) => (index < 50 ? round(index) : 'Done'), options, {
        simulateCache: true,
      });
      const { usage } = (await ask('Go')).result;
      const bodies = model.requests.map(unmarked);
      expect(bodies.slice(1).filter((body, at) => !body.startsWith(bodies[at].slice(0, -2)))).toEqual([]);
      const all = usage.input_tokens + usage.cache_creation_input_tokens + usage.cache_read_input_tokens;
      expect([bodies.length, usage.cache_read_input_tokens / all > 0.9]).toEqual([51, true]);
    },
  );

  it("shares the limit of four with the host's markers, and keeps their lifetimes in order", async () => {
    const options = { system: [marked('A'), marked('B')], params: { cache_control: { type: 'ephemeral' } } };
    const { ask, model } = await open(() => 'Fine', options);
    for (const prompt of [marked('1'), marked('2', '1h'), marked('3')]) await ask([prompt]);
    expect(model.requests.map((request) => markers(request).length)).toEqual([4, 4, 4]);
  });

  it('can be turned off, or kept for an hour', async () => {
    const [off, long] = [await open(['Fine'], { cache: false }), await open(['Fine'], { cache: '1h' })];
    await Promise.all([off.ask('Go'), long.ask('Go')]);
    expect([off, long].map(({ model }) => markers(model.requests[0]))).toEqual([
      [],
      ['"cache_control":{"type":"ephemeral","ttl":"1h"}'],
    ]);
  });
});

describe('maxCostUsd', () => {
  const usage = {
    input_tokens: 100_000,
    output_tokens: 10_000,
    cache_read_input_tokens: 50_000,
    cache_creation_input_tokens: 20_000,
  };
  const prices = { 'claude-main': { input: 3, output: 15 } };

  it.each([
    ['the built-in prices', { model: 'claude-sonnet-4-6' }],
    ["the host's prices", { prices }],
  ])('stops before the request after the cap, by %s', async (_, options) => {
    const { ask, model } = await open(() => reply([toolUse('read')], { usage }), {
      ...options,
      maxCostUsd: 1,
      contextWindow: 1e6,
      tools: [tool('read', 'read')],
    });
    const { result } = await ask('Go');
    expect([result.reason, model.requests.length]).toEqual(['max_budget', 2]);
    expect(result.usage.costUsd).toBeCloseTo(2 * (0.3 + 0.15 + 0.015 + 0.075));
  });

  it('counts failed attempts, and starts no retry past the cap', async () => {
    const { ask, model } = await open(() => faults.errorEvent('Half', { usage }), { prices, maxCostUsd: 0.5 });
    expect([(await ask('Go')).result.reason, model.requests.length]).toEqual(['max_budget', 2]);
  });

  it('refuses to start when a model that it may ask has no price', async () => {
    const { ask, model } = await open([], { prices, maxCostUsd: 1, fallbackModel: 'mystery' });
    expect((await ask('Go')).result.error).toEqual({
      kind: 'configuration',
      message: expect.stringContaining('"mystery" has no known price'),
    });
    expect(model.requests).toEqual([]);
  });

  it('stops when a gateway reports no usage', async () => {
    const script = () => reply([toolUse('read')], { usage: { input_tokens: 0, output_tokens: 0 } });
    const { ask, model } = await open(script, { prices, maxCostUsd: 1, tools: [tool('read', 'read')] });
    expect([(await ask('Go')).result.error.message, model.requests.length]).toEqual([
      expect.stringContaining('no usage'),
      1,
    ]);
  });

  it('stops when the API brings in a model that has no price', async () => {
    const iterations = [
      { type: 'message', model: null, ...usage },
      { type: 'advisor_message', model: 'mystery', ...usage },
    ];
    const { ask } = await open([reply([toolUse('read')], { usage: { iterations } })], {
      prices,
      maxCostUsd: 9,
      tools: [tool('read', 'read')],
    });
    const { result } = await ask('Go');
    expect([result.error.kind, Object.keys(result.usage.byModel)]).toEqual([
      'configuration',
      ['claude-main', 'mystery'],
    ]);
  });
});
