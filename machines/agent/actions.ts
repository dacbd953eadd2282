import { type AnyActorRef, emit, raise, sendParent, sendTo, type UnknownAction } from 'xstate';
import type { AgentCommand } from '../contract/commands.ts';
import type { AgentEvent, AgentParentEvent, CompactionTrigger } from '../contract/events.ts';
import { toFailure } from '../contract/failure.ts';
import { planned } from '../contract/planned.ts';
import type { TurnOutput } from '../turn/contract.ts';
import * as afterTurn from './after-turn.ts';
import * as commands from './commands.ts';
import * as compaction from './compaction.ts';
import type { AgentChartEvent, AgentContext, CompactionOutput, Preparation, Restored, Revision } from './contract.ts';
import * as run from './run.ts';
import { Step } from './step.ts';

type Event = AgentChartEvent;
type Args = { context: AgentContext; event: Event; self: Pick<AnyActorRef, '_parent'> };
type AgentAction<TParams> = (args: Args, params: TParams) => void;

function forParent(event: AgentEvent): AgentParentEvent | undefined {
  if (event.type === 'result') return { ...event, type: 'agent.result' };
  return event.type === 'approval_request' ? { ...event, type: 'agent.approval_request' } : undefined;
}

function actionsOf({ context, entries, events, toTurn, raises }: Step, hasParent: boolean): UnknownAction[] {
  const actions: UnknownAction[] = [];
  if (entries.length > 0) actions.push(() => context.port.write(entries));
  for (const event of events) {
    actions.push(emit(event));
    const message = hasParent && forParent(event);
    if (message) actions.push(sendParent(message));
  }
  if (toTurn) actions.push(sendTo('turn', toTurn));
  for (const command of raises) actions.push(raise(command));
  return actions;
}

/** Turns a function that fills in a step into an action that carries it out. */
const act = <TParams = undefined>(fill: (step: Step, params: TParams, event: Event) => void): AgentAction<TParams> =>
  planned<Args, TParams>(({ context, event, self }, params) => {
    const step = new Step(context);
    fill(step, params, event);
    return { context: step.context, actions: actionsOf(step, self._parent !== undefined) };
  });

/** The same, for an action that answers certain types of event. */
const actOn = <TType extends Event['type']>(
  types: readonly TType[],
  fill: (step: Step, event: Extract<Event, { type: TType }>) => void,
): AgentAction<undefined> => {
  const isOfType = (event: Event): event is Extract<Event, { type: TType }> =>
    types.some((type) => type === event.type);
  return act((step, _, event) => {
    if (isOfType(event)) fill(step, event);
  });
};

const COMMANDS = [
  'prompt',
  'configure',
  'approve',
  'deny',
  'abort',
  'withdraw',
  'continue',
  'compact',
  'close',
] as const;

const asksForWork = ({ type }: AgentCommand): boolean => type !== 'abort' && type !== 'close' && type !== 'withdraw';

