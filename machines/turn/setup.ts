import {
  assign,
  fromEventObservable,
  sendParent,
  sendTo,
  setup,
  spawnChild,
  stopChild,
  type UnknownAction,
} from 'xstate';
import { promiseEffect } from '../contract/effect.ts';
import { toFailure } from '../contract/failure.ts';
import { planned } from '../contract/planned.ts';
import { synthesised } from '../messages/results.ts';
import type { Port } from '../contract/settings.ts';
import { toolCallMachine } from '../tool-call/machine.ts';
import type {
  ModelEvent,
  ModelRequest,
  TurnAsking,
  TurnContext,
  TurnEvent,
  TurnInput,
  TurnOutput,
  TurnReport,
} from './contract.ts';
import * as ledger from './ledger.ts';
import * as recovery from './recovery.ts';
import { acceptReply, chargeUsage, keepPartialReply, noteMissingUsage, takeBlock, tombstoneAttempt } from './reply.ts';
import { callsWaitForReply, isUnsettled } from './schedule.ts';
import { Step } from './step.ts';

type Args = { context: TurnContext; event: TurnEvent };
type TurnAction<TParams> = (args: Args, params: TParams) => void;

function actionsOf({ stops, events, entries, phase, asking, spawns, sends }: Step): UnknownAction[] {
  const actions: UnknownAction[] = [];
  for (const key of stops) actions.push(stopChild(key));
  if (events.length > 0 || entries.length > 0 || phase) {
    actions.push(sendParent({ type: 'turn.output', events, entries, phase } satisfies TurnReport));
  }
  if (asking) actions.push(sendParent({ type: 'turn.asking', request: asking } satisfies TurnAsking));
  for (const input of spawns) actions.push(spawnChild('toolCall', { id: input.key, input }));
  for (const [key, command] of sends) actions.push(sendTo(key, command));
  return actions;
}

/** Turns a function that fills in a step into an action that carries it out. */
const act = <TParams = undefined>(fill: (step: Step, event: TurnEvent, params: TParams) => void): TurnAction<TParams> =>
  planned<Args, TParams>(({ context, event }, params) => {
    const step = new Step(context);
    fill(step, event, params);
    return { context: step.context, actions: actionsOf(step) };
  });

/** The same, for an action that answers one type of event. */
const actOn = <TType extends TurnEvent['type']>(
  type: TType,
  fill: (step: Step, event: Extract<TurnEvent, { type: TType }>) => void,
): TurnAction<undefined> => {
  const isOfType = (event: TurnEvent): event is Extract<TurnEvent, { type: TType }> => event.type === type;
  return act((step, event) => {
    if (isOfType(event)) fill(step, event);
  });
};

function publish(step: Step): void {
  ledger.publishResults(step);
  ledger.buryRetractedCalls(step);
}

