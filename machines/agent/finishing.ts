import { error, output } from '../contract/effect.ts';
import * as inputs from './inputs.ts';
import { agentSetup } from './setup.ts';
import { defers, ignoresRepeated, noteError, queuesPrompt, refusesInvalid } from './transitions.ts';

const failsLate = [noteError, 'endAsFailed', 'holdQueue'] as const;

export const finishing = agentSetup.createStateConfig({
  id: 'finishing',
  description: 'The reason is settled, so it is too late to stop or to interrupt',
  tags: 'finishing',
  on: { 'run.stop': {}, prompt: [refusesInvalid, ignoresRepeated, queuesPrompt], continue: defers },
  initial: 'recording',
  states: {
    recording: {
      description: 'Say in the journal whether there is work left to continue',
      always: [
        { guard: 'onlyCompacts', target: 'storing' },
        { guard: 'workIsDone', target: 'storing', actions: { type: 'recordEnd', params: 'done' } },
        { guard: 'isHandingOver', target: 'storing', actions: { type: 'recordEnd', params: 'open' } },
        { target: 'storing', actions: { type: 'recordEnd', params: 'cancelled' } },
      ],
    },
    storing: {
      description: 'Wait for the store, and validate the output',
      invoke: {
        id: 'finish',
        src: 'finishRun',
        input: inputs.finish,
        onDone: { actions: [{ type: 'noteOutput', params: output }, 'endRun'] },
        onError: [
          {
            guard: { type: 'outputIsInvalid', params: error },
            actions: [...failsLate, { type: 'recordEnd', params: 'cancelled' }, 'endRun'],
          },
          { actions: [...failsLate, 'endRun'] },
        ],
      },
      initial: 'waiting',
      states: {
        waiting: {
          always: [
            { guard: 'isCancelled', target: 'hurrying' },
            { guard: 'isHandingOver', target: 'handingOver' },
          ],
        },
        handingOver: {
          description: 'Another actor can go on only from what is stored, so a store that hangs is a failure',
          after: { closeWait: { actions: ['noteHungStore', 'endAsFailed', 'endRun'] } },
        },
        hurrying: {
          description: 'A store that hangs must not hold up a cancel',
          after: { cancelGrace: { actions: 'endRun' } },
        },
      },
    },
  },
});
