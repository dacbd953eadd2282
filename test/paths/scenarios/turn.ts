const threeCalls = (calls, more) => ({
  name: `three calls: ${calls}`,
  replies: [`${calls}, tool_use`, 'text, end_turn'],
  explore: { model: ['broken_stream', 'max_tokens'], flushJournal: [], runTool: ['fails'] },
  commands: ['cancel', 'background'],
  ...more,
});

const failing = (name, settings, model, more) => ({
  name,
  settings,
  replies: ['start, text, end_turn'],
  explore: { model, 'after backoff': [], 'after nextTick': [] },
  detours: 2,
  ...more,
});

/** Replies with calls in flight, and requests that fail. */
export const turn = [
  threeCalls('read, grep, write'),
  threeCalls('read, write, grep'),
  threeCalls('post, read, put'),
  threeCalls('read, probe, shell', {
    explore: { model: [], runTool: ['fails'], 'after toolTimeout': ['fires'] },
    commands: ['cancel'],
    detours: 2,
  }),
  threeCalls('read, shell, grep', {
    explore: { validateInput: ['invalid'], runTool: ['fails'] },
    commands: ['cancel'],
  }),
  threeCalls('read, grep, list', {
    settings: { maxConcurrency: 2 },
    explore: { model: ['timeout'], runTool: [] },
    commands: [],
  }),
  threeCalls('grep, post, write', {
    settings: { hasPolicy: true },
    asks: ['grep', 'post'],
    explore: { flushJournal: [], runTool: [] },
    commands: ['approve', 'cancel'],
  }),
  threeCalls('read, write, post', {
    settings: { maxTurns: 1 },
    explore: { 'after lingeringWriteWait': ['fires'], awaitLingeringWrites: [] },
    commands: [],
  }),
  threeCalls('scan, ask, write', {
    explore: { model: ['timeout'], flushJournal: [], runTool: [] },
    commands: ['respond with an error', 'cancel'],
  }),
  threeCalls('read, write, put', { explore: { awaitLingeringWrites: ['one has ended'] }, commands: [] }),
  {
    name: 'reads that a retry repeats',
    settings: { hasPolicy: true },
    replies: ['read, post, grep, broken_stream', 'read, post, grep, tool_use', 'text, end_turn'],
    explore: { model: [], runTool: ['fails'] },
  },
  {
    name: 'a cut call behind a call that is handed over',
    replies: ['read, write, grep, max_tokens', 'text, end_turn'],
    explore: { flushJournal: ['store fails'], runTool: ['progress'], holdSession: ['store fails'] },
    commands: ['background', 'continue'],
    detours: 2,
  },
  {
    name: 'a reply that ends anywhere',
    replies: ['start, thinking, words, text, read, thinking, tool_use', 'text, end_turn'],
    explore: {
      model: ['refusal', 'schema_enforcement_failed', 'unknown stop', 'max_tokens', 'overloaded'],
      runTool: [],
    },
    commands: ['cancel', 'background'],
  },
  {
    name: 'a fallback block',
    replies: ['thinking, text, read, write, fallback, grep, tool_use', 'text, end_turn'],
    explore: { model: ['timeout'], runTool: [] },
    commands: ['cancel'],
  },
  {
    name: 'a reply without streaming',
    replies: ['broken_stream', 'grep, fallback, text, read, tool_use', 'text, end_turn'],
    settings: { maxRetries: 2 },
    explore: { model: ['broken_stream', 'refusal', 'ends early', 'throws'], runTool: [] },
    commands: ['cancel'],
  },
  {
    name: 'a plain request that reports its usage early',
    replies: ['broken_stream', 'text, text, end_turn'],
    explore: { model: ['start'] },
    commands: ['cancel'],
    detours: 2,
  },
  {
    name: 'a cut call behind a call that cancels its siblings',
    replies: ['probe, grep, max_tokens', 'text, end_turn'],
    explore: { runTool: ['fails'] },
  },
  {
    name: 'a turn with one call',
    replies: ['start, read, tool_use', 'start, read, tool_use', 'text, end_turn'],
    settings: { maxTurns: 1, fallbackModels: ['spare'] },
    explore: {
      model: ['broken_stream', 'overloaded', 'refusal', 'max_tokens'],
      flushJournal: ['store fails'],
      runTool: ['fails'],
      'after backoff': [],
      'after nextTick': [],
    },
    commands: ['cancel', 'background'],
    detours: 2,
    simplePaths: true,
  },
  failing(
    'each failure',
    {},
    ['broken_stream', 'timeout', 'short wait', 'long wait', 'forbidden', 'ends early', 'throws'],
    {
      commands: ['cancel'],
    },
  ),
  failing(
    'overload with two fallbacks',
    { maxRetries: 3, fallbackModels: ['spare', 'last'] },
    ['unavailable', 'long wait'],
    {
      replies: ['overloaded'],
      commands: ['cancel'],
    },
  ),
  ...['no capacity', 'rate limit'].map((failure) =>
    failing(`${failure} that lasts`, { maxRetries: 5, fallbackModels: ['spare', 'last'] }, ['timeout'], {
      replies: [failure],
      detours: 1,
    }),
  ),
  ...[[], ['spare']].map((fallbackModels) => ({
    name: `a wait for capacity, with ${fallbackModels.length} fallbacks`,
    settings: { crowded: ['main'], fallbackModels },
    replies: ['read, tool_use', 'text, end_turn'],
    explore: {
      awaitCapacity: ['comes too late'],
      'after capacityWait': ['fires'],
      model: ['crowded out', 'broken_stream', 'timeout'],
      holdSession: ['store fails'],
    },
    commands: ['cancel', 'background'],
    detours: 2,
  })),
  failing('a crowd that lasts', {}, [], { replies: ['crowded out'], detours: 0 }),
  failing('a plain request that is crowded out', {}, [], {
    replies: ['broken_stream', 'crowded out', 'loses the cache, text, end_turn'],
  }),
  {
    name: 'a summary that waits, and loses the cache',
    tokens: 90_000,
    settings: { crowded: ['writer'] },
    summary: 'loses the cache, text, end_turn',
    explore: { awaitCapacity: [], 'after capacityWait': ['fires'], model: ['pause_turn'] },
    commands: ['cancel'],
  },
  failing('overload in the background', { background: true, fallbackModels: ['spare'] }, ['overloaded', 'timeout']),
  failing('no fallback to a plain request', { streamingFallback: false }, [
    'broken_stream',
    'breaks after an MCP call',
  ]),
  failing('MCP calls may be repeated', { retryServerWrites: true }, ['breaks after an MCP call']),
  failing('a budget that a failed attempt spends', { maxCostUsd: 1 }, ['timeout', 'forbidden']),
];
