import { model, request } from './model.ts';
import { turnSetup } from './setup.ts';
import { tools } from './tools.ts';
import { publish, relaysReports, report } from './transitions.ts';

const streamsAgain = { target: 'starting', actions: report('streaming') } as const;

/** One request with its retries, and the calls of the reply that counts. */
export const turnMachine = turnSetup.createMachine({
  id: 'turn',
  options: { maxIterations: 100_000 },
  context: ({ input }) => ({
    ...input,
    uuidsUsed: 0,
    retries: 0,
    shortages: 0,
    failure: undefined,
    delayMs: 0,
    draft: undefined,
    blocks: [],
    calls: [],
    reusable: [],
    reply: input.round && { stopReason: 'tool_use', text: '' },
    cutCall: undefined,
    callsWereOpen: false,
  }),
  output: ({ context: { reply, cutCall, calls, callsWereOpen, failure } }) => ({
    reply,
    cutCall,
    hadCalls: calls.length > 0,
    callsWereOpen,
    failure: failure ?? calls.find(({ outcome }) => outcome?.failure)?.outcome?.failure,
  }),
  initial: 'starting',
  states: {
    starting: {
      description: 'Take up the open calls of a stored reply, or make a request if the run may',
      always: [
        { guard: 'resumesRound', target: 'attempt.model.finished', actions: 'admitStoredCalls' },
        { guard: 'requestsAreSpent', target: 'failed', actions: 'noteRequestsSpent' },
        { guard: 'mustWait', target: 'waitingForCapacity' },
        { target: 'attempt' },
      ],
    },
    waitingForCapacity: {
      description: 'Wait in line: a rate limit is near, or another request is writing the same prefix to the cache',
      entry: [report('waitingForCapacity'), 'announceWait'],
      invoke: { id: 'line', src: 'awaitCapacity', input: request(true) },
      after: {
        capacityWait: [
          { guard: 'hasFallback', target: 'modelFallback', actions: 'noteNoCapacity' },
          { target: 'failed', actions: 'noteNoCapacity' },
        ],
      },
      on: {
        'capacity.granted': [
          { guard: 'requestsAreSpent', target: 'failed', actions: 'noteRequestsSpent' },
          { target: 'attempt', actions: report('streaming') },
        ],
        abort: 'aborted',
      },
    },
    attempt: {
      type: 'parallel',
      states: { model, tools },
      onDone: 'completed',
      on: {
        abort: {
          description: 'The reply is whole. While the model writes, its own region takes the abort',
          target: 'aborting',
          actions: ['noteOpenCalls', 'cancelCalls'],
        },
      },
    },
    discarding: {
      description: 'Take back what this attempt announced, then choose how to go on',
      entry: ['chargeAttempt', 'keepFinishedReads', 'answerOpenCalls', 'publishResults', 'tombstoneAttempt'],
      always: [
        { guard: 'budgetIsSpent', target: 'failed', actions: 'noteBudgetSpent' },
        { guard: 'needsAnotherModel', target: 'modelFallback' },
        { guard: 'wasCrowdedOut', ...streamsAgain },
        { guard: 'streamBroke', target: 'attempt.model.streamingFallback' },
        { guard: 'mayRetry', target: 'backingOff' },
        { target: 'failed' },
      ],
    },
    backingOff: {
      description: 'Wait, then stream again',
      entry: [report('backingOff'), 'planBackoff', 'countRetry', 'announceRetry'],
      after: { backoff: streamsAgain },
      on: { abort: 'aborted' },
    },
    modelFallback: {
      description: 'The model stays unavailable, so the next one takes over for the rest of the run',
      entry: [report('modelFallback'), { type: 'announceFallback', params: 'model' }, 'switchModel'],
      after: { nextTick: streamsAgain },
      on: { abort: 'aborted' },
    },
    aborting: {
      description: 'Each open call has been cancelled. Start none, and wait until each has settled',
      always: { guard: 'noCallIsOpen', target: 'aborted' },
      on: { ...relaysReports, 'call.settled': { actions: ['noteOutcome', ...publish] } },
    },
    completed: { type: 'final' },
    aborted: { type: 'final' },
    failed: { type: 'final' },
  },
});
