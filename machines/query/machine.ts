import { querySetup } from './setup.ts';

const aborted = { target: 'ended', actions: 'endAsAborted' } as const;

const untilTaken = {
  taken: { target: 'following', actions: 'noteRun' },
  withdrawn: aborted,
  cancel: { target: 'ended', actions: ['withdraw', 'endAsAborted'] },
} as const;

/** One `query`: it follows the run that takes its prompt or, with no prompt, the next run, and ends with one result. */
export const queryMachine = querySetup.createMachine({
  id: 'query',
  context: ({ input }) => ({ ...input, runId: input.uuid, result: undefined }),
  invoke: { id: 'agent', src: 'agent', input: ({ context }) => context },
  on: {
    stopped: [
      { guard: 'stoppedInOwnRun', target: '.ended', actions: 'endWhereRunStopped' },
      { ...aborted, target: '.ended' },
    ],
    dead: { target: '.ended', actions: 'endAsError' },
  },
  initial: 'ready',
  states: {
    ready: {
      description: 'Nothing has been sent',
      on: { start: [{ guard: 'hasPrompt', target: 'waiting' }, { target: 'joining' }], cancel: aborted },
    },
    waiting: {
      description: 'The prompt waits for a run',
      entry: 'sendPrompt',
      on: { ...untilTaken, repeated: 'joining', held: { target: 'withdrawing', actions: 'endAsHeld' } },
    },
    withdrawing: {
      description: 'Nothing would start the prompt, unless a `continue` that was sent earlier takes it first',
      entry: 'withdraw',
      on: { taken: 'following', withdrawn: 'ended', cancel: 'ended' },
    },
    joining: {
      description: 'With no prompt, or one whose id the session has seen, the agent says which run to follow',
      entry: 'askToFollow',
      on: {
        ...untilTaken,
        held: { target: 'ended', actions: 'endAsHeld' },
        over: { target: 'ended', actions: 'endAsBefore' },
      },
    },
    following: {
      description: "The run's events go to the consumer. After a cancel its result still comes",
      on: { result: { target: 'ended', actions: 'endWithResult' }, cancel: { actions: 'abortRun' } },
    },
    ended: { type: 'final' },
  },
});
