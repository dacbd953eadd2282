// An agent as one step of your own statechart: it drafts a reply to a ticket, and the host decides about refunds.
// The model is scripted, so this runs without a key. Leave out `client` to ask the real one.
import { type AgentParentEvent, createAgent, defineTool } from 'agentchart';
import { scriptedModel, toolUse } from 'agentchart/testing';
import { assign, createActor, log, sendTo, setup, toPromise } from 'xstate';
import { z } from 'zod';

const refundInput = z.object({ euros: z.number() });

const refund = defineTool({
  name: 'refund',
  description: "Pay money back on the ticket's order",
  inputSchema: refundInput,
  effect: 'write',
  run: ({ euros }) => `Refunded ${euros} euros.`,
});

const agent = createAgent({
  model: 'claude-sonnet-5-6',
  tools: [refund],
  canUseTool: () => 'ask',
  client: scriptedModel([
    [toolUse('refund', { euros: 240 })],
    [toolUse('refund', { euros: 40 })],
    'Sorry about the mug. We have refunded its 40 euros.',
  ]).client,
});

const ticket = setup({
  types: {} as {
    input: { complaint: string };
    context: { complaint: string; draft: string | undefined };
    events: AgentParentEvent;
    output: { draft: string | undefined };
  },
  actors: { agent },
  guards: {
    isSmallRefund: ({ event }) => event.type === 'agent.approval_request' && refundInput.parse(event.input).euros <= 50,
    isCompleted: ({ event }) => event.type === 'agent.result' && event.reason === 'completed',
  },
}).createMachine({
  id: 'ticket',
  context: ({ input }) => ({ ...input, draft: undefined }),
  output: ({ context: { draft } }) => ({ draft }),
  initial: 'drafting',
  states: {
    drafting: {
      invoke: { id: 'agent', src: 'agent' },
      // With a store and a sessionId, the id keeps a restart from sending the prompt a second time.
      entry: sendTo('agent', ({ context }) => ({ type: 'prompt', id: 'complaint', content: context.complaint })),
      // Leaving this state would stop the agent outright. After an abort, it still sends its result.
      after: { 60_000: { actions: sendTo('agent', { type: 'abort' }) } },
      on: {
        'agent.approval_request': [
          {
            guard: 'isSmallRefund',
            actions: [log('approved'), sendTo('agent', ({ event: { toolUseId } }) => ({ type: 'approve', toolUseId }))],
          },
          {
            actions: [
              log('denied'),
              sendTo('agent', ({ event: { toolUseId } }) => ({
                type: 'deny',
                toolUseId,
                message: 'At most 50 euros.',
              })),
            ],
          },
        ],
        'agent.result': [
          { guard: 'isCompleted', target: 'answered', actions: assign({ draft: ({ event }) => event.text }) },
          { target: 'escalated' },
        ],
      },
    },
    answered: { type: 'final' },
    escalated: { type: 'final' },
  },
});

const actor = createActor(ticket, { input: { complaint: 'One mug of my order came broken.' } }).start();
console.log((await toPromise(actor)).draft ?? 'Passed on to a person.');
