import { AsyncLocalStorage } from 'node:async_hooks';
import { afterEach, beforeEach, describe, expect, it, onTestFinished, vi } from 'vitest';
import { createActor } from 'xstate';
import { agentTool, createAgent, getPhase, memoryStore, query } from '../../src/index.ts';
import { brokenEventRules, faults, scriptedModel, toolUse } from '../../src/testing/index.ts';
import { serve } from '../support/loopback.ts';
import { CLIENTS, collect, MODEL, never, ofType, tool } from '../support/session.ts';

// The clock is simulated, so every time below is exact and costs nothing.
beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

const FIRST_TOKEN_MS = 200;
const after = (ms, step) => new Promise((resolve) => setTimeout(resolve, ms, step));
const threeRequests = (_, { results }) => after(FIRST_TOKEN_MS, results.length < 2 ? [toolUse('look')] : 'Done');
const oneRequest = () => after(FIRST_TOKEN_MS, 'Done');
const LARGE = 'word '.repeat(16_000);
const times = (count, make) => Array.from({ length: count }, (_, at) => make(at));
const waitsOf = (events) => ofType(events, 'capacity_wait').map(({ cause }) => cause);
const agentOn = ({ client }, options = {}) =>
  createAgent({ model: MODEL, client, tools: [tool('look', 'read')], ...options });

async function run(agent, prompt = 'Go', options = {}) {
  const start = Date.now();
  const actor = 'send' in agent ? agent : createActor(agent).start();
  const events = await collect(query(actor, prompt, options));
  expect(brokenEventRules(events)).toEqual([]);
  return Object.assign(events, { result: events.at(-1), ms: Date.now() - start });
}

async function finish(runs) {
  let isOver = false;
  const all = Promise.all(runs).finally(() => (isOver = true));
  all.catch(() => {});
  // oxlint-disable-next-line no-unmodified-loop-condition
  while (!isOver) await vi.advanceTimersByTimeAsync(50);
  return all;
}

const reasons = (runs) => [...new Set(runs.map(({ result }) => result.reason))];
const longest = (runs) => Math.max(...runs.map(({ ms }) => ms));

