import { background } from './background.ts';
import { ANSWERS, EVERY_COMMAND, FOLLOWS, STOPS } from './commands.ts';
import { hooks } from './hooks.ts';
import { repairs } from './repairs.ts';
import { restores } from './restores.ts';

const CONFIGURES = ['configure', 'configure tools', 'configure an unknown tool'];

const eachStepOfARun = { startRun: [], prepareRequest: [], model: [], finishRun: [], closeSession: [] };

const pendingWrite = {
  calls: [
    { name: 'write', asked: true },
    { name: 'read', settled: true },
  ],
};

const pendingRequest = { calls: [{ name: 'ask', requested: true }] };

/** Every command in a resting state, once with open calls, once with a waiting prompt and once with work that is owed. */
const resting = (state, opening) =>
  Object.entries({
    'open calls': { ...pendingWrite, waiting: true },
    'a waiting prompt': { stopReason: 'end_turn', waiting: true },
    'no reply': {},
  }).map(([what, stored]) => ({
    name: `${state} with ${what}`,
    stored,
    opening,
    explore: {},
    commands: EVERY_COMMAND,
  }));

const recovery = (name, replies, explore, more) => ({ name, replies, explore, commands: ['cancel'], ...more });

const everyCompactionStep = ['fits', 'helps', 'gains nothing', 'reports an error', 'throws'];

