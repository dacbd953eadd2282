import { resources } from '../contract/effect.ts';
import { agentSetup } from './setup.ts';
import { defers, ignoresRepeated, noteError, queuesPrompt, refusesInvalid, waitsForRewind } from './transitions.ts';

export const finishing = agentSetup.createStateConfig({
  id: 'finishing',
  description: 'The reason is settled, so it is too late to stop or to interrupt',
  tags: 'finishing',
  on: { 'run.stop': {}, prompt: [refusesInvalid, waitsForRewind, ignoresRepeated, queuesPrompt], continue: defers },
  initial: 'recording',
  states: {
    recording: {
      description: 'Say in the journal whether there is work left to continue',
      always: [
        { guard: 'hasBackgroundCalls', target: 'cancellingBackground' },
        { guard: 'onlyCompacts', target: 'storing' },
        { guard: 'workIsDone', target: 'storing', actions: { type: 'recordEnd', params: 'done' } },
        { guard: 'wasHandedOver', target: 'storing', actions: { type: 'recordEnd', params: 'open' } },
        { target: 'storing', actions: { type: 'recordEnd', params: 'cancelled' } },
      ],
    },
    cancellingBackground: {
      description: 'No call outlives its run. Each outcome is stored, for the model to see in a later one',
      entry: 'cancelBackground',
      always: { guard: 'hasNoBackgroundCalls', target: 'recording' },
    },
    storing: {
      description: 'Wait for the store',
      invoke: {
        id: 'finish',
        src: 'finishRun',
        input: resources,
        onDone: { actions: 'endRun' },
        onError: { actions: [noteError, 'endAsFailed', 'holdQueue', 'endRun'] },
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
