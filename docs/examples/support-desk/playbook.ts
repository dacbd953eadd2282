import { definePlaybook, type PlaybookEvent, type PlaybookMeta, type ToolName } from 'agentchart';
import { assign, setup } from 'xstate';
import { z } from 'zod';
import type { DeskTools } from './tools.ts';

const modelEvents = {
  to_billing: { description: 'Hand a verified customer to the billing specialist' },
  escalate: { description: 'Hand the case to a person', inputSchema: z.object({ reason: z.string() }) },
};

interface Case {
  customer: string | null;
  order: { id: string; total: number } | null;
  /** What was paid back, or may have been. */
  refunded: number;
  reason: string | null;
}

const machine = setup({
  types: {} as {
    context: Case;
    events: PlaybookEvent<DeskTools, typeof modelEvents> | { type: 'released' };
    meta: PlaybookMeta<ToolName<DeskTools>>;
  },
  guards: {
    isVerified: ({ context }) => context.customer !== null,
    hasRefunded: ({ context }) => context.refunded > 0,
    foundCustomer: ({ event }) => event.type === 'tool.verify.done' && event.output.customer !== null,
    isTheirOrder: ({ context, event }) =>
      event.type === 'tool.look_up.done' && event.output.customer === context.customer,
    fitsOrder: ({ context: { order }, event }) =>
      event.type === 'tool.refund.start' && event.input.orderId === order?.id && event.input.amount <= order.total,
  },
}).createMachine({
  id: 'desk',
  context: { customer: null, order: null, refunded: 0, reason: null },
  initial: 'helping',
  states: {
    helping: {
      on: { escalate: { target: 'escalated', actions: assign({ reason: ({ event }) => event.reason }) } },
      initial: 'triage',
      states: {
        triage: {
          meta: { instructions: 'Find out who is asking, and what they need.', tools: ['verify'] },
          on: {
            'tool.verify.done': {
              guard: 'foundCustomer',
              actions: assign({ customer: ({ event }) => event.output.customer }),
            },
            to_billing: { guard: 'isVerified', target: 'billing' },
          },
        },
        billing: {
          meta: { instructions: 'You are the billing specialist.', tools: ['look_up'] },
          initial: 'open',
          states: {
            open: {
              meta: { tools: ['refund'] },
              on: {
                'tool.look_up.done': { guard: 'isTheirOrder', actions: assign({ order: ({ event }) => event.output }) },
                'tool.refund.start': {
                  guard: 'fitsOrder',
                  target: 'refunding',
                  actions: assign({ refunded: ({ event }) => event.input.amount }),
                },
              },
            },
            refunding: {
              on: {
                'tool.refund.done': 'settled',
                'tool.refund.error': { target: 'open', actions: assign({ refunded: 0 }) },
                'tool.refund.unknown': { target: '#escalated', actions: assign({ reason: 'Check the refund.' }) },
              },
            },
            settled: { meta: { instructions: 'The refund is settled. Answer any other questions.' } },
          },
        },
      },
    },
    escalated: {
      id: 'escalated',
      meta: { instructions: 'A person takes over. Sum the case up for them.' },
      on: {
        released: [
          { guard: 'hasRefunded', target: 'helping.billing.settled' },
          { guard: 'isVerified', target: 'helping.billing' },
          { target: 'helping' },
        ],
      },
    },
  },
});

export const desk = definePlaybook({ machine, modelEvents });
