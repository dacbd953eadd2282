import { describe, expect, it } from 'vitest';
import { reply, faults, text, thinking, toolUse } from '../../src/testing/index.ts';
import { ofType, open, tool } from '../support/session.ts';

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

const causes = (events) => ofType(events, 'cache_lost').map(({ cause }) => cause);
const promptSize = (usage) => usage.input_tokens + usage.cache_creation_input_tokens + usage.cache_read_input_tokens;

describe.each(['createClient', 'stock'])('with %s, the cache', (transport) => {
  const setup = { simulateCache: true, transport };

  it('serves each paused reply to the requests that go on with it', async () => {
    const paused = (id) => [
      { type: 'server_tool_use', id, name: 'web_search', input: {} },
      { type: 'web_search_tool_result', tool_use_id: id, content: [{ title: 'word '.repeat(2000) }] },
    ];
    const script = (_, { index }) =>
      index < 5 ? reply(paused(`srvtoolu_${index}`), { stopReason: 'pause_turn' }) : 'Done';
    const events = await (await open(script, {}, setup)).ask('Go');
    const usages = ofType(events, 'reply').map(({ usage }) => usage);
    expect(usages.slice(1).map((usage) => usage.cache_read_input_tokens)).toEqual(usages.slice(0, -1).map(promptSize));
    expect([events.result.usage.input_tokens, causes(events)]).toEqual([0, []]);
  });

  it('serves the history to its summary, even after lighter steps have cut it', async () => {
    let summary;
    const script = (request, { isSummary }) => {
      if (isSummary) summary = request;
      return summary ? 'Done' : [thinking('Hm'), 'word '.repeat(1000), toolUse('read', { n: request.messages.length })];
    };
    const options = {
      tools: [tool('read', 'read', () => 'line\n'.repeat(300))],
      compaction: { summaryModel: 'claude-main', collapse: false },
      contextWindow: 40_000,
    };
    const { ask, model } = await open(script, options, setup);
    const events = await ask('Go');
    const before = model.requests[model.requests.indexOf(summary) - 1];
    expect(unmarked(summary).startsWith(unmarked(before).slice(0, -2))).toBe(true);
    const replies = ofType(events, 'reply').map(({ usage }) => usage);
    const ofSummary = (key) => events.result.usage[key] - replies.reduce((sum, usage) => sum + usage[key], 0);
    expect([ofSummary('cache_read_input_tokens'), ofSummary('cache_creation_input_tokens')]).toEqual([
      promptSize(replies.at(-2)),
      0,
    ]);
    const steps = ofType(events, 'compaction').map(({ step }) => step);
    expect([steps.slice(-2), causes(events).at(-1)]).toEqual([['microcompact', 'autocompact'], 'compaction']);
  });
});

it.each([
  ['reads the cache', '5m', undefined],
  ['ends with its question', false, { type: 'none' }],
])('a summary just after new instructions %s', async (_, cache, toolChoice) => {
  let summary;
  const script = (request, { isSummary }) => (isSummary && (summary = request), 'Fine');
  const options = { model: 'claude-opus-5-6', tools: [tool('read', 'read')], cache };
  const { ask, actor, model } = await open(script, options, { simulateCache: true });
  await ask('word '.repeat(3000));
  actor.send({ type: 'configure', instructions: 'Answer in one word.' });
  await ask('word '.repeat(3000));
  const ended = new Promise((resolve) => actor.on('result', resolve));
  actor.send({ type: 'compact' });
  const { reason, usage } = await ended;
  expect([reason, summary?.tool_choice, usage.cacheHitRate > 0.9]).toEqual(['completed', toolChoice, Boolean(cache)]);
  expect(summary.messages.at(-1).role).toBe('user');
  await ask('More');
  expect(JSON.stringify(model.requests.at(-1).messages)).toContain('Answer in one word.');
});

