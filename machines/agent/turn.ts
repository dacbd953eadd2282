import { output } from '../contract/effect.ts';
import * as inputs from './inputs.ts';
import { agentSetup } from './setup.ts';
import { ignoresStale, noteError, stopsTurn } from './transitions.ts';

const notesTurn = [
  { type: 'noteTurn', params: output },
  { type: 'collectText', params: output },
] as const;

/** The states inside follow the `turn` actor, which decides. They are here to be the agent's phase. */
export const turn = agentSetup.createStateConfig({
  id: 'turnOfRun',
  description: 'One request with its retries, and the calls of its reply',
  entry: 'countTurn',
  invoke: {
    id: 'turn',
    src: 'turn',
    input: inputs.turn,
    onDone: [
      {
        guard: { type: 'turnHasReply', params: output },
        target: 'deciding',
        actions: [...notesTurn, 'forgetMendedFailures'],
      },
      { target: 'deciding', actions: notesTurn },
    ],
    onError: { target: 'releasing', actions: ['answerOpenRound', noteError] },
  },
  on: {
    'turn.output': [
      { guard: 'trialIsAccepted', actions: ['storeTrial', 'endDiagnosis', 'takeTurnOutput'] },
      { actions: 'takeTurnOutput' },
    ],
    'turn.asking': [{ guard: 'isAnsweredAlready', actions: 'forwardAnswer' }, { actions: 'announceRequest' }],
    'answer.accepted': [ignoresStale, { actions: ['recordAnswer', 'forwardAnswer'] }],
    'turn.detached': { actions: 'runInBackground' },
    'run.stop': { target: '.aborting', ...stopsTurn['run.stop'] },
    'store.failed': { target: '.aborting', ...stopsTurn['store.failed'] },
  },
  initial: 'requesting',
  states: {
    requesting: {
      initial: 'streaming',
      always: { guard: 'hasOpenCalls', target: 'toolExecuting' },
      on: {
        'turn.streaming': '.streaming',
        'turn.streamingFallback': '.streamingFallback',
        'turn.waitingForCapacity': '.waitingForCapacity',
        'turn.backingOff': '.backingOff',
        'turn.modelFallback': [
          { guard: 'fellBackFromCurrentModel', target: '.modelFallback', actions: 'keepFallback' },
          { description: '`configure` has chosen another model since', target: '.modelFallback' },
        ],
      },
      states: {
        streaming: { tags: 'streaming' },
        streamingFallback: { tags: 'streamingFallback' },
        waitingForCapacity: { tags: 'waitingForCapacity' },
        backingOff: { tags: 'backingOff' },
        modelFallback: { tags: 'modelFallback' },
      },
    },
    toolExecuting: {
      tags: 'toolExecuting',
      on: { 'turn.awaitingApproval': 'awaitingApproval', 'turn.aborting': 'aborting' },
    },
    awaitingApproval: {
      initial: 'busy',
      states: {
        busy: {
          description: 'A call still runs in the background',
          tags: 'toolExecuting',
          always: { guard: 'hasNoBackgroundCalls', target: 'still' },
        },
        still: { description: 'Nothing runs until the host answers', tags: 'awaitingApproval' },
      },
      always: {
        description: 'The last answer is on its way to the call',
        guard: 'nothingIsPending',
        target: 'toolExecuting',
      },
      on: { 'turn.toolExecuting': 'toolExecuting' },
    },
    aborting: { description: 'Wait for the turn to give each call its result', tags: 'aborting' },
  },
});
