import { PROMPT_ID } from '../environment/commands.ts';

const PROMPTS = {
  'a prompt': { content: 'Go.' },
  'a repeated id': { content: 'Go.', id: PROMPT_ID },
  'no prompt': undefined,
};

const each = (when, more) =>
  Object.entries(PROMPTS).map(([what, prompt]) => ({
    name: `a query with ${what}, ${when}`,
    query: { prompt },
    ...more,
  }));

/** At any point the query may begin or be cancelled, and its agent may be stopped or crash. */
export const query = [
  ...each('beside a queue', {
    opening: ['prompt', 'prompt with an id'],
    explore: { model: ['forbidden'] },
    replies: ['text, end_turn'],
    commands: ['cancel', 'close', 'withdraw'],
  }),
  ...each('while the journal is read', {
    stored: { calls: [{ name: 'read' }] },
    opening: [],
    replies: ['text, end_turn'],
    explore: { loadSession: ['store fails'], runTool: [] },
    commands: ['cancel'],
  }),
  {
    name: 'a query that is held while the host goes on',
    query: { prompt: { content: 'Go.' } },
    opening: ['prompt', 'finishRun: ok', 'compact'],
    explore: { startRun: [], finishRun: [] },
    commands: ['cancel', 'background', 'continue'],
    detours: 2,
  },
  {
    name: 'a query that is held while the tools are made',
    query: { prompt: { content: 'Go.' } },
    settings: { hasToolsFactory: true },
    opening: ['prompt', 'configure tools'],
    explore: { startRun: ['throws'], makeTools: [] },
  },
  {
    name: 'a query that steers',
    query: { prompt: { content: 'Go.', delivery: 'steer' } },
    replies: ['read, tool_use', 'text, end_turn'],
    explore: { runTool: [], finishRun: [] },
    commands: ['withdraw the query'],
  },
  {
    name: 'a query that is refused',
    query: { prompt: { content: ' ', invalid: 'invalid_prompt' } },
    explore: { model: [] },
  },
];