/** Each scenario opens one side of the agent, so that none of them is large. */
export const agent = [
  {
    name: 'commands before the journal is read',
    stored: { stopReason: 'end_turn', repairs: ['seed'] },
    opening: [],
    explore: { loadSession: ['store fails'] },
    commands: [...STOPS, ...ANSWERS, 'prompt', 'follow', 'withdraw', 'continue', 'compact', 'configure', 'note'],
    detours: 2,
  },
  {
    name: 'early commands keep their order',
    stored: { stopReason: 'end_turn' },
    opening: [],
    replies: ['text, end_turn'],
    explore: { loadSession: [] },
    commands: ['prompt', 'interrupt', 'cancel', 'compact'],
    detours: 3,
  },
  {
    name: 'early commands keep their order, with open calls',
    stored: { ...pendingWrite, waiting: true },
    opening: [],
    replies: ['text, end_turn'],
    explore: { loadSession: [] },
    commands: ['prompt', 'cancel', 'follow', 'withdraw', 'approve the write'],
    detours: 2,
  },
  {
    name: 'an unreadable journal',
    stored: pendingWrite,
    opening: ['loadSession: store fails'],
    replies: ['text, end_turn'],
    explore: { loadSession: ['store fails'] },
    commands: [...ANSWERS, 'continue'],
    detours: 2,
  },
  {
    name: 'an unreadable journal, with a request for an output',
    stored: pendingRequest,
    opening: [],
    explore: { loadSession: ['store fails'] },
    commands: ['respond to the stored call', 'note'],
    detours: 2,
  },
  ...Object.entries({ idle: [], aborted: ['continue', 'background'], failed: ['continue', 'startRun: throws'] }).map(
    ([state, opening]) => ({
      name: `${state}, with an output that is checked`,
      stored: pendingRequest,
      opening,
      explore: { checkAnswer: ['refuses'], closeSession: [] },
      commands: ['respond', 'respond with an error', 'edit', 'close'],
      detours: 2,
    }),
  ),
  ...Object.entries({ idle: [], aborted: ['continue', 'background'], failed: ['continue', 'startRun: throws'] }).map(
    ([state, opening]) => ({
      name: `${state}, with an answer behind an edit that is being checked`,
      stored: { calls: [{ name: 'write', asked: true }] },
      opening: ['loadSession: ok', ...opening, 'edit'],
      explore: { checkAnswer: ['refuses'] },
      commands: ['approve', 'deny'],
      detours: 2,
    }),
  ),
  ...Object.entries({
    idle: ['cancel', 'prompt', 'startRun: ok', 'prepareRequest: ok'],
    aborted: ['cancel'],
    failed: ['cancel', 'prompt', 'startRun: throws'],
  }).map(([state, rest]) => ({
    name: `${state}, with an output that is checked too late`,
    stored: pendingRequest,
    opening: ['loadSession: ok', 'respond', ...rest],
    explore: { checkAnswer: [], finishRun: [], model: [] },
  })),
  {
    name: 'an output that is checked while the tools are made, or a run goes on',
    settings: { hasToolsFactory: true },
    stored: { calls: [{ name: 'ask', requested: true }, { name: 'read' }] },
    opening: ['loadSession: ok', 'respond', 'background'],
    explore: { checkAnswer: [], makeTools: [], runTool: [] },
    commands: ['configure tools', 'respond with an error', 'continue', 'close'],
    detours: 2,
  },
  {
    name: 'an output while the tools are made',
    settings: { hasToolsFactory: true },
    stored: pendingRequest,
    opening: ['loadSession: ok', 'configure tools'],
    explore: { makeTools: [] },
    commands: ['respond'],
  },
  ...resting('idle', []),
  ...resting('aborted', ['continue', 'background']),
  {
    name: 'aborted with nothing owed',
    stored: { stopReason: 'end_turn' },
    opening: ['compact', 'cancel'],
    explore: {},
    commands: ['continue'],
  },
  ...resting('failed', ['continue', 'startRun: throws']),
  ...Object.entries({ idle: [], aborted: ['prompt', 'cancel'], failed: ['prompt', 'startRun: throws'] }).map(
    ([state, opening]) => ({
      name: `${state}, with tools that are yet to be made`,
      settings: { hasToolsFactory: true },
      opening,
      explore: { makeTools: ['throws'] },
      commands: CONFIGURES,
      detours: 2,
    }),
  ),
  {
    name: 'every command while the tools are made',
    settings: { hasToolsFactory: true },
    stored: { ...pendingWrite, waiting: true },
    opening: ['loadSession: ok', 'configure tools'],
    explore: { makeTools: [] },
    commands: EVERY_COMMAND,
  },
  {
    name: 'tools that are never made',
    settings: { hasToolsFactory: true },
    opening: ['configure tools'],
    explore: { makeTools: ['throws'], 'after closeWait': ['fires'] },
    commands: ['prompt', 'withdraw', 'close'],
    detours: 2,
  },
  {
    name: 'configuring while a run makes the tools',
    settings: { hasToolsFactory: true },
    explore: { startRun: ['has made the tools', 'throws'], finishRun: [] },
    commands: [...CONFIGURES, 'cancel'],
    detours: 3,
  },
  {
    name: 'every command at each step of a run',
    underParent: true,
    opening: ['prompt with an id', 'prompt'],
    explore: eachStepOfARun,
    commands: EVERY_COMMAND,
  },
  {
    name: 'a queue, and stops',
    replies: ['text, end_turn'],
    explore: { model: [], finishRun: [] },
    commands: [...STOPS, 'prompt', 'continue'],
    detours: 3,
  },
  {
    name: 'following a prompt that waits, is held or has run',
    opening: ['prompt', 'prompt with an id', 'prompt'],
    replies: ['text, end_turn'],
    explore: { model: ['forbidden'], finishRun: [] },
    commands: [...FOLLOWS, 'cancel', 'withdraw'],
    detours: 2,
  },
  {
    name: 'following a run that stops or compacts',
    stored: { stopReason: 'end_turn' },
    opening: ['compact'],
    explore: { startRun: [], finishRun: [] },
    commands: [...FOLLOWS, 'cancel', 'background', 'withdraw'],
    detours: 3,
  },
  {
    name: 'following a held prompt after a compaction',
    opening: ['compact', 'prompt with an id', 'cancel', 'finishRun: ok', 'compact'],
    explore: {},
    commands: FOLLOWS,
  },
  {
    name: 'steering and configuring',
    replies: ['read, tool_use', 'text, end_turn'],
    explore: { prepareRequest: [], runTool: [], finishRun: [] },
    commands: ['steer', 'withdraw', 'configure', 'compact'],
    detours: 2,
  },
  {
    name: 'each effect of a run fails',
    opening: ['prompt', 'prompt'],
    explore: {
      startRun: ['throws'],
      prepareRequest: ['store fails', 'caps a result'],
      model: ['forbidden', 'refusal'],
      finishRun: ['store fails', 'throws'],
      closeSession: ['store fails'],
      holdSession: ['store fails'],
    },
    commands: ['close', 'continue'],
    detours: 2,
  },
  {
    name: 'a store that hangs',
    stored: { stopReason: 'end_turn' },
    opening: [],
    explore: { loadSession: [], finishRun: [], closeSession: [], 'after closeWait': ['fires'] },
    commands: ['prompt', 'cancel', 'background', 'close'],
    detours: 3,
  },
  {
    name: 'a failure after an interrupt holds no prompt',
    replies: ['text, end_turn'],
    explore: { model: [], finishRun: ['throws'] },
    commands: ['interrupt'],
    detours: 2,
  },
  {
    name: 'answers while a round resumes',
    stored: pendingWrite,
    opening: ['continue'],
    replies: ['text, end_turn'],
    explore: { startRun: [], 'after nextTick': [], finishRun: [] },
    commands: [...STOPS, ...ANSWERS, 'bad approve', 'bad deny'],
  },
  {
    name: 'a round that a crash left',
    stored: {
      calls: [{ name: 'read', settled: true }, { name: 'write', started: true }, { name: 'grep' }],
      waiting: true,
    },
    opening: [],
    explore: { validateInput: ['breaks its contract'] },
    commands: ['continue', 'prompt', 'cancel', 'compact'],
    detours: 2,
  },
  {
    name: 'a reply that an abort cut',
    replies: ['words, text, end_turn'],
    explore: { model: [], flushJournal: ['store fails'] },
    commands: ['cancel', 'continue'],
    detours: 3,
  },

  recovery('the output limit', ['text, max_tokens'], { model: ['end_turn'], flushJournal: ['store fails'] }),
  recovery('pauses', ['text, pause_turn'], {}),
  recovery('a pause that ends', ['text, pause_turn', 'text, end_turn'], { model: [] }),
  recovery('a round after a pause', ['text, pause_turn', 'text, read, tool_use', 'text, end_turn'], {}),
  recovery('a cut round between pauses', ['text, pause_turn', 'read, text, max_tokens', 'text, pause_turn'], {}),
  recovery(
    'a reply with nothing in it',
    ['end_turn'],
    { model: ['text', 'thinking', 'max_tokens', 'pause_turn'] },
    { commands: [], detours: 2 },
  ),
  recovery('a call that is promised and not made', ['text, tool_use', 'end_turn', 'text, end_turn'], {}),
  recovery('a cut reply with nothing to add', ['text, max_tokens', 'end_turn'], {}),
  recovery(
    'rounds that repeat',
    ['read, tool_use', 'text, end_turn'],
    { prepareRequest: ['finds 4 repeats', 'finds 9 repeats', 'finds 10 repeats'] },
    { commands: ['compact'], detours: 2 },
  ),
  recovery(
    'an overflow',
    ['prompt_too_long', 'text, end_turn'],
    {
      prepareRequest: ['cannot fit', 'caps a result', 'store fails'],
      compactHistory: everyCompactionStep,
    },
    { detours: 2, tokens: 70_000 },
  ),
  recovery('an overflow that stays', ['request_too_large'], { model: ['fills the window'] }),
  recovery('an overflow that holds the queue', ['prompt_too_long'], {}, { opening: ['prompt', 'prompt'] }),
  recovery(
    'an overflow without a summary',
    ['prompt_too_long', 'text, end_turn'],
    { compactHistory: everyCompactionStep },
    { summary: 'forbidden' },
  ),

  ...repairs,
  ...hooks,
  ...background,
  ...restores,

  {
    name: 'a history above the threshold',
    tokens: 90_000,
    explore: { prepareRequest: ['cannot fit'], compactHistory: everyCompactionStep },
    commands: ['prompt'],
    detours: 2,
  },
  {
    name: 'a summary that goes wrong',
    opening: ['prompt', 'finishRun: ok', 'compact'],
    explore: {
      model: ['end_turn', 'max_tokens', 'prompt_too_long', 'overloaded', 'breaks its contract'],
      holdSession: ['store fails'],
    },
    detours: 2,
  },
  { name: 'a store that fails during a summary', tokens: 90_000, explore: { model: [], holdSession: ['store fails'] } },
  {
    name: 'summaries in parts, under a cap',
    settings: { maxCostUsd: 2 },
    tokens: 90_000,
    explore: { compactHistory: ['needs another summary'] },
    detours: 2,
  },
  { name: 'a summary that calls a tool', tokens: 90_000, summary: 'text, read, end_turn', explore: {} },
  { name: 'a summary that never fits', tokens: 90_000, summary: 'prompt_too_long', explore: {} },
  {
    name: 'every command during a summary',
    tokens: 90_000,
    opening: ['prompt with an id'],
    summary: 'start, words, end_turn',
    explore: { model: [] },
    commands: EVERY_COMMAND,
  },

  ...Object.entries({
    'the limit of turns': { maxTurns: 2 },
    'the limit of cost': { maxCostUsd: 2 },
    'a model without a price': { maxCostUsd: 2, model: 'unpriced' },
  }).map(([name, settings]) => ({
    name,
    settings,
    replies: ['read, tool_use'],
    explore: { model: ['timeout'], prepareRequest: ['caps a result'] },
  })),
  ...[1, 2].map((maxRequests) => ({
    name: `${maxRequests} requests for a summary, a reply and its retries`,
    settings: { maxRequests },
    opening: ['prompt', 'prompt'],
    replies: ['read, tool_use'],
    explore: { model: ['timeout', 'broken_stream'] },
    commands: ['compact'],
  })),
  {
    name: 'a fallback lasts for its run',
    settings: { fallbackModels: ['spare'] },
    replies: ['long wait', 'read, tool_use', 'text, end_turn'],
    explore: { model: [] },
    commands: ['configure', 'prompt'],
  },
];
