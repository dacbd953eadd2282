import { type EventObject, setup } from 'xstate';
import { callbackEffect, promiseEffect } from '../contract/effect.ts';
import type { AgentEvent } from '../contract/events.ts';
import { approvalOf, pendingApprovals } from '../journal/round.ts';
import type { Port } from '../contract/settings.ts';
import { hasUnfinishedWork, isPause, replyWasCut } from '../journal/session.ts';
import type { TurnOutput } from '../turn/contract.ts';
import { turnMachine } from '../turn/machine.ts';
import { actions } from './actions.ts';
import { recoveryFor } from './after-turn.ts';
import { problemWith } from './check-command.ts';
import { nextWorkIsPrompt } from './commands.ts';
import * as compaction from './compaction.ts';
import type {
  AgentChartEvent,
  AgentChartInput,
  AgentContext,
  AgentOutput,
  CompactionInput,
  CompactionOutput,
  FinishInput,
  HistoryInput,
  MendInput,
  Preparation,
  Recovery,
  Restored,
  Revision,
} from './contract.ts';
import { budgetIsSpent, handsOver, hasFailed } from './run.ts';

export const agentSetup = setup({
  types: {} as {
    context: AgentContext;
    events: AgentChartEvent;
    input: AgentChartInput;
    emitted: AgentEvent;
    output: AgentOutput;
  },
  actors: {
    holdSession: callbackEffect<EventObject, Port>('holdSession'),
    loadSession: promiseEffect<Restored, Port>('loadSession'),
    startRun: promiseEffect<void, HistoryInput>('startRun'),
    prepareRequest: promiseEffect<Preparation, HistoryInput>('prepareRequest'),
    compactHistory: promiseEffect<CompactionOutput, CompactionInput>('compactHistory'),
    mendHistory: promiseEffect<Revision, MendInput>('mendHistory'),
    flushJournal: promiseEffect<void, Port>('flushJournal'),
    finishRun: promiseEffect<unknown, FinishInput>('finishRun'),
    closeSession: promiseEffect<void, Port>('closeSession'),
    turn: turnMachine,
  },
  delays: {
    cancelGrace: ({ context }) => context.settings.cancelGraceMs,
    // No wait is needed, but a state that is left at once would never show in a snapshot.
    handover: 0,
  },
  guards: {
    hasNoStore: ({ context }) => !context.settings.hasStore,
    isInvalid: ({ event }) => problemWith(event) !== undefined,
    isRepeated: ({ context, event }) =>
      event.type === 'prompt' && event.id !== undefined && context.session.promptIds.includes(event.id),
    interrupts: ({ event }) => event.type === 'prompt' && event.delivery === 'interrupt',
    answersPendingApproval: ({ context, event }) =>
      'toolUseId' in event && pendingApprovals(context.session.round).some((r) => r.toolUseId === event.toolUseId),
    isAnsweredAlready: ({ context, event }) =>
      event.type === 'turn.asking' && approvalOf(context.session.round, event.request.toolUseId)?.answer !== undefined,

    nextWorkIsPrompt: ({ context }) => nextWorkIsPrompt(context.session),
    hasUnfinishedWork: ({ context }) => hasUnfinishedWork(context.session),
    hasOpenCalls: ({ context }) => context.session.round !== undefined,
    cancelsOpenCalls: ({ context, event }) =>
      context.session.round !== undefined && event.type === 'abort' && event.reason !== 'background',
    resumesCutReply: ({ context }) => context.run.task === 'converse' && replyWasCut(context.session),

    lacksPrice: ({ context }) => context.run.unpriced !== undefined,
    budgetIsSpent: ({ context }) => budgetIsSpent(context),
    isStopping: ({ context }) => context.run.stop !== undefined,
    wasCancelled: ({ context }) => context.run.stop !== undefined && !handsOver(context.run),
    reachedMaxTurns: ({ context: { run, session, settings } }) =>
      run.last?.hadCalls === true && session.used.turns >= settings.maxTurns,
    recoversBy: ({ context }, recovery: Recovery) => recoveryFor(context.run) === recovery,
    storeFailed: ({ context }) => context.run.failure?.kind === 'store',
    hasFailure: ({ context }) => context.run.failure !== undefined,
    modelMustGoOn: ({ context: { run } }) => run.last?.hadCalls === true || isPause(run.last?.reply?.stopReason),
    editsHistory: (_, { edit }: Revision) => edit !== undefined,

    wantsCompaction: ({ context }) => compaction.wantsCompaction(context),
    isOverThreshold: ({ context }, preparation: Preparation) => compaction.isOverThreshold(context, preparation),
    cappingWasEnough: (_, { edit, measure }: Preparation) => edit !== undefined && measure.tokens <= measure.threshold,
    cannotFit: (_, { measure }: Preparation) => measure.cannotFit,
    fits: ({ context }, output: CompactionOutput) => compaction.fitsAfter(context.run, output),
    cannotAffordSummary: ({ context }, { plan }: CompactionOutput) => plan !== undefined && budgetIsSpent(context),
    needsSummary: (_, { plan }: CompactionOutput) => plan !== undefined,
    summaryOverflowed: ({ context }, turn: TurnOutput) => compaction.summaryOverflowed(context.run, turn),
    summaryIsWhole: (_, turn: TurnOutput) => compaction.summaryIsWhole(turn),
    mustShrink: ({ context }) => compaction.mustShrink(context.run),
    compactionFailed: ({ context: { run } }) =>
      run.task === 'compact'
        ? run.failure !== undefined
        : run.compaction.trigger === 'overflow' && !run.compaction.gained,
    onlyCompacts: ({ context }) => context.run.task === 'compact',

    isClosing: ({ context }) => context.inbox.some(({ type }) => type === 'close'),
    nextPromptMayRun: ({ context }) => !context.held && context.session.queue.length > 0,
    runWasAborted: ({ context }) => context.run.reason.startsWith('aborted'),
    runFailed: ({ context }) => hasFailed(context.run),
  },
}).extend({ actions });
