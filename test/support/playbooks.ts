import { createMachine } from 'xstate';
import { z } from 'zod';
import { definePlaybook } from '../../src/index.ts';

export const escalate = { description: 'Hand the case to a person', inputSchema: z.object({ reason: z.string() }) };

export const REFUND_STATES = {
  identifying: {
    meta: { instructions: 'Find out who is asking.', tools: ['verify'] },
    on: { 'tool.verify.done': 'helping' },
  },
  helping: { meta: { tools: ['lookup', 'refund'] }, on: { 'tool.refund.start': 'refunded', escalate: 'escalated' } },
  refunded: { meta: { tools: ['lookup'] } },
  escalated: {
    meta: { model: 'claude-opus-5-6', instructions: 'Write a summary for a person.' },
    on: { released: 'helping' },
  },
};

/** It begins in the first of the states. */
export const playbookOf = (states, { modelEvents = {}, migrate, ...config } = {}) =>
  definePlaybook({
    machine: createMachine({ ...(config.type ? {} : { initial: Object.keys(states)[0] }), states, ...config }),
    modelEvents,
    migrate,
  });

export const refunds = (changes = {}, more = {}) =>
  playbookOf({ ...REFUND_STATES, ...changes }, { modelEvents: { escalate }, ...more });
