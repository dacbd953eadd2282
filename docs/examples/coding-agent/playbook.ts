import { definePlaybook } from 'agentchart';
import { createMachine } from 'xstate';
import { z } from 'zod';

const modelEvents = {
  begin_work: { description: 'Put your plan to the user, and begin', inputSchema: z.object({ plan: z.string() }) },
};

const machine = createMachine({
  id: 'coding',
  meta: { tools: ['read'] },
  initial: 'planning',
  states: {
    planning: {
      meta: { instructions: 'Read the code and make a plan. You cannot change anything yet.', mayFinish: false },
      on: { begin_work: 'acting' },
    },
    acting: {
      meta: { instructions: 'Carry out the plan. You are done when the tests pass.', tools: ['edit', 'run_tests'] },
      on: { 'tool.edit.start': '.untested', replan: 'planning' },
      initial: 'untested',
      states: {
        untested: { meta: { mayFinish: false }, on: { 'tool.run_tests.done': 'tested' } },
        tested: { on: { 'tool.run_tests.error': 'untested' } },
      },
    },
  },
});

export const planThenAct = definePlaybook({ machine, modelEvents });
