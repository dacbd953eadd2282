import {
  type Agent,
  type AgentActor,
  type AgentOptions,
  type AnswerInfo,
  agentTool,
  type CanUseTool,
  createAgent,
  type Decision,
  defineTool,
  getState,
  query,
  type Retry,
  type Tool,
  type ToolCallInfo,
  type ToolContext,
  type TurnInfo,
} from 'agentchart';
import { expectTypeOf } from 'vitest';
import { createActor, fromPromise, setup } from 'xstate';
import { z } from 'zod';

type Tenant = { name: string };
type Plan = { todos: string[]; mode: 'plan' | 'act' };

const model = 'm';
const output = z.object({ city: z.string() });
const inputSchema = z.object({ todos: z.array(z.string()) });
declare const untyped: Tool;
declare function testsPass(): Promise<boolean>;

const ask = defineTool({ name: 'ask', inputSchema, outputSchema: z.string(), run: 'host' });
const refund = defineTool({ name: 'refund', inputSchema: z.object({ euros: z.number() }), run: () => 'Paid' });
const whoami = defineTool({ name: 'whoami', inputSchema, run: (_, { context }: ToolContext<Tenant>) => context.name });

// State needs no annotation.
const jot = defineTool({
  name: 'jot',
  inputSchema,
  run: ({ todos }, { setState }) => (setState((state) => ({ ...state, todos })), 'Saved'),
});
const jotter = createActor(
  createAgent({
    model,
    tools: [ask, jot],
    state: { todos: [], count: 0 },
    beforeTurn: ({ state }) => ({ reminder: `Still to do: ${state.todos.join(', ')}` }),
    reviewAnswer: async () => ((await testsPass()) ? undefined : { retry: 'The tests still fail.' }),
  }),
);
jotter.on('tool_request', ({ toolUseId }) => jotter.send({ type: 'respond', toolUseId, output: 'Order 42' }));
expectTypeOf(getState(jotter.getSnapshot())).toEqualTypeOf<{ todos: unknown[]; count: number }>();
expectTypeOf(jotter.select(getState).get().count).toEqualTypeOf<number>();

// A tool that declares the state gives it its type, and needs an initial value that fits.
const plan = defineTool({
  name: 'plan',
  inputSchema,
  run({ todos }, { setState }: ToolContext<unknown, Plan>) {
    setState((state) => ({ ...state, todos }));
    // @ts-expect-error An update gives the whole state.
    setState(() => ({ todos }));
  },
});
// @ts-expect-error There is no initial state.
createAgent({ model, tools: [plan] });
// @ts-expect-error The initial state does not fit.
createAgent({ model, tools: [plan], state: { todos: [1], mode: 'plan' } });

// All types hold together.
const whole = createAgent({
  model,
  output,
  tools: [plan, whoami, refund, { type: 'web_search_20250305', name: 'web_search' }],
  state: { todos: [], mode: 'plan', count: 0 },
  beforeTurn({ context, state, sessionId }) {
    expectTypeOf(context).toEqualTypeOf<Tenant>();
    expectTypeOf(state.todos).toEqualTypeOf<string[]>();
    expectTypeOf(sessionId).toEqualTypeOf<string>();
  },
  reviewAnswer: (answer) => void expectTypeOf(answer.output).toEqualTypeOf<{ city: string }>(),
  canUseTool({ name, input, state }) {
    expectTypeOf(state.count).toEqualTypeOf<number>();
    if (name === 'refund') expectTypeOf(input).toEqualTypeOf<{ euros: number }>();
    // @ts-expect-error Only a refund has euros.
    if (input.euros > 50) return 'deny';
    return name === 'added_by_configure' ? 'ask' : 'allow';
  },
  afterToolUse: (call) => (call.name === 'refund' ? { content: call.input.euros.toFixed() } : undefined),
});
const actor = createActor(whole, { input: { sessionId: 's', context: { name: 'Ada' } } });
expectTypeOf(getState(actor.getSnapshot()).mode).toEqualTypeOf<'plan' | 'act'>();
for await (const event of query(actor, 'Hi')) {
  if (event.type === 'result') expectTypeOf(event.output).toEqualTypeOf<{ city: string } | undefined>();
}
actor satisfies AgentActor;
actor satisfies AgentActor<{ city: string }, Plan>;
agentTool({ name: 'sub', description: '', agent: whole }) satisfies Tool<Tenant>;

// A tool whose name is not known could be any.
createAgent({
  model,
  tools: [refund, untyped],
  canUseTool: ({ name, input }) => (name === 'refund' && expectTypeOf(input).toBeUnknown() ? 'ask' : 'allow'),
});
createAgent({
  model,
  tools: async () => [refund, ask],
  canUseTool: ({ name, input }) => (name === 'refund' && input.euros > 50 ? 'ask' : 'allow'),
});

