import { error, output, resources } from '../contract/effect.ts';
import type { CallContext, ValidationInput, ValidCall } from './contract.ts';
import { initialContext, wasEdited } from './decisions.ts';
import { callSetup } from './setup.ts';

type Args = { context: CallContext };

function toValidate({ context }: Args): ValidationInput {
  const { resources, settings, runId, call, approval } = context;
  return { resources, settings, runId, call, input: wasEdited(context) ? approval?.input : call.input };
}

function validCall({ context: { resources, settings, runId, call, parsed, traits, response } }: Args): ValidCall {
  return { resources, settings, runId, call, parsed, traits, response };
}

const neverStarts = { target: 'settled', actions: 'answerNeverStarted' } as const;
const neverStartsAfterAll = [
  { guard: 'startedBefore', ...neverStarts },
  { target: 'settled', actions: ['withdrawStart', 'answerNeverStarted'] },
] as const;

/** A read or an idempotent call that is stopped for a handover gets no result: the next actor runs it again. */
const handsOver = { guard: 'mayRunAgainLater', target: '#toolCall.settled' } as const;

const asksHost = { guard: { type: 'isAnsweredBy', params: 'host' }, target: 'recordingRequest' } as const;

const detaches = { guard: { type: 'isAnsweredBy', params: 'background' }, target: 'detaching' } as const;

const refusesBarred = {
  description: 'Its tool is not offered now, or the playbook does not allow it',
  guard: 'isBarred',
  target: 'settled',
  actions: 'answerBarred',
} as const;

/** One call, from its closed block to its result. The turn says when it may start. */
export const toolCallMachine = callSetup.createMachine({
  id: 'toolCall',
  context: ({ input }) => initialContext(input),
  initial: 'starting',
  states: {
    starting: { always: [{ guard: 'isReady', target: 'running' }, { target: 'validating' }] },
    validating: {
      description: 'Find the tool, check the input and work out the effect',
      invoke: {
        id: 'validation',
        src: 'validateInput',
        input: toValidate,
        onDone: [
          {
            guard: { type: 'writeStartedBefore', params: output },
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
      description: 'Wait until the turn clears this call: for earlier calls, a free slot, or the stored reply',
      entry: 'requestClearance',
      on: {
        cleared: [
          { guard: 'needsVerdict', target: 'authorizing', actions: 'noteClearance' },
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
        refusesBarred,
        { guard: 'mustAsk', target: 'queuedToAsk' },
        { guard: 'wasRequested', target: 'recordingRequest' },
        { guard: 'hasReusableResult', target: 'settled', actions: 'answerWithReusedResult' },
        { guard: 'startIsStored', target: 'awaitingEarlierWrites' },
        asksHost,
        detaches,
        { target: 'running' },
      ],
    },
    queuedToAsk: {
      description: 'Even a read asks only once its reply is stored, so it needs clearing again',
      entry: 'requestStoredReply',
      on: { cleared: [refusesBarred, { target: 'recordingRequest' }], cancel: neverStarts },
    },
    recordingRequest: {
      description: 'Store the request, so that another process can take the answer',
      entry: 'storeRequest',
      invoke: {
        id: 'requestFlush',
        src: 'flushJournal',
        input: resources,
        onDone: [{ guard: 'mustAsk', target: 'awaitingApproval' }, { target: 'awaitingHost' }],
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
    awaitingHost: {
      description: "Wait for the call's output, with no time limit. It then takes the way of any tool's",
      entry: ['noteRequested', 'askHost'],
      on: { answer: { target: 'running', actions: 'noteResponse' }, cancel: neverStarts },
    },
    awaitingEarlierWrites: {
      description: 'Wait a bounded time for writes that outlived their cancellation. If one goes on, the run fails',
      invoke: {
        id: 'lingering',
        src: 'awaitLingeringWrites',
        input: validCall,
        onDone: [
          { guard: { type: 'modelHasMissedOutcome', params: output }, target: 'settled', actions: 'answerOvertaken' },
          refusesBarred,
          { guard: 'isMove', target: 'settled', actions: 'answerMoved' },
          asksHost,
          { target: 'recordingStart' },
        ],
        onError: neverStarts,
      },
      after: { lingeringWriteWait: { target: 'settled', actions: 'answerBlocked' } },
      on: { cancel: neverStarts },
    },
    recordingStart: {
      description: 'Store that the call starts, so that no crash can repeat a write or a move of the playbook',
      entry: 'storeStart',
      invoke: {
        id: 'startFlush',
        src: 'flushJournal',
        input: resources,
        onDone: [
          {
            ...refusesBarred,
            description: 'The host has moved the playbook meanwhile',
            actions: ['withdrawStart', 'answerBarred'],
          },
          detaches,
          { target: 'running' },
        ],
        onError: neverStartsAfterAll,
      },
      on: { cancel: neverStartsAfterAll },
    },
    detaching: {
      description: 'The model is told that the call runs, and the agent starts another actor of this chart to run it',
      always: { target: 'settled', actions: 'answerInBackground' },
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
            answer: { actions: 'relayToTool' },
            'tool.updating': {
              description: 'A read changes the state only once its reply is stored',
              actions: 'requestStoredReply',
            },
            cleared: { actions: 'relayToTool' },
            cancel: 'cancelling',
          },
        },
        cancelling: {
          description:
            'The tool has been signalled. Wait a grace period for its real outcome, then call that of a write unknown',
          entry: ['noteCause', 'signalTool'],
          after: {
            cancelGrace: [
              handsOver,
              { guard: 'isRead', target: '#toolCall.settled', actions: 'answerInterrupted' },
              { target: '#toolCall.settled', actions: 'answerOutcomeUnknown' },
            ],
          },
          on: {
            'tool.finished': [
              { guard: 'toolSucceeded', target: '#toolCall.settled', actions: 'answerWithResult' },
              handsOver,
              { target: '#toolCall.settled', actions: 'answerInterrupted' },
            ],
          },
        },
      },
    },
    // Not final: the turn stops this actor on its report, and may itself have ended before a done event could arrive.
    settled: { description: 'The call has its result, or is left open for another actor', entry: 'reportOutcome' },
  },
});
