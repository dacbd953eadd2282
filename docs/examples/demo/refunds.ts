import { definePlaybook, defineTool } from 'agentchart';
import { createMachine } from 'xstate';
import { z } from 'zod';

export const refunds = definePlaybook({
  machine: createMachine({
    id: 'refunds',
    initial: 'identifying',
    states: {
      identifying: { meta: { tools: ['verify'] }, on: { 'tool.verify.done': 'helping' } },
      helping: { meta: { tools: ['refund'] }, on: { 'tool.refund.start': 'refunded', escalate: 'escalated' } },
      refunded: {},
      escalated: { meta: { instructions: 'Write a summary for a person.' }, on: { released: 'helping' } },
    },
  }),
  modelEvents: { escalate: { description: 'Hand the case to a person' } },
});

export const deskTools = [
  defineTool({ name: 'verify', inputSchema: z.object({ email: z.email() }), effect: 'read', run: () => 'Verified.' }),
  defineTool({
    name: 'refund',
    inputSchema: z.object({ order: z.string() }),
    run: ({ order }) => `Refunded ${order}.`,
  }),
];
