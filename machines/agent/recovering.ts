import { output, resources } from '../contract/effect.ts';
import type { Recovery } from './contract.ts';
import * as inputs from './inputs.ts';
import { repairing } from './repairing.ts';
import { agentSetup } from './setup.ts';
import { fails } from './transitions.ts';

const notePreparation = { type: 'notePreparation', params: output } as const;

const recoversBy = (params: Recovery): { type: 'recoversBy'; params: Recovery } => ({ type: 'recoversBy', params });

export const recovering = agentSetup.createStateConfig({
  id: 'recovering',
  description: 'A failure is withheld from the host while its cause is mended',
  tags: 'recovering',
  initial: 'choosing',
  states: {
    choosing: {
      description: 'Each recovery has a limited number of tries',
      always: [
        { guard: 'trialWasRefused', target: 'repairing', actions: 'noteRetryVerdict' },
        { guard: recoversBy('continue'), target: 'continuing', actions: 'countRecovery' },
        { guard: recoversBy('compact'), target: 'overflowing', actions: 'countRecovery' },
        { guard: recoversBy('repair'), target: 'repairing', actions: ['countRecovery', 'beginDiagnosis'] },
        { target: '#releasing' },
      ],
    },
    continuing: {
      description: 'The reply stopped short or said nothing, so a note asks the model to go on',
      entry: 'askToContinue',
      invoke: { id: 'noteFlush', src: 'flushJournal', input: resources, onDone: '#preparing', onError: fails },
    },
    overflowing: {
      description: 'The prompt was too long. Learn the real window, and measure again',
      entry: ['endDiagnosis', 'learnFromOverflow'],
      invoke: {
        id: 'remeasure',
        src: 'prepareRequest',
        input: inputs.history,
        onDone: [
          { guard: { type: 'cannotFit', params: output }, target: '#releasing' },
          { guard: { type: 'cappingWasEnough', params: output }, target: '#preparing', actions: notePreparation },
          { target: '#compacting', actions: [notePreparation, { type: 'beginCompaction', params: 'overflow' }] },
        ],
        onError: fails,
      },
    },
    repairing,
  },
});
