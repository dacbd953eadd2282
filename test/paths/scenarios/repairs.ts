const refused = (name, explore, more) => ({
  name,
  replies: ['media_refused', 'start, begins, words, text, end_turn'],
  probe: 'start, begins, words, text',
  explore,
  ...more,
});

/** The search for what the API refuses in a history. Left alone, it probes, retries and gives up. */
export const repairs = [
  refused(
    'each plan for a refused request',
    { mendHistory: ['probes', 'retries', 'blames the size', 'removes the prompt', 'gives up', 'throws'] },
    { replies: ['stale_thinking', 'rejected', 'text, end_turn'], commands: ['continue'], detours: 2 },
  ),
  refused('each end of a probe and of a retry', {
    model: ['rejected', 'forbidden', 'prompt_too_long', 'refusal', 'end_turn', 'timeout', 'broken_stream'],
  }),
  refused(
    'commands and a failing store during a search',
    { mendHistory: [], model: [], holdSession: ['store fails'] },
    { commands: ['cancel', 'background', 'close', 'interrupt', 'steer', 'configure', 'compact'] },
  ),
  refused('a probe that dies', {}, { probe: 'breaks its contract' }),
  refused('a repair that never lasts', {}, { replies: ['rejected', 'words, rejected'] }),
  refused('a retry that is refused after its block began', {}, { replies: ['rejected', 'begins, rejected'] }),
  refused('a search for the cause of a refusal', { mendHistory: ['probes', 'retries'] }, { replies: ['refusal'] }),
  refused(
    'a mended failure that returns',
    {},
    { replies: [...Array.from({ length: 5 }, () => ['rejected', 'text, pause_turn']).flat(), 'text, end_turn'] },
  ),
  refused('a search under a cap', {}, { settings: { maxCostUsd: 1 } }),
  ...[1, 2].map((maxRequests) => refused(`a search with ${maxRequests} requests`, {}, { settings: { maxRequests } })),
];