describe('under a rate limit', () => {
  const tenASecond = (headers) => ({ rateLimits: { requestsPerMinute: 600, burstSeconds: 1, headers } });
  const LEAST_MS = ((300 - 10) / 10) * 1000;

  it.each(['all', 'retry-after', 'none'])('100 sessions finish near the least time, told %s', async (headers) => {
    const model = scriptedModel(threeRequests, tenASecond(headers));
    const agent = agentOn(model, { maxRetries: 0 });
    const runs = await finish(times(100, () => run(agent)));
    expect([reasons(runs), ofType(runs.flat(), 'retry')]).toEqual([['completed'], []]);
    expect(longest(runs) / LEAST_MS).toBeLessThan(1.15);
    expect(model.rateLimited).toBeLessThan(headers === 'all' ? 100 : 130);
  });

  it('sessions keep up with a gateway that counts in whole seconds, and tells nothing', async () => {
    const counts = new Map();
    const model = scriptedModel((request, context) => {
      const second = Math.floor(performance.now() / 1000);
      counts.set(second, (counts.get(second) ?? 0) + 1);
      return counts.get(second) > 10 ? after(10, faults.rateLimited()) : threeRequests(request, context);
    });
    const agent = agentOn(model);
    const runs = await finish(times(100, () => run(agent)));
    expect(reasons(runs)).toEqual(['completed']);
    expect(longest(runs) / LEAST_MS).toBeLessThan(1.15);
  });

  it.each(['all', 'none'])('four processes on one key settle, told %s', async (headers) => {
    const model = scriptedModel(threeRequests, tenASecond(headers));
    const agents = times(4, () => agentOn({ client: model.client.withOptions({}) }));
    const runs = await finish(times(100, (at) => run(agents[at % 4])));
    expect(reasons(runs)).toEqual(['completed']);
    expect(longest(runs) / LEAST_MS).toBeLessThan(1.25);
    expect(model.rateLimited).toBeLessThan(200);
  });

  it.each([
    ['input', { inputTokensPerMinute: 60_000 }],
    ['output', { outputTokensPerMinute: 60_000 }],
  ])('the headers keep sessions within a limit on %s tokens', async (_, limit) => {
    const words = 'word '.repeat(800);
    const model = scriptedModel(() => after(FIRST_TOKEN_MS, [{ type: 'text', text: words }]), { rateLimits: limit });
    const agent = agentOn(model);
    await finish([run(agent, words)]);
    const runs = await finish(times(80, () => run(agent, words)));
    expect([reasons(runs), model.rateLimited]).toEqual([['completed'], 0]);
    expect(longest(runs)).toBeLessThan(25_000);
  });

  it.each(Object.keys(CLIENTS))('nothing waits until the limit is near, with %s', async (kind) => {
    const model = scriptedModel(oneRequest, { rateLimits: { requestsPerMinute: 21 } });
    const agent = agentOn({
      client: CLIENTS[kind]({ apiKey: 'dummy', baseURL: 'http://127.0.0.1', fetch: model.fetch }),
    });
    await finish([run(agent)]);
    const runs = await finish(times(21, () => run(agent)));
    expect([runs.map(waitsOf), model.rateLimited]).toEqual([[...times(20, () => []), ['rate_limit']], 0]);
  });

  /** A client whose responses all report this of the bucket of input tokens. */
  function reporting(limit, remaining, script = oneRequest) {
    const model = scriptedModel(script);
    async function fetch(url, init) {
      const response = await model.fetch(url, init);
      response.headers.set('anthropic-ratelimit-input-tokens-limit', limit);
      response.headers.set('anthropic-ratelimit-input-tokens-remaining', remaining);
      return response;
    }
    return { client: model.client.withOptions({ fetch }) };
  }

  it.each([
    ['600', '-1'],
    ['600', '-1000000'],
    ['-1', '-1'],
    ['0.001', '0'],
    ['Infinity', '0'],
    ['many', 'some'],
  ])('nothing waits for a limit of %s of which %s remain', async (limit, remaining) => {
    const agent = agentOn(reporting(limit, remaining));
    await finish([run(agent)]);
    expect(waitsOf((await finish(times(3, () => run(agent)))).flat())).toEqual([]);
  });

  it('a request far above the limit that brings no headers holds the next for a minute at most', async () => {
    const agent = agentOn(reporting('1000', '1000', (_, { index }) => (index === 1 ? never() : 'Done')));
    await finish([run(agent)]);
    await finish([run(agent, LARGE, { signal: abortsAfter(100) })]);
    const runs = await finish([run(agent)]);
    expect([reasons(runs), longest(runs) <= 60_000]).toEqual([['completed'], true]);
  });

  it('a request that never reached the API takes nothing from the limit', async () => {
    const script = (_, { index }) => (index === 1 || index === 2 ? faults.unreachable() : 'Done');
    const agent = agentOn(reporting('30000', '30000', script));
    await finish([run(agent)]);
    const [events] = await finish([run(agent, LARGE)]);
    expect([events.result.reason, waitsOf(events)]).toEqual(['completed', []]);
  });

  it('the cached history of a session that a new actor takes up does not count', async () => {
    const agent = agentOn(reporting('30000', '30000'), { store: memoryStore() });
    const ask = (at, prompt) => run(createActor(agent, { input: { sessionId: `s${at}` } }).start(), prompt);
    await finish(times(4, (at) => ask(at, LARGE)));
    expect(waitsOf((await finish(times(4, (at) => ask(at, 'More')))).flat())).toEqual([]);
  });

  it('a history that the cache lacks counts whole once it has been refused', async () => {
    const model = scriptedModel(oneRequest, { rateLimits: { inputTokensPerMinute: 100_000 } });
    const agent = agentOn(model);
    const messages = [
      { role: 'user', content: LARGE },
      { role: 'assistant', content: 'Read' },
    ];
    const runs = await finish(times(12, () => run(createActor(agent, { input: { messages } }).start())));
    expect(reasons(runs)).toEqual(['completed']);
    expect(model.rateLimited).toBeLessThan(12);
  });

  it("one session's limit on new schemas holds no other", async () => {
    const details = { error_code: 'schema_compilation_rate_limit_exceeded' };
    const refusal = faults.status(429, 'rate_limit_error', 'Too many', { headers: { 'retry-after': '30' }, details });
    const agent = agentOn(scriptedModel([refusal, 'Done', 'Done']));
    const [first, late] = await finish([run(agent), after(1_000).then(() => run(agent))]);
    expect([ofType(first, 'retry')[0].error.code, waitsOf(late)]).toEqual([details.error_code, []]);
  });

  it('forgets a pace once the limit has lifted', async () => {
    const model = scriptedModel((_, { index }) => (index < 5 ? after(10, faults.rateLimited()) : oneRequest()));
    const agent = agentOn(model);
    await finish([...times(5, () => run(agent)), after(30_000)]);
    expect(waitsOf((await finish(times(50, () => run(agent)))).flat())).toEqual([]);
  });

  it("honours another session's retry-after", async () => {
    const model = scriptedModel([faults.rateLimited({ retryAfterMs: 20_000 }), 'Done', 'Done']);
    const agent = agentOn(model);
    const [, late] = await finish([run(agent), after(1_000).then(() => run(agent))]);
    expect([waitsOf(late), Math.round(late.ms / 1000)]).toEqual([['rate_limit'], 19]);
  });

  it('ends runs that are refused for good', async () => {
    const agent = agentOn(scriptedModel(() => after(10, faults.rateLimited())));
    const runs = await finish(times(3, () => run(agent)));
    expect(runs.map(({ result }) => result.error.status)).toEqual([429, 429, 429]);
  });

  /** One request a minute, which has just been made. */
  async function exhausted(script = oneRequest) {
    const model = scriptedModel(script, { rateLimits: { requestsPerMinute: 1 } });
    await finish([run(agentOn(model), 'First')]);
    return model;
  }

  it('serves started runs, then new ones, then the background', async () => {
    const model = await exhausted((request, { results }) =>
      results.length === 0 && JSON.stringify(request).includes('Long') ? [toolUse('look')] : 'Done',
    );
    await finish([
      run(agentOn(model, { priority: 'background' }), 'Background'),
      run(agentOn(model), 'Long'),
      run(agentOn(model), 'New'),
    ]);
    const prompts = model.requests.map(({ messages }) => messages[0].content[0].text);
    expect(prompts).toEqual(['First', 'Long', 'Long', 'New', 'Background']);
  });

  it('waits in a named state, which an abort leaves at once and with no timer', async () => {
    const model = await exhausted();
    const actor = createActor(agentOn(model)).start();
    const running = run(actor);
    await vi.advanceTimersByTimeAsync(1_000);
    expect(getPhase(actor.getSnapshot())).toBe('waitingForCapacity');
    actor.send({ type: 'abort' });
    const { result } = await running;
    expect([result.reason, model.requests.length, vi.getTimerCount()]).toEqual(['aborted_streaming', 1, 0]);
  });

  it('passes over a waiter whose timers the platform has ended', async () => {
    const model = await exhausted();
    const timers = vi.spyOn(globalThis, 'setTimeout');
    createActor(agentOn(model)).start().send({ type: 'prompt', content: 'Cut off' });
    await vi.advanceTimersByTimeAsync(1_000);
    for (const { value: timer } of timers.mock.results) clearTimeout(timer);
    timers.mockRestore();
    const runs = await finish([run(agentOn(model))]);
    expect([reasons(runs), longest(runs) < 61_000]).toEqual([['completed'], true]);
  });

  it('keeps its waiters through a time in which the process stood still', async () => {
    const model = await exhausted();
    const runs = times(3, () => run(agentOn(model)));
    await vi.advanceTimersByTimeAsync(1_000);
    const now = performance.now.bind(performance);
    const clock = vi.spyOn(performance, 'now').mockImplementation(() => now() + 20_000);
    expect(reasons(await finish(runs).finally(() => clock.mockRestore()))).toEqual(['completed']);
  });

  it('gives up after maxCapacityWaitMs, or turns to a fallback', async () => {
    const model = await exhausted();
    const [failed, spare] = await finish(
      [undefined, 'claude-spare'].map((fallbackModel) =>
        run(agentOn(model, { maxCapacityWaitMs: 9_000, fallbackModel })),
      ),
    );
    expect([failed.ms, failed.result.error]).toMatchObject([9_000, { kind: 'unavailable', code: 'no_capacity' }]);
    expect([spare.result.reason, model.requests.at(-1).model]).toEqual(['completed', 'claude-spare']);
  });
});

