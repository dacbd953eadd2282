import {
  type Agent,
  type AgentActor,
  agentTool,
  createAgent,
  definePlaybook,
  defineTool,
  getPlaybookState,
  type PlaybookEvent,
  type PlaybookMeta,
  query,
  type ToolName,
} from 'agentchart';
import { withTracing } from 'agentchart/otel';
import { checkPlaybook } from 'agentchart/testing';
import { createChatHandlers } from 'agentchart/ui';
import { expectTypeOf } from 'vitest';
import { assign, createActor, createMachine, sendTo, setup } from 'xstate';
import { z } from 'zod';

const inputSchema = z.object({ amount: z.number() });
const tools = [
  defineTool({ name: 'verify', inputSchema: z.object({}), run: async () => ({ id: 'one' }) }),
  defineTool({ name: 'refund', inputSchema, run: ({ amount }) => (amount > 0 ? 'Paid.' : new Error('No.')) }),
  defineTool({ name: 'sign', inputSchema, outputSchema: z.object({ by: z.string() }), run: 'host' }),
  { type: 'web_search_20260209', name: 'web_search' } as const,
];
const modelEvents = {
  escalate: { description: 'Up', inputSchema: z.object({ reason: z.string() }) },
  close: { description: 'End' },
};

type Event = PlaybookEvent<typeof tools, typeof modelEvents>;
type Of<TType> = Extract<Event, { type: TType }>;
expectTypeOf<Of<'tool.verify.done'>['output']>().toEqualTypeOf<{ id: string }>();
expectTypeOf<Of<'tool.refund.done'>['output']>().toEqualTypeOf<'Paid.'>();
expectTypeOf<Of<'tool.sign.done'>['output']>().toEqualTypeOf<{ by: string }>();
expectTypeOf<Of<'tool.refund.unknown'>['input']>().toEqualTypeOf<{ amount: number }>();
expectTypeOf<Of<'escalate'>['reason']>().toEqualTypeOf<string>();
expectTypeOf<ToolName<typeof tools>>().toEqualTypeOf<'verify' | 'refund' | 'sign' | 'web_search'>();

const typed = setup({
  types: {} as {
    context: { customer: string };
    events: Event | { type: 'released'; by: string };
    meta: PlaybookMeta<ToolName<typeof tools>>;
  },
});

const machine = typed.createMachine({
  context: { customer: '' },
  initial: 'open',
  states: {
    open: {
      meta: { tools: ['verify'] },
      on: { 'tool.verify.done': { target: 'known', actions: assign({ customer: ({ event }) => event.output.id }) } },
    },
    known: {},
  },
});

// @ts-expect-error There is no such tool.
typed.createMachine({ context: { customer: '' }, meta: { tools: ['verfiy'] } });
// @ts-expect-error There is no such event.
typed.createMachine({ context: { customer: '' }, on: { 'tool.verfiy.done': {} } });
// @ts-expect-error The context has another type.
definePlaybook({ machine, migrate: () => ({ context: { customer: 1 } }) });

const playbook = definePlaybook({ machine, modelEvents, migrate: () => ({ value: 'open' }) });
const agent = createAgent({ model: 'm', tools, playbook });
const actor = createActor(withTracing(agent)).start();

expectTypeOf(getPlaybookState(actor.getSnapshot()).value).toEqualTypeOf<'open' | 'known'>();
expectTypeOf(getPlaybookState(actor.getSnapshot()).context).toEqualTypeOf<{ customer: string }>();
actor.send({ type: 'playbook', event: { type: 'released', by: 'Ada' } });
// @ts-expect-error It lacks a field.
actor.send({ type: 'playbook', event: { type: 'released' } });
// @ts-expect-error That is the model's.
actor.send({ type: 'playbook', event: { type: 'close' } });
// @ts-expect-error That is a call's.
actor.send({ type: 'playbook', event: { type: 'tool.refund.error', input: { amount: 1 } } });

void checkPlaybook(playbook, { tools, rules: { known: { never: ({ after }) => after.context.customer === 'x' } } });

// An agent with a playbook goes wherever another does.
agent satisfies Agent;
actor satisfies AgentActor;
query(actor, 'Hallo');
agentTool({ name: 'desk', description: 'Desk', agent });
createChatHandlers({ agent, authorize: () => ({ sessionId: 'one' }) });
setup({ actors: { agent } }).createMachine({
  invoke: { id: 'agent', src: 'agent' },
  entry: sendTo('agent', { type: 'playbook', event: { type: 'released', by: 'Ada' } }),
});

const plain = definePlaybook({ machine: createMachine({ initial: 'open', states: { open: {} } }) });
const other = createActor(createAgent({ model: 'm', playbook: plain }));
other.send({ type: 'playbook', event: { type: 'anything' } });
expectTypeOf(getPlaybookState(other.getSnapshot())).not.toBeNullable();
expectTypeOf(getPlaybookState(createActor(createAgent({ model: 'm' })).getSnapshot())).toBeNullable();