export const actions = {
  takeTurnOutput: actOn(['turn.output'], (step, { entries, events = [], phase }) => {
    if (entries?.length) step.record(...entries);
    if (phase) step.context.turnPhase = phase;
    for (const event of events) step.events.push(event);
  }),

  defer: actOn(COMMANDS, (step, command) => {
    step.context.inbox = [...step.context.inbox, command];
  }),
  withdrawDeferred: actOn(['withdraw'], (step, command) => {
    const others = step.context.inbox.filter((early) => early.type !== 'prompt' || early.uuid !== command.uuid);
    step.context.inbox = [...others, command];
  }),
  replayDeferred: act((step) => {
    step.raises = step.context.inbox;
    step.context.inbox = [];
  }),
  refuseDeferred: act((step, error: unknown) => {
    const { inbox } = step.context;
    const failure = toFailure(error);
    step.changeRun({ failure });
    for (const command of inbox.filter(asksForWork)) commands.refuse(step, command, failure);
    step.context.inbox = inbox.filter(({ type }) => type === 'close');
  }),
  adoptSession: act((step, { session, repairs }: Restored) => {
    const { system, tools } = session.config;
    Object.assign(step.context, { session, repairs, overrides: { system, tools } });
    step.changeRun({ failure: undefined });
  }),

  refuseCommand: actOn(COMMANDS, commands.refuseInvalid),
  enqueuePrompt: actOn(['prompt'], commands.enqueuePrompt),
  withdrawPrompt: actOn(['withdraw'], (step, { uuid }) => commands.withdraw(step, uuid)),
  deliverSteeringPrompts: act(commands.deliverSteeringPrompts),
  configure: actOn(['configure'], commands.configure),
  recordAnswer: actOn(['approve', 'deny'], commands.recordAnswer),
  forwardAnswer: actOn(['approve', 'deny', 'turn.asking'], (step, event) =>
    commands.forwardAnswer(step, event.type === 'turn.asking' ? event.request.toolUseId : event.toolUseId),
  ),
  announceRequest: actOn(['turn.asking'], (step, { request }) => commands.announceRequest(step, request)),

  beginPromptRun: act(run.beginPromptRun),
  beginResumedRun: act((step) => run.beginRun(step, 'converse')),
  beginCompactionRun: act((step) => run.beginRun(step, 'compact')),
  noteStop: actOn(['abort', 'close', 'prompt'], (step, event) => {
    if (event.type !== 'abort') return run.noteStop(step, event.type === 'close' ? 'close' : 'interrupt');
    run.noteStop(step, event.reason === 'background' || event.reason === 'interrupt' ? event.reason : 'user-cancel');
  }),
  noteStoreFailure: actOn(['store.failed'], (step, { failure }) => step.changeRun({ failure })),
  abortTurn: act(run.abortTurn),
  noteAbortedBetweenTurns: act((step) => {
    run.noteAborted(step, step.context.session.round !== undefined);
    if (!run.handsOver(step.context.run)) run.answerOpenRound(step);
  }),
  noteAbortedTurn: act((step) => run.noteAborted(step, step.context.run.last?.callsWereOpen === true)),
  answerOpenRound: act(run.answerOpenRound),
  noteMaxTurns: act((step) => step.changeRun({ reason: 'max_turns' })),
  noteMaxBudget: act((step) => step.changeRun({ reason: 'max_budget' })),
  releaseFailure: act((step) => run.release(step, step.context.run.failure)),
  releaseError: act((step, error: unknown) => run.release(step, toFailure(error))),
  releaseUnknownPrice: act((step) => {
    const message = `maxCostUsd cannot be kept: "${step.context.run.unpriced}" answered with no usage, or has no known price. Check the gateway, or add the model to prices.`;
    run.release(step, { kind: 'configuration', message });
  }),
  recordEnd: act(run.recordEnd),
  noteOutput: act((step, output: unknown) => step.changeRun({ output })),
  announceResult: act(run.announceResult),
  noteClosed: act((step) => step.changeRun({ failure: undefined })),

  countTurn: act(afterTurn.countTurn),
  noteTurn: act<TurnOutput>(afterTurn.noteTurn),
  countRecovery: act(afterTurn.countRecovery),
  askToContinue: act(afterTurn.askToContinue),
  learnFromOverflow: act(afterTurn.learnFromOverflow),
  applyMend: act((step, revision: Revision) => compaction.revise(step, revision)),

  notePreparation: act<Preparation>(compaction.notePreparation),
  beginCompaction: act<CompactionTrigger>(compaction.beginCompaction),
  noteCompactionStep: act<CompactionOutput>(compaction.noteCompactionStep),
  relaySummaryCost: actOn(['turn.output'], compaction.relaySummaryCost),
  noteSummary: act<TurnOutput>(compaction.noteSummary),
  noteSummaryOverflow: act(compaction.noteSummaryOverflow),
  noteSummaryFailure: act<TurnOutput>(compaction.noteSummaryFailure),
  noteCompacted: act((step) => {
    step.context.compactedAt = step.context.run.measure.tokens;
  }),
};