describe('sessions that begin together', () => {
  const cached = (script = oneRequest) => scriptedModel(script, { simulateCache: true });
  const writers = (runs) => runs.filter(({ result }) => result.usage.cache_creation_input_tokens > 20_000).length;

  it('write a large prefix once, and wait only while it is cold', async () => {
    const agent = agentOn(cached(), { system: LARGE });
    const burst = () => finish(times(20, (at) => run(agent, `Task ${at}`)));
    const cold = await burst();
    expect([writers(cold), cold.map(waitsOf)]).toEqual([1, [[], ...times(19, () => ['cache_write'])]]);
    expect(longest(cold)).toBeLessThan(3 * FIRST_TOKEN_MS);
    const warm = await burst();
    expect([writers(warm), waitsOf(warm.flat())]).toEqual([0, []]);
    await vi.advanceTimersByTimeAsync(300_000);
    expect(writers(await burst())).toBe(1);
  });

  it("send each request in its own session's async context", async () => {
    const tenant = new AsyncLocalStorage();
    const seen = [];
    const model = cached(({ messages }) => (seen.push([tenant.getStore(), messages[0].content[0].text]), oneRequest()));
    const agent = agentOn(model, { system: LARGE });
    await finish(['a', 'b', 'c'].map((name) => tenant.run(name, () => run(agent, name))));
    expect(seen.map((pair) => pair.join(''))).toEqual(['aa', 'bb', 'cc']);
  });

  it('write a document that the host has marked once, and wait for no other document', async () => {
    const agent = agentOn(cached());
    const prompt = (at) => [
      { type: 'text', text: `${at % 2} ${LARGE}`, cache_control: { type: 'ephemeral' } },
      { type: 'text', text: `Question ${at}` },
    ];
    const runs = await finish(times(6, (at) => run(agent, prompt(at))));
    expect([writers(runs), runs.map((events) => waitsOf(events).length)]).toEqual([2, [0, 0, 1, 1, 1, 1]]);
  });

  it('write it once as sub-agents too', async () => {
    const model = cached(({ system }, { results }) =>
      system || results.length > 0 ? oneRequest() : times(10, (at) => toolUse('helper', { prompt: `Task ${at}` })),
    );
    const helper = agentTool({
      agent: createAgent({ model: MODEL, system: LARGE }),
      name: 'helper',
      description: 'Helps',
      concurrent: true,
    });
    const [{ result }] = await finish([run(agentOn(model, { tools: [helper] }))]);
    expect([model.requests.length, Math.round(result.usage.cache_creation_input_tokens / 20_000)]).toEqual([12, 1]);
  });

  it.each([
    ['is small', () => ({ system: 'Help.' })],
    ['differs', (at) => ({ system: `${LARGE}${at}${LARGE}` })],
    ['is not cached', () => ({ system: LARGE, cache: false })],
  ])('do not wait for a prefix that %s', async (_, options) => {
    const model = cached();
    expect(waitsOf((await finish(times(3, (at) => run(agentOn(model, options(at)))))).flat())).toEqual([]);
  });

  it('wait five seconds at most for a writer that hangs', async () => {
    const agent = agentOn(
      cached((_, { index }) => (index === 0 ? never() : 'Done')),
      { system: LARGE },
    );
    const [, ...others] = await finish([run(agent, 'Go', { signal: abortsAfter(9_000) }), run(agent), run(agent)]);
    expect(others.map(({ ms }) => Math.round(ms / 100))).toEqual([50, 50]);
  });

  it('choose another writer when the first is aborted', async () => {
    const agent = agentOn(cached(), { system: LARGE });
    const [, ...others] = await finish([run(agent, 'Go', { signal: abortsAfter(100) }), ...times(5, () => run(agent))]);
    expect([writers(others), longest(others) < 1_000]).toEqual([1, true]);
  });
});

it('lets agents with no client of their own share one line', async () => {
  vi.useRealTimers();
  const server = await serve(scriptedModel(() => 'Done', { rateLimits: { requestsPerMinute: 1 } }));
  onTestFinished(() => (vi.unstubAllEnvs(), server.close()));
  vi.stubEnv('ANTHROPIC_BASE_URL', server.baseURL).stubEnv('ANTHROPIC_API_KEY', 'dummy');
  const ask = () => run(createAgent({ model: MODEL, maxCapacityWaitMs: 0 }));
  const [first, second] = [await ask(), await ask()];
  expect([first.result.reason, second.map(({ type }) => type)]).toEqual([
    'completed',
    ['user', 'capacity_wait', 'result'],
  ]);
});

function abortsAfter(ms) {
  const controller = new AbortController();
  setTimeout(() => controller.abort(), ms);
  return controller.signal;
}
