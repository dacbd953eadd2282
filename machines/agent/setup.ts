import { type EventObject, not, raise, setup, stateIn } from 'xstate';
import { callbackEffect, promiseEffect } from '../contract/effect.ts';
import { type AbortReason, abortReason } from '../contract/commands.ts';
import type { AgentEvent } from '../contract/events.ts';
import { type FailureKind, toFailure } from '../contract/failure.ts';
import type { Phase } from '../contract/phase.ts';
import { isFailure } from '../contract/result-reason.ts';
import { approvalOf, pendingApprovals } from '../journal/round.ts';
import type { Resources } from '../contract/settings.ts';
import { hasUnfinishedWork, isPause, replyWasCut } from '../journal/session.ts';
import type { TurnOutput } from '../turn/contract.ts';
import { turnMachine } from '../turn/machine.ts';
import { allowsCalls } from '../turn/reply.ts';
import { actions } from './actions.ts';
import { MOST_REPEATS, mayGoOnAfterPause, REPEATS_BEFORE_NOTE, recoveryFor, saidNothing } from './after-turn.ts';
import { gaveNoVerdict, showsAcceptance, trialWasRefused } from './diagnosis.ts';
import { nextWorkIsPrompt, problemIn } from './commands.ts';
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
  Mend,
  MendInput,
  Preparation,
  Recovery,
  Restored,
} from './contract.ts';
import { isOver, isOvertaken, waitingPrompt } from './follow.ts';
import { budgetIsSpent, compactedInVain, currentModel, HUNG_STORE } from './run.ts';

