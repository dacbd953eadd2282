import { createAgent, defineTool, getState, query, type ToolContext } from 'agentchart';
import { createActor } from 'xstate';
import { z } from 'zod';

const plan = defineTool({
  name: 'plan',
  description: 'Replace the list of what is still to do',
  inputSchema: z.object({ todos: z.array(z.string()) }),
  effect: 'idempotent',
  run({ todos }, { setState }: ToolContext<unknown, { todos: string[] }>) {
    setState((state) => ({ ...state, todos }));
    return 'Saved';
  },
});

const agent = createAgent({
  model: 'claude-sonnet-5-6',
  tools: [plan],
  state: { todos: [] },
  beforeTurn: ({ state }) => ({ reminder: `Still to do: ${state.todos.join(', ') || 'nothing'}` }),
});
const actor = createActor(agent).start();

await Array.fromAsync(query(actor, 'Plan my move to Oslo.'));
actor.send({ type: 'compact' });
for await (const event of query(actor, 'What is next?')) {
  if (event.type === 'result') console.log(event.error?.message ?? event.text, getState(actor.getSnapshot()).todos);
}
