import { output, resources } from '../contract/effect.ts';
import type { Recovery } from './contract.ts';
import * as inputs from './inputs.ts';
import { agentSetup } from './setup.ts';
import { fails } from './transitions.ts';

const notePreparation = { type: 'notePreparation', params: output } as const;

const recoversBy = (
  params: Recovery,
): { guard: { type: 'recoversBy'; params: Recovery }; actions: 'countRecovery' } => ({
  guard: { type: 'recoversBy', params },
  actions: 'countRecovery',
});

const mends = {
  src: 'mendHistory',
  input: inputs.mending,
  onDone: [
    {
      guard: { type: 'editsHistory', params: output },
      target: '#preparing',
      actions: { type: 'applyMend', params: output },
    },
    { target: '#releasing' },
  ],
  onError: fails,
} as const;

export const recovering = agentSetup.createStateConfig({
  description: 'A failure is withheld from the host while its cause is mended',
  tags: 'recovering',
  initial: 'choosing',
  states: {
    choosing: {
      description: 'Each recovery has a limited number of tries',
      always: [
        { ...recoversBy('continue'), target: 'continuing' },
        { ...recoversBy('compact'), target: 'overflowing' },
        { ...recoversBy('replaceMedia'), target: 'replacingMedia' },
        { ...recoversBy('stripThinking'), target: 'strippingThinking' },
        { target: '#releasing' },
      ],
    },
    continuing: {
      description: 'The reply stopped short, so a note asks the model to go on',
      entry: 'askToContinue',
      invoke: { id: 'noteFlush', src: 'flushJournal', input: resources, onDone: '#preparing', onError: fails },
    },
    overflowing: {
      description: 'The prompt was too long. Learn the real window, and measure again',
      entry: 'learnFromOverflow',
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
    replacingMedia: {
      description: 'Replace refused media with a note, for good',
      invoke: { id: 'mediaMend', ...mends },
    },
    strippingThinking: {
      description: 'Remove thinking that the API no longer accepts, for good',
      invoke: { id: 'thinkingMend', ...mends },
    },
  },
});
