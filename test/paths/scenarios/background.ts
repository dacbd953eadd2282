import { EVERY_COMMAND, FOLLOWS, STOPS } from './commands.ts';

const detached = (name, more) => ({
  name,
  replies: ['build, tool_use', 'text, end_turn'],
  explore: { runTool: [] },
  ...more,
});

const lostBuild = { name: 'build', started: true, settled: true };

/** Calls that outlive their turn, and the mail that brings their outcomes and the host's notes to the model. */
export const background = [
  detached('every command while a background call is awaited', {
    opening: ['prompt with an id'],
    explore: { runTool: ['fails', 'throws', 'progress', 'updates the state'], holdSession: ['store fails'] },
    commands: [...EVERY_COMMAND, 'steer'],
  }),
  detached('a background call that is stopped twice, or times out', {
    explore: { runTool: ['fails'], 'after toolTimeout': ['fires'], finishRun: [] },
    commands: [...STOPS, 'continue'],
    detours: 2,
  }),
  detached('a store that fails and then hangs beside a background call', {
    explore: { runTool: [], holdSession: ['store fails'], finishRun: [] },
    commands: ['cancel'],
    detours: 2,
  }),
  detached('two background calls that end at any step', {
    settings: { hasBeforeTurn: true, hasReviewer: true },
    replies: ['scan, build, tool_use', 'text, end_turn'],
    explore: { runTool: [], beforeTurn: ['stops'], model: ['forbidden'], reviewAnswer: [] },
    commands: ['steer'],
  }),
  detached('a limit that is reached beside a background call', {
    settings: { maxTurns: 1 },
    opening: ['prompt with an id'],
    commands: [...STOPS, 'follow the id'],
    detours: 2,
  }),
  {
    name: 'mail while a reply is paused or cut, and at rest',
    replies: ['text, pause_turn', 'text, max_tokens', 'text, end_turn'],
    opening: ['prompt', 'startRun: ok'],
    explore: { model: [], holdSession: ['a write ends late'] },
    commands: ['note', 'prompt'],
    detours: 2,
  },
  { name: 'mail waits for a compaction to end', opening: ['note', 'compact'], explore: {}, commands: ['prompt'] },
  ...Object.entries({ alone: [lostBuild], 'beside an open call': [lostBuild, { name: 'read' }] }).map(
    ([how, calls]) => ({
      name: `a background call that a crash left, ${how}`,
      stored: { calls },
      opening: [],
      explore: {},
      commands: [...FOLLOWS, 'continue', 'prompt', 'cancel', 'compact'],
      detours: 2,
    }),
  ),
];
