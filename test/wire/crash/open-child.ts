import { createActor } from 'xstate';
import { z } from 'zod';
import { createAgent, createClient, defineTool, query } from '../../../src/index.ts';
import { report, settings, step, store, takeEffect } from './steps.ts';

/** A host that uses every open point. Its answers carry `life`, which tells whose they were. */
const { baseURL, life, sendsNote } = settings;

const tool = (name, more, update, before = async () => {}) =>
  defineTool({
    name,
    inputSchema: z.object({ amount: z.number().optional() }),
    ...more,
    async run(input, { setState }) {
      await before();
      takeEffect(name);
      setState((state) => ({ ...state, [name]: [...(state[name] ?? []), update(input)] }));
      return `${name} is done`;
    },
  });

const modelWaits = Promise.withResolvers();

const agent = createAgent({
  model: 'claude-opus-5-6',
  client: createClient({ apiKey: 'dummy', baseURL }),
  store,
  state: {},
  output: z.object({ say: z.string() }),
  tools: [
    tool('plan', { effect: 'idempotent' }, () => 'planned'),
    tool('pay', {}, ({ amount }) => amount),
    tool(
      'build',
      { background: true },
      () => 'built',
      () => modelWaits.promise,
    ),
    tool('hidden', {}, () => 'never'),
    defineTool({ name: 'ask', inputSchema: z.object({}), outputSchema: z.string(), run: 'host' }),
  ],
  canUseTool: ({ name }) => (name === 'pay' ? 'ask' : 'allow'),
  beforeTurn: ({ state }) => ({
    tools: ['plan', 'pay', 'build', 'ask'],
    instructions: 'Be terse.',
    reminder: `Plans: ${state.plan?.length ?? 0}`,
  }),
  reviewAnswer({ output }) {
    step('in the review');
    return output.say === 'Secret' ? { retry: 'Keep it out', retract: true } : undefined;
  },
});

const actor = createActor(agent, { input: { sessionId: 'session' } });
actor.on('*', (event) => {
  report({ event });
  const { type, toolUseId } = event;
  if (type === 'reply' && event.stopReason === 'end_turn') modelWaits.resolve();
  if (type === 'approval_request') actor.send({ type: 'approve', toolUseId, input: { amount: life } });
  if (type === 'tool_request' && sendsNote) actor.send({ type: 'note', content: 'A VIP' });
  if (type === 'tool_request') actor.send({ type: 'respond', toolUseId, output: `Order ${life}` });
});
actor.start();

for await (const event of query(actor, 'Go', { id: 'once' })) if (event.type === 'result') report({ result: event });
actor.send({ type: 'close' });
