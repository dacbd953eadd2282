import { error, output } from '../contract/effect.ts';
import type { CallContext, ValidCall } from './contract.ts';
import { initialContext, wasEdited } from './decisions.ts';
import { callSetup } from './setup.ts';

type Args = { context: CallContext };

const validCall = ({ context: { scope, call, parsed, traits } }: Args): ValidCall => ({ scope, call, parsed, traits });
const port = ({ context }: Args): CallContext['scope']['port'] => context.scope.port;

const neverStarts = { target: 'settled', actions: 'answerNeverStarted' } as const;
const neverStartsAfterAll = [
  { guard: 'startedBefore', ...neverStarts },
  { target: 'settled', actions: ['withdrawStart', 'answerNeverStarted'] },
] as const;

/** One call, from its closed block to its result. The turn says when it may start. */
export const toolCallMachine = callSetup.createMachine({
  id: 'toolCall',
  context: ({ input }) => initialContext(input),
  initial: 'validating',
  states: {
    validating: {
      description: 'Find the tool, check the input and work out the effect',
      invoke: {
        id: 'validation',
        src: 'validateInput',
        input: ({ context }) => ({
          scope: context.scope,
          call: context.call,
          input: wasEdited(context) ? context.approval?.input : context.call.input,
          malformed: context.malformed === true,
        }),
        onDone: [
          {
            guard: 'writeStartedBefore',
            target: 'settled',
            actions: [{ type: 'noteValidation', params: output }, 'answerUnknownAfterCrash'],
          },
          {
            guard: { type: 'isInvalid', params: output },
            target: 'settled',
            actions: [
              { type: 'noteValidation', params: output },
              { type: 'answerInvalid', params: output },
            ],
          },
          { target: 'queued', actions: { type: 'noteValidation', params: output } },
        ],
        onError: neverStarts,
      },
      on: { cancel: neverStarts },
    },
    queued: {
      description: 'Wait for earlier calls, for a free slot, or for the reply to be stored',
      entry: 'requestClearance',
      on: {
        cleared: [
          { guard: 'needsVerdict', target: 'authorizing', actions: 'noteClearance' },
          { guard: 'isPlainRead', target: 'running' },
          { target: 'choosing', actions: 'noteClearance' },
        ],
        cancel: neverStarts,
      },
    },
    authorizing: {
      description: "Ask the host's policy, as late as possible, so that it sees what earlier calls did",
      invoke: {
        id: 'policy',
        src: 'authorize',
        input: validCall,
        onDone: [
          {
            guard: { type: 'policyDenies', params: output },
            target: 'settled',
            actions: { type: 'answerPolicyDenied', params: output },
          },
          { target: 'choosing', actions: { type: 'noteVerdict', params: output } },
        ],
        onError: {
          target: 'settled',
          actions: {
            type: 'answerPolicyDenied',
            params: { decision: 'deny', message: 'The permission check failed.' },
          },
        },
      },
      on: { cancel: neverStarts },
    },
    choosing: {
      description: 'Choose what must still happen before the tool runs',
      always: [
        { guard: 'asksBeforeReplyIsStored', target: 'queued' },
        { guard: 'mustAsk', target: 'recordingRequest' },
        { guard: 'hasReusableResult', target: 'settled', actions: 'answerWithReusedResult' },
        { guard: 'isRead', target: 'running' },
        { guard: 'isExclusive', target: 'awaitingEarlierWrites' },
        { target: 'recordingStart' },
      ],
    },
    recordingRequest: {
      description: 'Store the approval request, so that another process can take the answer',
      entry: 'storeRequest',
      invoke: {
        id: 'requestFlush',
        src: 'flushJournal',
        input: port,
        onDone: 'awaitingApproval',
        onError: neverStarts,
      },
      on: { cancel: neverStarts },
    },
    awaitingApproval: {
      description: 'Wait for the host, with no time limit',
      entry: 'askHost',
      on: {
        answer: [
          { guard: 'userDenies', target: 'settled', actions: 'answerUserDenied' },
          { guard: 'userEditsInput', target: 'validating', actions: 'noteEditedInput' },
          { target: 'choosing', actions: 'noteApproval' },
        ],
        cancel: neverStarts,
      },
    },
    awaitingEarlierWrites: {
      description: 'Wait a bounded time for writes that outlived their cancellation',
      invoke: {
        id: 'lingering',
        src: 'awaitLingeringWrites',
        input: port,
        onDone: 'recordingStart',
        onError: neverStarts,
      },
      after: { lingeringWriteWait: { target: 'settled', actions: 'answerBlocked' } },
      on: { cancel: neverStarts },
    },
    recordingStart: {
      description: 'Store that the call starts, so that no crash can repeat a write',
      entry: 'storeStart',
      invoke: { id: 'startFlush', src: 'flushJournal', input: port, onDone: 'running', onError: neverStartsAfterAll },
      on: { cancel: neverStartsAfterAll },
    },
    running: {
      invoke: {
        id: 'tool',
        src: 'runTool',
        input: validCall,
        onError: { target: 'settled', actions: { type: 'answerWithCrash', params: error } },
      },
      on: {
        'tool.progress': { actions: 'relayProgress' },
        'tool.spent': { actions: 'relaySpend' },
      },
      initial: 'active',
      states: {
        active: {
          description: 'The tool runs',
          after: { toolTimeout: 'cancelling' },
          on: {
            'tool.finished': { target: '#toolCall.settled', actions: 'answerWithResult' },
            'tool.asking': { actions: 'relayRequest' },
            answer: { actions: 'relayAnswer' },
            cancel: 'cancelling',
          },
        },
        cancelling: {
          description: 'The tool has been signalled. Wait a grace period for its real outcome',
          entry: ['noteCause', 'signalTool'],
          after: { cancelGrace: { target: '#toolCall.settled', actions: 'answerStopped' } },
          on: {
            'tool.finished': [
              { guard: 'toolSucceeded', target: '#toolCall.settled', actions: 'answerWithResult' },
              { target: '#toolCall.settled', actions: 'answerStopped' },
            ],
          },
        },
      },
    },
    // Not final: the turn stops this actor on its report, and may itself have ended before a done event could arrive.
    settled: { description: 'The call has its result, or is left open for another actor', entry: 'reportOutcome' },
  },
});