export const agentSetup = setup({
  types: {} as {
    context: AgentContext;
    events: AgentChartEvent;
    input: AgentChartInput;
    emitted: AgentEvent;
    output: AgentOutput;
    tags: Phase;
  },
  actors: {
    holdSession: callbackEffect<EventObject, Resources>('holdSession'),
    makeTools: promiseEffect<void, Resources>('makeTools'),
    loadSession: promiseEffect<Restored, Resources>('loadSession'),
    startRun: promiseEffect<void, HistoryInput>('startRun'),
    prepareRequest: promiseEffect<Preparation, HistoryInput>('prepareRequest'),
    compactHistory: promiseEffect<CompactionOutput, CompactionInput>('compactHistory'),
    mendHistory: promiseEffect<Mend, MendInput>('mendHistory'),
    flushJournal: promiseEffect<void, Resources>('flushJournal'),
    finishRun: promiseEffect<unknown, FinishInput>('finishRun'),
    closeSession: promiseEffect<void, Resources>('closeSession'),
    turn: turnMachine,
  },
  delays: {
    cancelGrace: ({ context }) => context.settings.cancelGraceMs,
    closeWait: ({ context }) => context.settings.closeWaitMs,
    // No wait is needed, but a state that is left at once would never show in a snapshot.
    nextTick: 0,
  },
  guards: {
    hasNoStore: ({ context }) => !context.settings.hasStore,
    isInvalid: ({ context, event }) => problemIn(context, event) !== undefined,
    waitsForTools: ({ context: { inbox, resources }, event }) =>
      inbox.some(({ type }) => type === 'configure') ||
      (event.type === 'configure' && event.tools !== undefined && !resources.knowsTools()),
    isRepeated: ({ context, event }) =>
      event.type === 'prompt' && event.id !== undefined && context.session.promptIds.includes(event.id),
    interrupts: ({ event }) => event.type === 'prompt' && event.delivery === 'interrupt',
    abortsFor: ({ event }, reason: AbortReason) => event.type === 'abort' && event.reason === reason,
    abortsForGood: ({ event }) => event.type === 'abort' && event.reason !== 'interrupt',
    followsWaitingPrompt: ({ context, event }) =>
      event.type === 'follow' && waitingPrompt(context.session, event) !== undefined,
    followsEarlierRun: ({ context, event }) => event.type === 'follow' && isOvertaken(context.session, event),
    followsPromptWhileCompacting: ({ context, event }) =>
      event.type === 'follow' && event.id !== undefined && context.run.task === 'compact',
    followsEndedWork: ({ context, event }) => event.type === 'follow' && isOver(context.session, event),
    answersPendingApproval: ({ context, event }) =>
      'toolUseId' in event && pendingApprovals(context.session.round).some((r) => r.toolUseId === event.toolUseId),
    isAnsweredAlready: ({ context, event }) =>
      event.type === 'turn.asking' && approvalOf(context.session.round, event.request.toolUseId)?.answer !== undefined,

    nothingIsPending: ({ context }) => pendingApprovals(context.session.round).length === 0,

    promptWaits: ({ context }) => context.session.queue.length > 0,
    nextWorkIsPrompt: ({ context }) => nextWorkIsPrompt(context.session),
    hasUnfinishedWork: ({ context }) => hasUnfinishedWork(context.session),
    hasOpenCalls: ({ context }) => context.session.round !== undefined,
    hasNoOpenCalls: ({ context }) => context.session.round === undefined,
    cancelsOpenCalls: ({ context, event }) =>
      context.session.round !== undefined && event.type === 'abort' && event.reason !== 'background',
    resumesCutReply: ({ context }) => context.run.task === 'converse' && replyWasCut(context.session),

    lacksPrice: ({ context }) => context.run.unpriced !== undefined,
    budgetIsSpent: ({ context }) => budgetIsSpent(context),
    isGoing: stateIn('#going'),
    isStopping: not(stateIn('#going')),
    isCancelled: stateIn('#cancelled'),
    isHandingOver: stateIn('#handingOver'),

    fellBackFromCurrentModel: ({ context, event }) =>
      event.type === 'turn.modelFallback' && event.model === currentModel(context),
    turnHasReply: (_, { reply }: TurnOutput) => reply !== undefined,
    callsWereOpen: ({ context }) => context.run.last?.callsWereOpen === true,
    turnFailed: ({ context }) => context.run.last?.failure !== undefined,
    replyWasCut: ({ context }) => context.run.last?.reply?.stopReason === 'max_tokens',
    saidNothing: ({ context }) => saidNothing(context.run),
    keepsRepeating: ({ context }, { repeats = 0 }: Preparation) => repeats >= MOST_REPEATS && context.run.turnCount > 0,
    beginsToRepeat: ({ context }, { repeats }: Preparation) =>
      repeats === REPEATS_BEFORE_NOTE && context.run.task === 'converse',
    madeCalls: ({ context }) => context.run.last?.hadCalls === true,
    mayGoOnAfterPause: ({ context }) => mayGoOnAfterPause(context.run),
    stoppedUnexpectedly({ context }) {
      const stopReason = context.run.last?.reply?.stopReason ?? '';
      return isPause(stopReason) || !allowsCalls(stopReason);
    },
    reachedMaxTurns: ({ context: { run, session, settings } }) =>
      run.last?.hadCalls === true && session.used.turns >= settings.maxTurns,
    recoversBy: ({ context }, recovery: Recovery) => recoveryFor(context.run) === recovery,
    failedWith: ({ context }, kind: FailureKind) => context.run.failure?.kind === kind,
    compactedInVain: ({ context }) => compactedInVain(context),
    reachedLimit: ({ context }) => !isFailure(context.run.reason),
    ranOutOfRequests: (_, { failure }: TurnOutput) => failure?.kind === 'over_requests',
    storeHangs: ({ context }) => context.run.failure === HUNG_STORE,

    plans: (_, { next, mend }: { next: Mend['next']; mend: Mend }) => mend.next === next,
    wasReconfigured: ({ context: { run, session } }) => run.diagnosis?.config !== session.config,
    cannotAffordTrial: ({ context }, { messages }: Mend) => messages !== undefined && budgetIsSpent(context),
    replyBegins: ({ event }) => event.type === 'turn.output' && showsAcceptance(event),
    trialIsAccepted: ({ context, event }) =>
      context.run.diagnosis !== undefined && event.type === 'turn.output' && showsAcceptance(event),
    trialWasRefused: ({ context }) => trialWasRefused(context.run),
    gaveNoVerdict: (_, probe: TurnOutput) => gaveNoVerdict(probe),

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

    // Without its prompt, a run that was refused has nothing to continue with.
    workIsDone: ({ context: { run, session } }) =>
      run.reason === 'completed' ||
      run.reason === 'refusal' ||
      (run.diagnosis !== undefined && session.request.length === 0),
    outputIsInvalid: (_, error: unknown) => toFailure(error).kind === 'invalid_output',
    runWasAborted: ({ context }) => context.run.reason.startsWith('aborted'),
    runFailed: ({ context }) => isFailure(context.run.reason),
  },
  actions: {
    stopWork: raise(({ event }) => ({
      type: 'run.stop' as const,
      cause: abortReason(event.type === 'abort' ? event.reason : 'background'),
    })),
    interrupt: raise({ type: 'abort', reason: 'interrupt' }),
    abortNewRun: raise(({ event }) => event),
    goOn: raise({ type: 'continue' }),
    releaseQueue: raise({ type: 'run.queued' }),
    holdQueue: raise({ type: 'run.failed' }),
    endRun: raise({ type: 'run.ended' }),
  },
}).extend({ actions });