describe('a summary that cannot read the cache', () => {
  const talk = async (script, options) => {
    const session = await open(script, { contextWindow: 10_000, ...options }, { simulateCache: true });
    const events = [];
    for (let n = 0; n < 5; n++) events.push(...(await session.ask(`${n} `.repeat(4000))));
    return { ...session, events };
  };

  it('is asked for again with calls forbidden, and writes nothing, once the model has made a call', async () => {
    const read = tool('read', 'read');
    const asked = [];
    const script = (request, { isSummary }) => {
      if (isSummary) asked.push([request.tool_choice, markers(request.messages).length]);
      return isSummary && !request.tool_choice ? ['Let me look.', toolUse('read')] : 'Fine';
    };
    const { events, history } = await talk(script, { tools: [read], maxRetries: 0 });
    expect(asked.slice(0, 2)).toEqual([
      [undefined, 1],
      [{ type: 'none' }, 0],
    ]);
    expect([read.runs, causes(events)[0], history().includes('Let me look')]).toEqual([[], 'params', false]);
  });

  const mcp = [{ type: 'mcp_toolset', mcp_server_name: 'files' }];
  const code = [{ type: 'code_execution_20250825', name: 'code_execution' }];

  it.each([
    ['an MCP server', mcp, { mcp_servers: [{ type: 'url', name: 'files', url: 'https://example.com' }] }],
    ["code in the host's container", code, { container: 'container_1' }],
    ["code in the host's container with skills", code, { container: { id: 'container_1', skills: [] } }],
  ])('forbids calls at once where %s could act on one', async (_, tools, params) => {
    const choices = [];
    const script = ({ tool_choice }, { isSummary }) => (isSummary && choices.push(tool_choice), 'Fine');
    await talk(script, { tools, params });
    expect(choices[0]).toEqual({ type: 'none' });
  });
});

describe('cache_lost', () => {
  const tools = [tool('look', 'read'), tool('pay', 'write')];

  it.each([
    [['model'], { model: 'claude-other' }],
    [['tools'], { tools: ['look'] }],
    [['system'], { system: 'Be brief.' }],
    [['params'], { params: { thinking: { type: 'adaptive' } } }],
    [[], { params: { metadata: { user_id: 'u' } } }],
    [[], { system: 'Help.' }],
  ])('says %j, once, after configure %j', async (expected, change) => {
    const { ask, actor } = await open(() => 'Fine', { tools, system: 'Help.' }, { simulateCache: true });
    const first = await ask('Go');
    actor.send({ type: 'configure', ...change });
    const [second, third] = [await ask('Again'), await ask('More')];
    expect([first, second, third].map(causes)).toEqual([[], expected, []]);
    const wasRead = second.result.usage.cache_read_input_tokens === promptSize(first.result.usage);
    expect(wasRead).toBe(expected.length === 0);
  });

  it('names a fallback, unless the first model had written nothing', async () => {
    const overloads = [1, 2, 3].map(() => faults.overloaded());
    const { ask } = await open([...overloads, 'One', 'Two', ...overloads, 'Three'], { fallbackModel: 'claude-spare' });
    expect([await ask('Go'), await ask('Back'), await ask('Again')].map(causes)).toEqual([[], ['model'], ['model']]);
  });

  it('names a repair of what had been sent', async () => {
    const stale = faults.status(400, 'invalid_request_error', 'This block is bound to a different conversation');
    const { ask } = await open([[thinking('Hm'), 'One'], 'Two', stale, 'Three']);
    await ask('Go');
    await ask('Again');
    expect(causes(await ask('More'))).toEqual(['repair']);
  });

  it('is silent about a result that is cut before it is sent', async () => {
    const big = tool('look', 'read', () => 'line\n'.repeat(100_000));
    const events = await (await open([[toolUse('look')], 'Done'], { tools: [big] })).ask('Go');
    expect([ofType(events, 'compaction').length, causes(events)]).toEqual([1, []]);
  });
});

it("gives a result's cache hit rate", async () => {
  const usage = { input_tokens: 10, cache_creation_input_tokens: 15, cache_read_input_tokens: 75 };
  const { ask } = await open([reply('Fine', { usage }), faults.status(401, 'authentication_error', 'No')]);
  expect([await ask('Go'), await ask('Again')].map(({ result }) => result.usage.cacheHitRate)).toEqual([0.75, 0]);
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
