import { output } from '../contract/effect.ts';
import * as inputs from './inputs.ts';
import { agentSetup } from './setup.ts';
import { asideFails, endAs, fails, stopsTurn } from './transitions.ts';

const noteStep = { type: 'noteCompactionStep', params: output } as const;
const doneIfItFits = { guard: { type: 'fits', params: output }, target: 'compacted', actions: noteStep } as const;

export const compacting = agentSetup.createStateConfig({
  id: 'compacting',
  description: 'Shrink the history, lightest step first, until it fits',
  tags: 'compacting',
  initial: 'snipping',
  states: {
    snipping: {
      description: 'Cut rounds that no longer matter',
      invoke: {
        id: 'snip',
        src: 'compactHistory',
        input: inputs.compactionStep('snip'),
        onDone: [doneIfItFits, { target: 'microcompacting', actions: noteStep }],
        onError: fails,
      },
    },
    microcompacting: {
      description: 'Clear the bodies of old results',
      invoke: {
        id: 'microcompact',
        src: 'compactHistory',
        input: inputs.compactionStep('microcompact'),
        onDone: [doneIfItFits, { target: 'collapsing', actions: noteStep }],
        onError: fails,
      },
    },
    collapsing: {
      description: 'Fold finished rounds into digests',
      invoke: {
        id: 'collapse',
        src: 'compactHistory',
        input: inputs.compactionStep('collapse'),
        onDone: [doneIfItFits, { target: 'autocompacting', actions: noteStep }],
        onError: fails,
      },
    },
    autocompacting: {
      description: 'Plan a summary request that fits or, given the summary, put it in place',
      invoke: {
        id: 'autocompact',
        src: 'compactHistory',
        input: inputs.compactionStep('autocompact'),
        onDone: [
          {
            guard: { type: 'cannotAffordSummary', params: output },
            target: '#finishing',
            actions: [noteStep, endAs('max_budget')],
          },
          { guard: { type: 'needsSummary', params: output }, target: 'summarising', actions: noteStep },
          { target: 'checking', actions: noteStep },
        ],
        onError: fails,
      },
    },
    summarising: {
      description: 'The model writes the summary, with the retries of any turn',
      invoke: {
        id: 'turn',
        src: 'turn',
        input: inputs.summaryTurn,
        onDone: [
          ...asideFails,
          { guard: { type: 'ranOutOfRequests', params: output }, target: '#finishing', actions: endAs('max_requests') },
          {
            guard: { type: 'summaryOverflowed', params: output },
            target: 'autocompacting',
            actions: 'noteSummaryOverflow',
          },
          {
            guard: { type: 'summaryIsWhole', params: output },
            target: 'autocompacting',
            actions: { type: 'noteSummary', params: output },
          },
          { target: 'checking', actions: { type: 'noteSummaryFailure', params: output } },
        ],
        onError: fails,
      },
      on: { 'turn.output': { actions: 'relayCost' }, ...stopsTurn },
    },
    checking: {
      description: 'Only a history that the API has refused is cut without a summary',
      always: [{ guard: 'mustShrink', target: 'truncating' }, { target: 'compacted' }],
    },
    truncating: {
      description: 'The last resort, which needs no model: drop the oldest messages',
      invoke: {
        id: 'truncate',
        src: 'compactHistory',
        input: inputs.compactionStep('truncate'),
        onDone: { target: 'compacted', actions: noteStep },
        onError: fails,
      },
    },
    compacted: {
      description: 'Without a gain, a withheld overflow is released',
      entry: 'noteCompacted',
      always: [
        { guard: 'compactionFailed', target: '#releasing' },
        { guard: 'onlyCompacts', target: '#finishing' },
        { target: '#preparing' },
      ],
    },
  },
});
