import { output } from '../contract/effect.ts';
import type { Mend } from './contract.ts';
import * as inputs from './inputs.ts';
import { agentSetup } from './setup.ts';
import { asideFails, endAs, fails, stopsTurn } from './transitions.ts';

const plans = (next: Mend['next']) =>
  ({ type: 'plans', params: ({ event }: { event: { output: Mend } }) => ({ next, mend: event.output }) }) as const;

const noteTrial = { type: 'noteTrial', params: output } as const;

export const repairing = agentSetup.createStateConfig({
  description: 'The request was refused. Find out whether its history is why, and what least must go',
  initial: 'planning',
  states: {
    planning: {
      description: 'From the verdicts so far, choose the next history to try, or conclude. No edit is stored untried',
      invoke: {
        id: 'mend',
        src: 'mendHistory',
        input: inputs.mending,
        onDone: [
          { guard: 'wasReconfigured', target: '#preparing', actions: 'endDiagnosis' },
          { guard: { type: 'cannotAffordTrial', params: output }, target: '#finishing', actions: endAs('max_budget') },
          { guard: plans('probe'), target: 'probing', actions: noteTrial },
          { guard: plans('retry'), target: '#turnOfRun', actions: noteTrial },
          {
            guard: plans('compact'),
            target: '#recovering.choosing',
            actions: { type: 'withholdAsOverflow', params: output },
          },
          {
            description: 'The first error stands. A prompt that was its cause leaves the history',
            target: '#releasing',
            actions: ['withholdFirstRefusal', { type: 'applyMend', params: output }],
          },
        ],
        onError: fails,
      },
    },
    probing: {
      description: 'Send a history with the same settings, and stop as soon as a reply begins',
      invoke: {
        id: 'turn',
        src: 'turn',
        input: inputs.probeTurn,
        onDone: [
          ...asideFails,
          {
            guard: { type: 'gaveNoVerdict', params: output },
            target: '#releasing',
            actions: { type: 'noteProbeFailure', params: output },
          },
          { target: 'planning', actions: { type: 'noteProbeVerdict', params: output } },
        ],
        onError: fails,
      },
      on: {
        'turn.output': [{ guard: 'replyBegins', actions: 'abortTurn' }, { actions: 'relayCost' }],
        ...stopsTurn,
      },
    },
  },
});
