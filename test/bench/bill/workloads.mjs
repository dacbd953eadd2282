// What a contestant is asked to do, what the model answers, and how the requests are scored.
import { reply, thinking, toolUse } from '../../../dist/src/testing/index.js';

export const MODEL = 'claude-opus-5-6';
export const MAX_RETRIES = 10;
const FIRST_TOKEN_MS = 300;
/** For a large prompt that is not cached yet. */
const COLD_FIRST_TOKEN_MS = 2_000;
/** What a token costs, as a share of the price of input. */
const [WRITE, READ] = [1.25, 0.1];

export const sleep = (ms, value) => new Promise((resolve) => setTimeout(resolve, ms, value));
const words = (tokens) => 'word '.repeat(tokens * 0.8);
const times = (count, make) => Array.from({ length: count }, (_, at) => make(at));
const sum = (list, count) => list.reduce((total, item) => total + count(item), 0);
const number = (value) => value.toLocaleString('en');

const tool = (name, resultTokens = 1_000) => ({
  name,
  description: words(100),
  schema: { type: 'object', properties: { n: { type: 'number' } } },
  run: () => words(resultTokens),
});

const repliesIn = ({ messages }) => messages.filter(({ role }) => role === 'assistant').length;

/** Each prompt is answered after `rounds` calls. */
const calling = (rounds) => (request) =>
  repliesIn(request) % (rounds + 1) < rounds
    ? [thinking('Next.'), toolUse('read', { n: repliesIn(request) })]
    : 'Done.';

const slow =
  (script, ms = FIRST_TOKEN_MS) =>
  (request) =>
    sleep(ms, script(request));

const sizeOf = (usage) => usage.input_tokens + usage.cache_creation_input_tokens + usage.cache_read_input_tokens;
const costOf = (usage) =>
  usage.input_tokens + usage.cache_creation_input_tokens * WRITE + usage.cache_read_input_tokens * READ;

/** `distinct` tokens are written once, and all others are read. */
const bill = (usages, distinct = sizeOf(usages.at(-1))) => ({
  cost: sum(usages, costOf),
  floor: distinct * WRITE + (sum(usages, sizeOf) - distinct) * READ,
});

const together = (count, start) => Promise.allSettled(times(count, (at) => start().ask(`Task ${at}`)));

const serverCall = (id, name, type, content) => [
  { type: 'server_tool_use', id, name, input: { query: 'word' } },
  { type, tool_use_id: id, content },
];

export const costs = {
  run: {
    title: (rounds) => `One run of ${rounds} rounds`,
    sizes: [10, 40],
    target: 1,
    job: () => ({ system: words(2_000), tools: [tool('read')] }),
    script: calling,
    play: (start) => start().ask('Go'),
    score: (usages) => bill(usages),
  },
  changes: {
    title: (prompts) => `${prompts} prompts, each with other tools and instructions`,
    sizes: [4, 16],
    target: 1.05,
    job: () => ({ system: words(2_000), tools: [tool('read'), ...times(8, (at) => tool(`tool_${at}`))] }),
    script: () => calling(3),
    async play(start, prompts) {
      const session = start();
      for (let at = 0; at < prompts; at++) {
        const tools = ['read', ...times(4, (n) => `tool_${(at + n) % 8}`)];
        await session.ask(`Task ${at}`, { tools, instructions: `This is step ${at}.` });
      }
    },
    score: (usages) => bill(usages),
  },
  burst: {
    title: (sessions) => `${sessions} sessions begin together on a 20,000-token prefix`,
    sizes: [20, 100],
    target: 1.1,
    job: () => ({ system: words(20_000), tools: [tool('read', 200)] }),
    script: () => slow(calling(2), COLD_FIRST_TOKEN_MS),
    play: (start, sessions) => together(sessions, start),
    score(usages, sessions) {
      const sizes = usages.map(sizeOf).toSorted((a, b) => a - b);
      return bill(usages, sum(sizes.slice(-sessions), Number) - (sessions - 1) * sizes[0]);
    },
  },
  summary: {
    title: (tokens) => `The summary of a ${number(tokens)}-token history`,
    sizes: [70_000, 700_000],
    target: 1.1,
    // The others leave this to the API's own compaction, which the model does not simulate.
    only: ['agent', 'agent:stock'],
    job: () => ({ system: words(2_000), tools: [tool('read')] }),
    script: () => () => 'Done.',
    async play(start, tokens) {
      const session = start();
      for (let at = 0; at < 10; at++) await session.ask(`${at} ${words(tokens / 10)}`);
      await session.compact();
    },
    score: (usages) => bill(usages.slice(-1), 0),
  },
  pauses: {
    title: (pauses) => `A reply that goes on after \`pause_turn\` ${pauses} times`,
    sizes: [4, 16],
    target: 1.05,
    job: () => ({ system: words(2_000), tools: [], webSearch: true }),
    script(pauses) {
      const page = { type: 'web_search_result', url: 'https://example.com', title: 'Page', page_age: null };
      const found = [{ ...page, encrypted_content: words(5_000) }];
      return (_, { index }) =>
        index < pauses
          ? reply(serverCall(`srvtoolu_${index}`, 'web_search', 'web_search_tool_result', found), {
              stopReason: 'pause_turn',
            })
          : 'Done.';
    },
    play: (start) => start().ask('Go'),
    score(usages, pauses) {
      if (usages.length !== pauses + 1) throw new Error('The paused reply was not continued.');
      return bill(usages);
    },
  },
};