export const turnSetup = setup({
  types: {} as { context: TurnContext; events: TurnEvent; input: TurnInput; output: TurnOutput },
  actors: {
    model: fromEventObservable<ModelEvent, ModelRequest>(() => {
      throw new Error('The "model" actor has no implementation. Use createAgent().');
    }),
    flushJournal: promiseEffect<void, Port>('flushJournal'),
    toolCall: toolCallMachine,
  },
  delays: {
    backoff: ({ context }) => context.delayMs,
    // No wait is needed, but a state that is left at once would never show in a snapshot.
    handover: 0,
  },
  guards: {
    resumesRound: ({ context }) => context.round !== undefined,
    replyIsVoid: ({ event }) => event.type === 'model.done' && recovery.failureOfStop(event) !== undefined,
    hasUnsettledCalls: ({ context }) => context.calls.some(isUnsettled),
    allCallsSettled: ({ context }) => !context.calls.some(isUnsettled),
    callsWaitForReply: ({ context }) => callsWaitForReply(context),
    onlyReplyIsOpen: ({ context }) => !context.replyStored && !context.calls.some(isUnsettled),
    roundIsOver: ({ context }) => context.replyStored && !context.calls.some(isUnsettled),
    replyIsWhole: ({ context }) => context.reply !== undefined,
    budgetIsSpent: ({ context }) => recovery.budgetIsSpent(context),
    needsAnotherModel: ({ context }) => recovery.needsAnotherModel(context),
    streamBroke: ({ context }) => recovery.streamBroke(context),
    mayRetry: ({ context }) => recovery.mayRetry(context),
  },
  actions: {
    takeLiveEvents: actOn('model.live', (step, { draft, events, ttftMs }) => {
      step.context.draft = draft;
      for (const event of events) {
        const timing = event.type === 'message_start' && ttftMs !== undefined && { ttftMs };
        step.events.push({ type: 'stream_event', runId: step.runId, event, ...timing });
      }
    }),
    announceStream: act((step) => recovery.beginAttempt(step, true)),
    announcePlainRequest: act((step) => recovery.beginAttempt(step, false)),
    // An action costs a snapshot here and one in the agent, so each event of an ordinary round takes only one.
    takeBlock: actOn('model.block', (step, event) => {
      takeBlock(step, event);
      publish(step);
    }),
    acceptReply: actOn('model.done', (step, end) => {
      chargeUsage(step, end.usage);
      noteMissingUsage(step);
      acceptReply(step, end);
      publish(step);
      step.context.replyStored = !callsWaitForReply(step.context);
      ledger.startCalls(step);
    }),
    noteReplyStored: act((step) => {
      step.context.replyStored = true;
      ledger.startCalls(step);
    }),
    queueCall: actOn('call.queued', (step, report) => {
      ledger.noteQueued(step, report);
      ledger.startCalls(step);
    }),
    settleCall: actOn('call.settled', (step, report) => {
      ledger.noteOutcome(step, report);
      ledger.cancelSiblings(step, report);
      publish(step);
      ledger.startCalls(step);
    }),

    keepPartialReply: act(keepPartialReply),
    chargeUsage: act((step, event) =>
      chargeUsage(step, event.type === 'model.done' ? event.usage : (step.context.draft?.usage ?? {})),
    ),

    admitStoredCalls: act((step) => step.context.round && ledger.admitStoredCalls(step, step.context.round)),
    startCalls: act(ledger.startCalls),
    relayEntry: actOn('call.entry', (step, { entry }) => step.entries.push(entry)),
    relayProgress: actOn('call.progress', (step, { toolUseId, data }) =>
      step.events.push({ type: 'progress', runId: step.runId, toolUseId, data }),
    ),
    relayRequest: actOn('call.asking', ledger.relayRequest),
    relayAnswer: actOn('answer', ledger.relayAnswer),
    noteOutcome: actOn('call.settled', ledger.noteOutcome),
    publishResults: act(publish),
    cancelCalls: act((step, event) => {
      const cause = event.type === 'abort' ? event.cause : 'failure';
      // The calls of a reply that never became whole must not run later, so they cannot be left open.
      const isCutShort = step.context.reply?.stopReason === 'aborted';
      step.context.callsWereOpen = !isCutShort && step.context.calls.some(isUnsettled);
      ledger.cancelCalls(step, cause === 'background' && isCutShort ? 'paused' : cause);
      step.phase = 'aborting';
    }),

    noteFailure: actOn('model.failed', (step, { failure }) => recovery.noteFailure(step, failure)),
    noteVoidReply: actOn('model.done', (step, end) => {
      const failure = recovery.failureOfStop(end);
      if (failure) recovery.noteFailure(step, failure);
    }),
    noteEarlyEnd: act((step) =>
      recovery.noteFailure(step, { kind: 'unavailable', message: 'The model actor ended without a stop reason.' }),
    ),
    noteCrash: act((step, _, error: unknown) => recovery.noteFailure(step, toFailure(error))),
    noteBudgetSpent: assign({ failure: { kind: 'over_budget', message: 'maxCostUsd was reached before a retry.' } }),
    keepFinishedReads: act(ledger.keepFinishedReads),
    answerOpenCalls: act((step) => {
      ledger.retractCalls(step, step.context.calls, synthesised.discarded);
      ledger.publishResults(step);
    }),
    tombstoneAttempt: act(tombstoneAttempt),
    planRetry: act(recovery.planRetry),
    planPlainRequest: act(recovery.planPlainRequest),
    switchModel: act(recovery.switchModel),
  },
});
