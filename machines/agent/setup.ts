import { and, not, raise, setup, stateIn } from 'xstate';
import { callbackEffect, promiseEffect } from '../contract/effect.ts';
import { abortReason } from '../contract/commands.ts';
import type { AgentEvent } from '../contract/events.ts';
import type { Phase } from '../contract/phase.ts';
import type { Resources } from '../contract/settings.ts';
import { toolCallMachine } from '../tool-call/machine.ts';
import { turnMachine } from '../turn/machine.ts';
import { actions } from './actions.ts';
import type {
  AgentChartEvent,
  AgentChartInput,
  AgentContext,
  AgentOutput,
  CompactionInput,
  CompactionOutput,
  AnswerCheck,
  ParsedOutput,
  Plan,
  PlanInput,
  Review,
  ReviewInput,
  HistoryInput,
  Mend,
  MendInput,
  Preparation,
  Restored,
} from './contract.ts';
import { guards } from './guards.ts';
import type { Rewinding, RewindInput } from './rewind.ts';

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
    holdSession: callbackEffect<AnswerCheck, Resources>('holdSession'),
    planRewind: promiseEffect<Rewinding, RewindInput>('planRewind'),
    makeTools: promiseEffect<void, Resources>('makeTools'),
    loadSession: promiseEffect<Restored, Resources>('loadSession'),
    startRun: promiseEffect<void, HistoryInput>('startRun'),
    prepareRequest: promiseEffect<Preparation, HistoryInput>('prepareRequest'),
    compactHistory: promiseEffect<CompactionOutput, CompactionInput>('compactHistory'),
    mendHistory: promiseEffect<Mend, MendInput>('mendHistory'),
    flushJournal: promiseEffect<void, Resources>('flushJournal'),
    beforeTurn: promiseEffect<Plan, PlanInput>('beforeTurn'),
    parseOutput: promiseEffect<ParsedOutput | Review, ReviewInput>('parseOutput'),
    reviewAnswer: promiseEffect<Review | undefined, ReviewInput>('reviewAnswer'),
    recallOutput: promiseEffect<ParsedOutput, Resources>('recallOutput'),
    finishRun: promiseEffect<void, Resources>('finishRun'),
    closeSession: promiseEffect<void, Resources>('closeSession'),
    turn: turnMachine,
    toolCall: toolCallMachine,
  },
  delays: {
    cancelGrace: ({ context }) => context.settings.cancelGraceMs,
    closeWait: ({ context }) => context.settings.closeWaitMs,
    // No wait is needed, but a state that is left at once would never show in a snapshot.
    nextTick: 0,
  },
  guards: {
    ...guards,
    isGoing: stateIn('#going'),
    isStopping: not(stateIn('#going')),
    isCancelled: stateIn('#cancelled'),
    isHandingOver: stateIn('#handingOver'),
    answerNeedsCheck: and([not('isInvalid'), 'answerWaitsForCheck']),
    // A run that has failed or reached a limit can be closed while its background calls stop.
    wasHandedOver: and(['isHandingOver', 'runWasAborted']),
  },
  actions: {
    stopWork: raise(({ event }) => ({
      type: 'run.stop' as const,
      cause: abortReason(event.type === 'abort' ? event.reason : 'background'),
    })),
    interrupt: raise({ type: 'abort', reason: 'interrupt' }),
    cancelRun: raise({ type: 'abort' }),
    abortNewRun: raise(({ event }) => event),
    goOn: raise({ type: 'continue' }),
    releaseQueue: raise({ type: 'run.queued' }),
    holdQueue: raise({ type: 'run.failed' }),
    endRun: raise({ type: 'run.ended' }),
  },
}).extend({ actions });
