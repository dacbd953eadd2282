import { type ActionFunction, assertEvent, assign, type ParameterizedObject, sendParent, sendTo, setup } from 'xstate';
import { callbackEffect, promiseEffect } from '../contract/effect.ts';
import { describeError } from '../contract/failure.ts';
import { resultFor, synthesised } from '../messages/results.ts';
import { LONGEST_DELAY_MS, type Resources } from '../contract/settings.ts';
import type {
  CallContext,
  CallEvent,
  CallInput,
  CallReport,
  Outcome,
  RunToolCommand,
  Traits,
  ValidCall,
  Validation,
  ValidationInput,
  Verdict,
} from './contract.ts';
import {
  barOf,
  barred,
  moved,
  startEntry,
  startSignal,
  inBackground,
  nextRequest,
  blocked,
  cancelledBeforeStart,
  finished,
  interrupted,
  mustAsk,
  outlived,
  refused,
  unknownOutcome,
  wasEdited,
} from './decisions.ts';

type Params = ParameterizedObject['params'];
type CallAction<TParams extends Params> = ActionFunction<
  CallContext,
  CallEvent,
  CallEvent,
  TParams,
  never,
  never,
  never,
  never,
  never
>;
type Build<TParams, TResult> = (context: CallContext, event: CallEvent, params: TParams) => TResult;
type WithoutKey<T> = T extends unknown ? Omit<T, 'key'> : never;

/** An action that tells the turn something. */
const report = (build: Build<undefined, WithoutKey<CallReport>>): CallAction<undefined> =>
  sendParent<CallContext, CallEvent, undefined, CallReport, CallEvent, never>(({ context, event }) => ({
    ...build(context, event, undefined),
    key: context.key,
  }));

/** An action that changes some fields of the context. */
const note = <TParams extends Params = undefined>(build: Build<TParams, Partial<CallContext>>): CallAction<TParams> =>
  assign<CallContext, CallEvent, TParams, CallEvent, never>(({ context, event }, params) =>
    build(context, event, params),
  );

/** An action that decides how the call ends. */
const conclude = <TParams extends Params = undefined>(build: Build<TParams, Outcome>): CallAction<TParams> =>
  note<TParams>((context, event, params) => ({ outcome: build(context, event, params) }));

