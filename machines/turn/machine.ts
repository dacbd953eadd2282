import { error } from '../contract/effect.ts';
import type { ModelRequest, TurnContext } from './contract.ts';
import { turnSetup } from './setup.ts';

const request =
  (stream: boolean) =>
  ({ context: { scope, model, messages, container, purpose } }: { context: TurnContext }): ModelRequest => ({
    scope,
    model,
    messages,
    container,
    purpose,
    stream,
  });

const modelEnds = {
  onDone: { target: '#turn.discarding', actions: 'noteEarlyEnd' },
  onError: { target: '#turn.discarding', actions: { type: 'noteCrash', params: error } },
} as const;

const whileReplying = {
  'model.block': { actions: 'takeBlock' },
  'model.done': [
    { guard: 'replyIsVoid', target: '#turn.discarding', actions: 'noteVoidReply' },
    { guard: 'allCallsSettled', target: '#turn.completed', actions: 'acceptReply' },
    { guard: 'callsWaitForReply', target: 'recording', actions: 'acceptReply' },
    { target: 'finished', actions: 'acceptReply' },
  ],
  'model.failed': { target: '#turn.discarding', actions: 'noteFailure' },
} as const;

const whileCallsRun = {
  'call.entry': { actions: 'relayEntry' },
  'call.progress': { actions: 'relayProgress' },
} as const;

/** One request with its retries, and the calls of the reply that counts. */
export const turnMachine = turnSetup.createMachine({
  id: 'turn',
  context: ({ input }) => ({
    ...input,
    uuidsUsed: 0,
    retries: 0,
    overloads: 0,
    fellBackFrom: undefined,
    failure: undefined,
    delayMs: 0,
    draft: undefined,
    blocks: [],
    calls: [],
    reusable: [],
    reply: input.round && { stopReason: 'tool_use', text: '' },
    replyStored: input.round !== undefined,
    callsWereOpen: false,
  }),
  output: ({ context: { model, fellBackFrom, reply, calls, callsWereOpen, failure } }) => ({
    model,
    fellBackFrom,
    reply,
    hadCalls: calls.length > 0,
    callsWereOpen,
    failure,
  }),
  initial: 'starting',
  states: {
    starting: {
      description: 'Take up the open calls of a stored reply, or make a request',
      always: [
        { guard: 'resumesRound', target: 'attempt.model.finished', actions: 'admitStoredCalls' },
        { target: 'attempt' },
      ],
    },
    attempt: {
      type: 'parallel',
      states: {
        model: {
          initial: 'streaming',
          states: {
            streaming: {
              description: 'The model writes, and each block is announced as it closes',
              entry: 'announceStream',
              invoke: { id: 'stream', src: 'model', input: request(true), ...modelEnds },
              on: { 'model.live': { actions: 'takeLiveEvents' }, ...whileReplying },
            },
            streamingFallback: {
              description: 'The stream broke, so the same model is asked again without streaming',
              entry: ['planPlainRequest', 'announcePlainRequest'],
              invoke: { id: 'plainRequest', src: 'model', input: request(false), ...modelEnds },
              on: whileReplying,
            },
            recording: {
              description: 'Store the reply before a write starts or a call asks',
              invoke: {
                id: 'replyFlush',
                src: 'flushJournal',
                input: ({ context }) => context.scope.port,
                onDone: { target: 'finished', actions: 'noteReplyStored' },
                onError: { target: '#turn.aborting', actions: { type: 'noteCrash', params: error } },
              },
            },
            finished: { description: 'The reply is whole and stored, and any call may start' },
          },
        },
        tools: {
          initial: 'idle',
          states: {
            idle: {
              description: 'No call is open',
              always: { guard: 'hasUnsettledCalls', target: 'toolExecuting' },
            },
            toolExecuting: {
              description: 'Reads start as their block closes, and other calls once the reply is stored',
              always: { guard: 'onlyReplyIsOpen', target: 'idle' },
              on: {
                ...whileCallsRun,
                'call.queued': { actions: 'queueCall' },
                'call.asking': { actions: ['relayRequest', 'startCalls'] },
                'call.settled': { actions: 'settleCall' },
                answer: { actions: ['relayAnswer', 'startCalls'] },
              },
            },
          },
        },
      },
      always: { guard: 'roundIsOver', target: 'completed' },
      on: {
        abort: [
          { guard: 'replyIsWhole', target: 'aborting' },
          { target: 'aborting', actions: ['keepPartialReply', 'chargeUsage', 'publishResults'] },
        ],
      },
    },
    discarding: {
      description: 'Take back what this attempt announced, then choose how to go on',
      entry: ['chargeUsage', 'keepFinishedReads', 'answerOpenCalls', 'tombstoneAttempt'],
      always: [
        { guard: 'budgetIsSpent', target: 'failed', actions: 'noteBudgetSpent' },
        { guard: 'needsAnotherModel', target: 'modelFallback' },
        { guard: 'streamBroke', target: 'attempt.model.streamingFallback' },
        { guard: 'mayRetry', target: 'backingOff' },
        { target: 'failed' },
      ],
    },
    backingOff: {
      description: 'Wait, then stream again',
      entry: 'planRetry',
      after: { backoff: 'attempt' },
      on: { abort: 'aborted' },
    },
    modelFallback: {
      description: 'The model stays unavailable, so the next one takes over for the rest of the run',
      entry: 'switchModel',
      after: { handover: 'attempt' },
      on: { abort: 'aborted' },
    },
    aborting: {
      description: 'Signal the open calls, and wait until each has its result',
      entry: 'cancelCalls',
      always: { guard: 'allCallsSettled', target: 'aborted' },
      on: {
        ...whileCallsRun,
        'call.settled': { actions: ['noteOutcome', 'publishResults'] },
      },
    },
    completed: { type: 'final' },
    aborted: { type: 'final' },
    failed: { type: 'final' },
  },
});
