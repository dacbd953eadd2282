import { type AgentParentEvent, createAgent, defineTool, getPhase, observe, query, type ToolContext } from 'agentchart';
import { expectTypeOf } from 'vitest';
import { createActor, setup } from 'xstate';
import { z } from 'zod';

type User = { user: string };

const grep = defineTool({
  name: 'grep',
  inputSchema: z.object({ pattern: z.string(), limit: z.number().default(10) }),
  effect: ({ limit }) => (limit > 0 ? 'read' : 'write'),
  run: (input) => expectTypeOf(input).toEqualTypeOf<{ pattern: string; limit: number }>(),
});

const whoami = defineTool({
  name: 'whoami',
  inputSchema: { type: 'object', properties: { loud: { type: 'boolean' } }, required: ['loud'] },
  run: ({ loud }, { context }: ToolContext<User>) => expectTypeOf(loud).toEqualTypeOf<boolean>() && context.user,
});

defineTool({
  name: 'edit',
  inputSchema: {
    type: 'object',
    properties: {
      mode: { enum: ['add', 'cut'] },
      at: { type: 'array', items: { type: 'object', properties: { line: { type: ['integer', 'null'] } } } },
      tag: { anyOf: [{ type: 'string' }, { const: false }] },
    },
    required: ['mode', 'at'],
  },
  run: (input) =>
    expectTypeOf(input).toEqualTypeOf<{ mode: 'add' | 'cut'; at: { line?: number | null }[]; tag?: string | false }>(),
});

const plain = createActor(
  createAgent({ model: 'm', tools: [grep, { type: 'web_search_20250305', name: 'web_search' }] }),
);
plain.send({ type: 'prompt', content: 'Hi', delivery: 'steer' });
// @ts-expect-error The charts' own events are not commands.
plain.send({ type: 'turn.output' });
// @ts-expect-error There is no such state.
plain.getSnapshot().matches('asleep');
plain.on('progress', (event) => expectTypeOf(event.toolUseId).toEqualTypeOf<string>());
plain.select(getPhase);

const typed = createAgent({
  model: 'm',
  tools: [grep, whoami],
  canUseTool: ({ context }) => (expectTypeOf(context).toEqualTypeOf<User>() ? 'allow' : 'ask'),
  output: z.object({ city: z.string() }),
});
// @ts-expect-error The tools need a context.
createActor(typed, { input: {} });
const actor = createActor(typed, { input: { context: { user: 'ada' } } });
for await (const event of query(actor, 'Hi')) {
  if (event.type === 'result') expectTypeOf(event.output).toEqualTypeOf<{ city: string } | undefined>();
}
observe(actor).subscribe((event) => event.type === 'result' && event.output?.city);

setup({ types: { events: {} as AgentParentEvent }, actors: { typed } }).createMachine({
  invoke: { src: 'typed', input: { context: { user: 'ada' } } },
  on: { 'agent.result': { actions: ({ event }) => expectTypeOf(event.text).toEqualTypeOf<string>() } },
});