export const callSetup = setup({
  types: {} as { context: CallContext; events: CallEvent; input: CallInput },
  actors: {
    validateInput: promiseEffect<Validation, ValidationInput>('validateInput'),
    authorize: promiseEffect<Verdict, ValidCall>('authorize'),
    awaitLingeringWrites: promiseEffect<boolean | void, ValidCall>('awaitLingeringWrites'),
    flushJournal: promiseEffect<void, Resources>('flushJournal'),
    runTool: callbackEffect<RunToolCommand, ValidCall>('runTool'),
  },
  delays: {
    toolTimeout: ({ context }) => Math.min(context.traits.timeoutMs, LONGEST_DELAY_MS),
    cancelGrace: ({ context }) => context.settings.cancelGraceMs,
    lingeringWriteWait: ({ context }) => context.settings.lingeringWriteWaitMs,
  },
  guards: {
    startedBefore: ({ context }) => context.started !== undefined,
    writeStartedBefore: ({ context: { started } }, validation: Validation) =>
      started === 'write' || (started !== undefined && validation.ok && validation.traits.effect === 'write'),
    isInvalid: (_, validation: Validation) => !validation.ok,
    // Nobody is asked about a call that could not start anyway.
    needsVerdict: ({ context }) =>
      context.settings.hasPolicy && !context.verdict && !context.requested && !barOf(context),
    policyDenies: (_, verdict: Verdict) => verdict.decision === 'deny',
    mustAsk: ({ context }) => mustAsk(context),
    hasReusableResult: ({ context }) => context.reuse !== undefined && !wasEdited(context),
    isRead: ({ context }) => context.traits.effect === 'read',
    isReady: ({ context }) => context.ready !== undefined,
    wasRequested: ({ context }) => context.requested === true,
    isAnsweredBy: ({ context }, who: Traits['answeredBy']) => context.traits.answeredBy === who,
    modelHasMissedOutcome: (_, hasMissed: boolean | void) => hasMissed === true,
    isBarred: ({ context }) => barOf(context) !== undefined,
    isMove: ({ context }) => context.traits.forPlaybook?.isMove === true,
    startIsStored: ({ context: { traits } }) => traits.effect !== 'read' || traits.forPlaybook !== undefined,
    userDenies: ({ event }) => event.type === 'answer' && !event.answer.approved,
    userEditsInput: ({ event }) => event.type === 'answer' && event.answer.approved && event.answer.input !== undefined,
    mayRunAgainLater: ({ context }) => context.cause === 'background' && context.traits.effect !== 'write',
    toolSucceeded: ({ event }) => event.type === 'tool.finished' && !event.isError,
  },
  actions: {
    noteValidation: note((_context, _event, validation: Validation) => ({
      cancelsSiblings: validation.cancelsSiblings,
      ...(validation.ok && { parsed: validation.parsed, traits: validation.traits }),
    })),
    noteClearance: note((_, event) => {
      assertEvent(event, 'cleared');
      return { reuse: event.reuse };
    }),
    noteVerdict: note((_context, _event, verdict: Verdict) => ({ verdict })),
    noteApproval: note(() => ({ approval: {} })),
    // The policy judges the edited input too. It can still deny, but it cannot ask again.
    noteEditedInput: note((_, event) => {
      assertEvent(event, 'answer');
      return { approval: event.answer.approved ? { input: event.answer.input } : undefined, verdict: undefined };
    }),
    noteRequested: note(() => ({ requested: true })),
    noteResponse: note((_, event) => {
      assertEvent(event, 'answer');
      return { response: event.answer };
    }),
    noteCause: note((_, event) => ({ cause: event.type === 'cancel' ? event.cause : ('timeout' as const) })),

    requestClearance: report(({ traits }) => ({
      type: 'call.queued',
      traits,
      needsReply: traits.answeredBy !== undefined,
    })),
    requestStoredReply: report(({ traits }) => ({ type: 'call.queued', traits, needsReply: true })),
    storeRequest: report((context) => ({
      type: 'call.entry',
      entry: { type: 'asked', request: nextRequest(context) },
      signal: mustAsk(context) ? undefined : startSignal(context),
    })),
    askHost: report((context) => ({ type: 'call.asking', request: nextRequest(context) })),
    storeStart: report((context) => ({ type: 'call.entry', entry: startEntry(context), signal: startSignal(context) })),
    withdrawStart: report(({ call }) => ({ type: 'call.entry', entry: { type: 'unstarted', toolUseId: call.id } })),
    relayProgress: report(({ call }, event) => {
      assertEvent(event, 'tool.progress');
      return { type: 'call.progress', toolUseId: call.id, data: event.data };
    }),
    relaySpend: report((_, event) => {
      assertEvent(event, 'tool.spent');
      return { type: 'call.entry', entry: { type: 'spent', spend: event.spend } };
    }),
    relayRequest: report(({ call }, event) => {
      assertEvent(event, 'tool.asking');
      return { type: 'call.asking', request: { ...event.request, parentToolUseId: call.id } };
    }),
    reportOutcome: report(({ outcome }) => ({ type: 'call.settled', outcome })),

    relayToTool: sendTo('tool', ({ event }) => event),
    signalTool: sendTo('tool', ({ context }) => ({ type: 'cancel', cause: context.cause })),

    answerUnknownAfterCrash: conclude(unknownOutcome),
    answerInvalid: conclude((context, _, validation: Validation) =>
      refused(context, validation.ok ? '' : validation.problem),
    ),
    answerPolicyDenied: conclude((context, _, verdict: Verdict) =>
      refused(context, synthesised.denied(verdict.message)),
    ),
    answerUserDenied: conclude((context, event) => {
      assertEvent(event, 'answer');
      return refused(
        context,
        synthesised.denied((!event.answer.approved && event.answer.message) || 'The user declined it.'),
      );
    }),
    answerBarred: conclude(barred),
    answerMoved: conclude(moved),
    answerBlocked: conclude(blocked),
    answerOvertaken: conclude((context) => ({ ...refused(context, synthesised.overtaken), cancels: 'later' })),
    answerInBackground: conclude(inBackground),
    answerNeverStarted: conclude((context, event) =>
      cancelledBeforeStart(context, event.type === 'cancel' ? event.cause : 'failure'),
    ),
    answerWithReusedResult: conclude(({ call, reuse }) => ({
      result: resultFor(call, reuse ?? '', false),
      genuine: true,
    })),
    answerWithResult: conclude((context, event) => {
      assertEvent(event, 'tool.finished');
      return finished(context, event);
    }),
    answerWithCrash: conclude((context, _, error: unknown) =>
      finished(context, { content: describeError(error), isError: true }),
    ),
    answerInterrupted: conclude((context, event) =>
      interrupted(context, event.type === 'tool.finished' ? event : undefined),
    ),
    answerOutcomeUnknown: conclude(outlived),
  },
});