// Tools may be written in place.
createAgent({
  model,
  state: { count: 0 },
  tools: [defineTool({ name: 'add', inputSchema, run: (_, { setState }) => setState((state) => ({ ...state })) })],
  canUseTool: ({ name, input, state }) => (name === 'add' && input.todos.length > state.count ? 'ask' : 'allow'),
});

// The option `context` types the context, and an input then needs none.
const restorable = createAgent({
  model,
  output,
  context: async ({ sessionId }) => ({ name: sessionId }),
  beforeTurn: ({ context }) => void expectTypeOf(context).toEqualTypeOf<Tenant>(),
});
createActor(restorable).on('result', (event) => event.output?.city);
createActor(createAgent<Tenant>({ model, tools: [whoami], context: () => ({ name: 'Ada' }) }));
// @ts-expect-error One that is given must still fit.
createActor(restorable, { input: { context: 7 } });
// @ts-expect-error The tool needs another context.
createAgent({ model, tools: [whoami], context: () => 7 });

// A host machine sees the same types.
const host = setup({ actors: { whole, restorable } }).createMachine({
  invoke: [
    {
      src: 'whole',
      input: { sessionId: 's', context: { name: 'Ada' } },
      onSnapshot: { actions: ({ event }) => expectTypeOf(getState(event.snapshot).count).toEqualTypeOf<number>() },
    },
    { src: 'restorable', input: { sessionId: 't' } },
  ],
});
createActor(host).getPersistedSnapshot();

// Annotations.
createAgent<Tenant>({ model, output, tools: [whoami, refund], system: ({ context }) => context.name });
createAgent<Tenant, typeof output, Plan>({
  model,
  output,
  state: { todos: [], mode: 'act' },
  reviewAnswer: (answer) => (answer.state.todos.includes(answer.output.city) ? undefined : { retry: 'No' }),
});
export const anyAgent: Agent = createAgent({ model, output, state: { count: 0 } });
export const tenantAgent: Agent<Tenant> = createAgent({ model, system: ({ context }) => context.name });
export const cityAgent: Agent<Tenant, { city: string }> = createAgent({ model, output, tools: [whoami] });
// @ts-expect-error It has no such output.
export const noCity: Agent<unknown, { city: string }> = createAgent({ model });
whole satisfies Agent<Tenant>;
// @ts-expect-error It needs a context.
whole satisfies Agent;
// @ts-expect-error Its output is not known.
anyAgent satisfies Agent<unknown, { city: string }>;
const policy: CanUseTool<Tenant> = ({ context }) => (context.name ? 'allow' : 'deny');
const options: AgentOptions<Tenant, typeof output> = { model, output, tools: [refund], canUseTool: policy };
createActor(createAgent(options), { input: { context: { name: 'Ada' } } });
// @ts-expect-error The policy needs a context.
createActor(createAgent({ model, tools: [refund], canUseTool: policy }), { input: {} });
createAgent({ model, tools: [refund], canUseTool: (call: ToolCallInfo) => (call.effect === 'read' ? 'allow' : 'ask') });
export const list: Tool[] = [refund, ask, jot];
// @ts-expect-error There is no such option.
createAgent({ model, maxTurn: 3 });

// Commands and the answers of hooks.
actor.send({ type: 'configure', tools: ['refund', ask, { type: 'web_search_20250305', name: 'web_search' }] });
// @ts-expect-error A date is no tool.
actor.send({ type: 'configure', tools: ['refnud', new Date()] });
// @ts-expect-error `false` neither accepts nor says why not.
createAgent({ model, reviewAnswer: () => false });
// @ts-expect-error `stop` is a reason.
createAgent({ model, beforeTurn: () => ({ stop: true }) });

// Actor logic has the input and output of the function that it stands for.
const reviewer = setup({ types: {} as { input: AnswerInfo; output: Retry | undefined } }).createMachine({
  output: { retry: 'Once more' },
});
const allows = fromPromise<Decision, ToolCallInfo>(async () => 'allow');
const reminds = fromPromise(async ({ input }: { input: TurnInfo }) => ({ reminder: `Turn ${input.turnCount}` }));
const pays = fromPromise(async ({ input }: { input: { euros: number } }) => input.euros);
createAgent({ model, tools: [refund], reviewAnswer: reviewer, canUseTool: allows, beforeTurn: reminds });
createAgent({ model, reviewAnswer: fromPromise(async () => undefined) });
defineTool({ name: 'pay', inputSchema: z.object({ euros: z.number() }), run: pays });
// @ts-expect-error The schema gives another input.
defineTool({ name: 'pay', inputSchema, run: pays });
// @ts-expect-error A turn has no `text` yet.
createAgent({ model, beforeTurn: reviewer });
// @ts-expect-error The output is no decision.
createAgent({ model, canUseTool: fromPromise<number, ToolCallInfo>(async () => 1) });
