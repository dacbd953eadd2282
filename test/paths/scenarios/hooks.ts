import { EVERY_COMMAND, FOLLOWS, STOPS } from './commands.ts';

const planned = (name, more) => ({
  name,
  settings: { hasBeforeTurn: true },
  replies: ['read, tool_use', 'text, end_turn'],
  explore: { beforeTurn: [] },
  ...more,
});

const BOTH_CHECKS = { hasOutput: true, hasReviewer: true };
const everyVerdict = { parseOutput: ['invalid', 'throws'], reviewAnswer: ['retries', 'retracts', 'throws'] };

const reviewed = (name, more) => ({ name, settings: BOTH_CHECKS, explore: everyVerdict, detours: 2, ...more });

/** `beforeTurn`, and the review of an answer. */
export const hooks = [
  planned('each plan', {
    explore: { beforeTurn: ['reminds', 'reminds of more', 'directs', 'stops', 'throws'] },
    commands: ['continue', 'configure'],
    detours: 2,
  }),
  planned('every command while the host plans', {
    opening: ['prompt with an id'],
    explore: { beforeTurn: [], holdSession: ['store fails'] },
    commands: [...EVERY_COMMAND, 'steer'],
  }),
  planned('one plan for a turn with its retries, pauses and recoveries', {
    replies: ['timeout', 'prompt_too_long', 'text, pause_turn', 'read, text, max_tokens', 'text, end_turn'],
    explore: { beforeTurn: ['reminds', 'directs'], compactHistory: [] },
    commands: ['steer'],
  }),

  reviewed('each verdict on an answer', { opening: ['prompt with an id', 'prompt'], commands: ['follow the id'] }),
  reviewed('a schema alone', { settings: { hasOutput: true }, commands: ['continue'], detours: 3 }),
  reviewed('a reviewer alone, of an answer in parts', {
    settings: { hasReviewer: true },
    replies: ['text, read, tool_use', 'thinking, text, max_tokens', 'text, pause_turn', 'thinking, text, end_turn'],
    explore: { reviewAnswer: everyVerdict.reviewAnswer },
  }),
  reviewed('a cut answer with nothing to add', { replies: ['text, max_tokens', 'end_turn'], detours: 0 }),
  reviewed('a new plan for an answer that is sent back', {
    settings: { hasReviewer: true, hasBeforeTurn: true },
    explore: { reviewAnswer: ['retries'], beforeTurn: ['directs', 'stops'] },
  }),
  reviewed('a new plan for a write that ends during a review', {
    settings: { hasReviewer: true, hasBeforeTurn: true },
    explore: { reviewAnswer: [], holdSession: ['a write ends late'] },
    detours: 1,
  }),
  reviewed('every command during a review', {
    opening: ['prompt with an id'],
    explore: { parseOutput: [], reviewAnswer: [], holdSession: ['store fails', 'a write ends late'] },
    commands: [...EVERY_COMMAND, 'steer'],
    detours: 1,
  }),
  reviewed('a review that is stopped and taken up again', {
    explore: { reviewAnswer: ['retracts'], finishRun: ['store fails'] },
    commands: [...STOPS, 'continue'],
    detours: 3,
  }),
  reviewed('a review that a crash left', {
    stored: { stopReason: 'end_turn', proposed: true },
    opening: [],
    commands: [...FOLLOWS, 'continue', 'prompt', 'compact'],
  }),
];