/** It runs twice, with and without `defer`. */
export const manyTools = {
  title: (tools) => `${tools} MCP tools, of which ten rounds use five`,
  sizes: [300, 1_000],
  target: 0.2,
  job: (tools, defer) => ({
    system: words(1_000),
    tools: times(tools, (at) => tool(`tool_${at}`, 500)),
    mcp: true,
    defer,
  }),
  script: (_, defer) => (request) => {
    const round = repliesIn(request);
    const tool_references = times(5, (at) => ({ type: 'tool_reference', tool_name: `tool_${at}` }));
    const found = { type: 'tool_search_tool_search_result', tool_references };
    const search = serverCall('srvtoolu_1', 'tool_search_tool_bm25', 'tool_search_tool_result', found);
    return round < 10 ? [...(defer && round === 0 ? search : []), toolUse(`tool_${round % 5}`, { n: round })] : 'Done.';
  },
  play: (start) => start().ask('Go'),
  score: (usages) => ({ tokens: sum(usages, sizeOf) }),
};

const limited = (what, rateLimits, resultTokens, leastSeconds) => ({
  title: (sessions) => `${sessions} sessions, ${what}`,
  sizes: [60, 300],
  target: { time: 1.15, refusedASession: 1.5 },
  rateLimits,
  job: () => ({ system: words(500), tools: [tool('read', resultTokens)] }),
  script: () => slow(calling(2)),
  play: (start, sessions) => together(sessions, start),
  score: (usages, _, finished) => ({
    finished,
    leastSeconds: leastSeconds(usages) + FIRST_TOKEN_MS / 1000,
  }),
});

const TEN_A_SECOND = { requestsPerMinute: 600, burstSeconds: 1 };
const afterFirstTen = (usages) => usages.length / 10 - 1;
const TOKENS_A_SECOND = 10_000;

export const limits = {
  requests: limited('10 requests a second', TEN_A_SECOND, 100, afterFirstTen),
  silent: limited('the same with no headers', { ...TEN_A_SECOND, headers: 'none' }, 100, afterFirstTen),
  tokens: limited(
    `${number(TOKENS_A_SECOND)} input tokens a second`,
    { inputTokensPerMinute: TOKENS_A_SECOND * 60, burstSeconds: 1 },
    1_000,
    (usages) => sum(usages, (usage) => sizeOf(usage) - usage.cache_read_input_tokens) / TOKENS_A_SECOND - 1,
  ),
};

export const workloads = { ...costs, manyTools, ...limits };
