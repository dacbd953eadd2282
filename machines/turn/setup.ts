import { assertEvent, assign, fromEventObservable, not, sendParent, setup, stateIn } from 'xstate';
import { callbackEffect, promiseEffect } from '../contract/effect.ts';
import { toFailure } from '../contract/failure.ts';
import type { Phase } from '../contract/phase.ts';
import type { Resources } from '../contract/settings.ts';
import { stepActions } from '../contract/step.ts';
import { isToolUse } from '../messages/messages.ts';
import { synthesised } from '../messages/results.ts';
import { toolCallMachine } from '../tool-call/machine.ts';
import type {
  ModelEvent,
  ModelRequest,
  TurnContext,
  TurnEvent,
  TurnInput,
  TurnOutput,
  TurnReport,
} from './contract.ts';
import * as ledger from './ledger.ts';
import * as recovery from './recovery.ts';
import * as reply from './reply.ts';
import { type CallKind, callsWaitForStore, hasOpenCalls, nextCall, onlyApprovalsAreOpen } from './schedule.ts';
import { endsSequenceOf } from './toolset-order.ts';

const { act, actOn } = stepActions<TurnContext, TurnEvent>(({ events, entries, signals }) =>
  events.length + entries.length > 0 || signals
    ? [sendParent({ type: 'turn.output', events, entries, signals } satisfies TurnReport)]
    : [],
);

/** A summary may not call tools. */
const isCall = ({ context, event }: { context: TurnContext; event: TurnEvent }): boolean =>
  event.type === 'model.block' && isToolUse(event.block) && context.purpose === 'reply';

