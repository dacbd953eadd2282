import { type AgentActor, createAgent, defineTool, query } from 'agentchart';
import { faults, pause, reply, scriptedModel, thinking, toolUse, unclosed } from 'agentchart/testing';

export type Moment = 'streaming' | 'toolExecuting' | 'streamingFallback';

export const FIVE_STATES = ['streaming', 'toolExecuting', 'streamingFallback', 'modelFallback', 'aborted'];

export const RETRACTED = 'The login code is probably in session.ts.';
export const ANSWER = 'The login code is in auth.ts, line 42.';

/** An agent whose one run passes through all five named states. It waits for `at` in those that can last. */
export function story(at: (moment: Moment | 'lastWords') => unknown = () => {}, paceMs = 0) {
  const model = scriptedModel([
    faults.cut(
      [RETRACTED, pause(() => at('streaming')), toolUse('grep', { pattern: 'session' }), unclosed('Let me al')],
      { paceMs },
    ),
    [pause(() => at('streamingFallback')), 'I will search for it.', toolUse('read', { path: 'auth.ts' })],
    faults.overloaded(),
    faults.overloaded(),
    faults.overloaded(),
    reply(
      [
        thinking('Check who calls it, too.'),
        toolUse('grep', { pattern: 'login(' }),
        'While that runs, a note on what I have found so far.',
      ],
      { paceMs },
    ),
    reply([ANSWER, pause(() => at('lastWords'))], { paceMs }),
  ]);
  const tool = (name: string, run: () => unknown) =>
    defineTool({ name, description: name, inputSchema: { type: 'object' }, effect: 'read', run });
  const tools = [
    tool('grep', () => new Promise((resolve) => setTimeout(resolve, 5 * paceMs, 'routes.ts:7: login(user)'))),
    tool('read', async () => {
      await at('toolExecuting');
      return 'export function login(user) { … }';
    }),
  ];
  const { client } = model;
  return createAgent({
    model: 'claude-opus-5-6',
    fallbackModel: 'claude-sonnet-5-6',
    client,
    tools,
    retryDelayMs: 1 + 2 * paceMs,
  });
}

export async function finish(actor: AgentActor, prompt = 'Find the login code') {
  for await (const event of query(actor, prompt)) if (event.type === 'result') return event;
  throw new Error('The run had no result.');
}
