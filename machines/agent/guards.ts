import type { AbortReason } from '../contract/commands.ts';
import type { FailureKind } from '../contract/failure.ts';
import { isFailure } from '../contract/result-reason.ts';
import { approvalOf, openRequests } from '../journal/round.ts';
import { hasUnfinishedWork, isPause, replyWasCut } from '../journal/session.ts';
import type { TurnOutput } from '../turn/contract.ts';
import { checksAnswers } from './hooks.ts';
import { hasOutcomes } from './late.ts';
import { mayNotFinish } from './playbook.ts';
import { allowsCalls } from '../turn/reply.ts';
import { MOST_REPEATS, mayGoOnAfterPause, REPEATS_BEFORE_NOTE, recoveryFor, saidNothing } from './after-turn.ts';
import { gaveNoVerdict, showsAcceptance, trialWasRefused } from './diagnosis.ts';
import { endHeldQueue, hasData, isAskedFor, nextWorkIsPrompt, problemIn } from './commands.ts';
import * as compaction from './compaction.ts';
import type {
  AgentChartEvent,
  AgentContext,
  CompactionOutput,
  ParsedOutput,
  Plan,
  Review,
  Mend,
  Preparation,
  Recovery,
} from './contract.ts';
import { isOver, isOvertaken, waitingPrompt } from './follow.ts';
import { waitingRewind } from './rewind.ts';
import { budgetIsSpent, compactedInVain, currentModel, HUNG_STORE } from './run.ts';

type Guard = (args: { context: AgentContext; event: AgentChartEvent }, params: never) => boolean;

/** The agent's guards, but for those that ask which state it is in. */
export const guards = {
  hasNoStore: ({ context }) => !context.settings.hasStore,
  isInvalid: ({ context, event }) => problemIn(context, event) !== undefined,
  waitsForTools: ({ context: { inbox, resources }, event }) =>
    inbox.some(({ type }) => type === 'configure') ||
    (event.type === 'configure' && event.tools !== undefined && !resources.knowsTools()),
  rewindWaits: ({ context }) => waitingRewind(context) !== undefined,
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
  answersNothing: ({ context, event }) =>
    !isAskedFor(context, event.type === 'answer.accepted' ? event.command : event),
  answerWaitsForCheck: ({ context, event }) =>
    isAskedFor(context, event) && (hasData(event) || context.checked.includes(event.toolUseId)),
  isAnsweredAlready: ({ context, event }) =>
    event.type === 'turn.asking' && approvalOf(context.session.round, event.request)?.answer !== undefined,
  nothingIsPending: ({ context }) => openRequests(context.session.round).length === 0,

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

  mustConsult: ({ context: { settings, run } }) => settings.hasBeforeTurn && run.task === 'converse' && !run.plan,
  plansToStop: (_, { stop }: Plan) => stop !== undefined,
  checksAnswers: ({ context }) => checksAnswers(context),
  mayNotFinish: ({ context }) => mayNotFinish(context),
  resumesReview: ({ context: { session, run } }) => run.task === 'converse' && session.proposal !== undefined,
  hasReviewer: ({ context }) => context.settings.hasReviewer,
  wantsRetry: (_, review: ParsedOutput | Review | undefined) => review !== undefined && 'retry' in review,
  reviewsAreSpent: ({ context: { session, settings } }) => session.used.reviews > settings.maxReviews,

  hasOutcomes: ({ context }) => hasOutcomes(context.session),
  hasBackgroundCalls: ({ context }) => context.background.length > 0,
  hasNoBackgroundCalls: ({ context }) => context.background.length === 0,
  isSteered: ({ context }) => context.session.queue.some(({ delivery }) => delivery === 'steer'),

  leftWorkOpen: ({ context: { session } }) => session.work === 'open' && hasUnfinishedWork(session),
  leftPromptFlowing: ({ context: { session }, event }) =>
    event.type === 'restore' && event.wasRunning && session.queue.length > 0 && !endHeldQueue(session),
  hostAwaitsResult: ({ context, event }) =>
    event.type === 'restore' && event.wasRunning && context.session.messages.length > 0,

  runWasAborted: ({ context }) => context.run.reason.startsWith('aborted'),
  runFailed: ({ context }) => isFailure(context.run.reason),
} satisfies Record<string, Guard>;