export const turnSetup = setup({
  types: {} as { context: TurnContext; events: TurnEvent; input: TurnInput; output: TurnOutput },
  actors: {
    model: fromEventObservable<ModelEvent, ModelRequest>(() => {
      throw new Error('The "model" actor has no implementation. Use createAgent().');
    }),
    awaitCapacity: callbackEffect<TurnEvent, ModelRequest>('awaitCapacity'),
    flushJournal: promiseEffect<void, Resources>('flushJournal'),
    toolCall: toolCallMachine,
  },
  delays: {
    backoff: ({ context }) => context.delayMs,
    capacityWait: ({ context }) => recovery.capacityWaitMs(context),
    // No wait is needed, but a state that is left at once would never show in a snapshot.
    nextTick: 0,
  },
  guards: {
    resumesRound: ({ context }) => context.round !== undefined,

    isFallbackBlock: ({ event }) => event.type === 'model.block' && event.block.type === 'fallback',
    isCallAfterFailedSibling: (args) =>
      isCall(args) &&
      args.context.calls.some(
        (earlier) =>
          earlier.outcome?.cancels || (args.event.type === 'model.block' && endsSequenceOf(earlier, args.event.block)),
      ),
    isCall,
    replyIsVoid: ({ event }) => event.type === 'model.done' && recovery.failureOfStop(event) !== undefined,
    summaryMadeCalls: ({ context, event }) => event.type === 'model.done' && recovery.summaryMadeCalls(context, event),
    stopForbidsCalls: ({ event }) => event.type === 'model.done' && !reply.allowsCalls(event.stopReason),
    lastCallWasCut: ({ context, event }) => event.type === 'model.done' && reply.lastCallWasCut(context, event),
    callsWaitForStore: ({ context }) => callsWaitForStore(context),
    replyIsStored: stateIn('#turn.attempt.model.finished'),

    hasOpenCalls: ({ context }) => hasOpenCalls(context),
    noCallIsOpen: not('hasOpenCalls'),
    mayStart: ({ context }, kind: CallKind) => nextCall[kind](context) !== undefined,
    onlyApprovalsAreOpen: ({ context }) => onlyApprovalsAreOpen(context),
    callsCanGoOn: not('onlyApprovalsAreOpen'),

    requestsAreSpent: ({ context }) => !context.resources.hasRequestsLeft(),
    mustWait: ({ context }) => context.resources.reasonToWait(context) !== undefined,
    hasFallback: ({ context }) => context.fallbackModels.length > 0,
    wasCrowdedOut: ({ context, event }) => recovery.wasCrowdedOut(context, event),
    budgetIsSpent: ({ context }) => recovery.budgetIsSpent(context),
    needsAnotherModel: ({ context }) => recovery.needsAnotherModel(context),
    streamBroke: ({ context }) => recovery.streamBroke(context),
    mayRetry: ({ context }) => recovery.mayRetry(context),
  },
  actions: {
    report: act(({ context: { model, fallbackModels }, actions }, phase: Phase) => {
      actions.push(sendParent({ type: `turn.${phase}`, model, nextModel: fallbackModels[0] }));
    }),

    countRequest: ({ context }) => context.resources.countRequest(),
    announceWait: act(recovery.announceWait),
    announceCacheLoss: actOn('model.cacheLost', ({ context: { runId, model }, events }, { cause }) =>
      events.push({ type: 'cache_lost', runId, model, cause }),
    ),
    announceStream: act((step) => recovery.beginAttempt(step, true)),
    announcePlainRequest: act((step) => recovery.beginAttempt(step, false)),
    noteDraft: assign(({ event }) => {
      assertEvent(event, 'model.live');
      return { draft: event.draft };
    }),
    announceLiveEvents: sendParent(({ context, event }) => {
      assertEvent(event, 'model.live');
      return { type: 'turn.output', entries: [], events: reply.liveEvents(context.runId, event) } satisfies TurnReport;
    }),
    announceBlock: actOn('model.block', reply.announceBlock),
    disownEarlierBlocks: act(reply.disownEarlierBlocks),
    retractAllCalls: act(reply.retractAllCalls),
    retractCutCall: act(reply.retractCutCall),
    chargeReply: actOn('model.done', reply.chargeReply),
    recordReply: actOn('model.done', reply.recordReply),
    keepPartialReply: act(reply.keepPartialReply),
    chargeAttempt: act((step, _, event) =>
      reply.chargeUsage(step, event.type === 'model.done' ? event : { usage: step.context.draft?.usage ?? {} }),
    ),

    admitCall: actOn('model.block', (step, { block }) => {
      if (isToolUse(block)) ledger.admitCall(step, block);
    }),
    answerAfterFailedSibling: actOn('model.block', (step, { block }) => {
      if (isToolUse(block)) ledger.answerAfterFailedSibling(step, block);
    }),
    admitStoredCalls: act(ledger.admitStoredCalls),
    noteQueued: actOn('call.queued', ledger.noteQueued),
    start: act((step, kind: CallKind) => ledger.startCall(step, nextCall[kind](step.context))),
    relayEntry: actOn('call.entry', ledger.relayEntry),
    relayProgress: actOn('call.progress', ({ context, events }, { toolUseId, data }) =>
      events.push({ type: 'progress', runId: context.runId, toolUseId, data }),
    ),
    relayRequest: actOn('call.asking', ledger.relayRequest),
    relayAnswer: actOn('answer', ledger.relayAnswer),
    noteOutcome: actOn('call.settled', ledger.noteOutcome),
    cancelDependants: actOn('call.settled', ledger.cancelDependants),
    publishResults: act(ledger.publishResults),
    buryRetractedCalls: act(ledger.buryRetractedCalls),

    noteOpenCalls: assign({ callsWereOpen: ({ context }) => hasOpenCalls(context) }),
    cancelCalls: act((step, _, event) => ledger.cancelCalls(step, event.type === 'abort' ? event.cause : 'failure')),
    cancelCallsForGood: actOn('abort', (step, { cause }) =>
      ledger.cancelCalls(step, cause === 'background' ? 'paused' : cause),
    ),

    noteFailure: actOn('model.failed', (step, { failure }) => recovery.noteFailure(step, failure)),
    noteVoidReply: actOn('model.done', (step, end) => {
      const failure = recovery.failureOfStop(end);
      if (failure) recovery.noteFailure(step, failure);
    }),
    forbidCalls: act(recovery.forbidCalls),
    noteNoCapacity: act(recovery.noteNoCapacity),
    noteEarlyEnd: act((step) =>
      recovery.noteFailure(step, { kind: 'unavailable', message: 'The model actor ended without a stop reason.' }),
    ),
    noteCrash: act((step, error: unknown) => recovery.noteFailure(step, toFailure(error))),
    noteBudgetSpent: assign({ failure: { kind: 'over_budget', message: 'maxCostUsd was reached before a retry.' } }),
    noteRequestsSpent: assign({ failure: { kind: 'over_requests', message: 'maxRequests was reached.' } }),
    keepFinishedReads: act(ledger.keepFinishedReads),
    answerOpenCalls: act((step) => ledger.retractCalls(step, step.context.calls, synthesised.discarded)),
    tombstoneAttempt: act(reply.tombstoneAttempt),
    planBackoff: act(recovery.planBackoff),
    countRetry: assign({ retries: ({ context }) => context.retries + 1 }),
    announceRetry: act(recovery.announceRetry),
    announceFallback: act<'streaming' | 'model'>(recovery.announceFallback),
    switchModel: act(recovery.switchModel),
  },
});
