import { emit, raise, sendTo, type UnknownAction } from 'xstate';
import type { CompactionTrigger, ResultReason } from '../contract/events.ts';
import { toFailure } from '../contract/failure.ts';
import { stepActions } from '../contract/step.ts';
import type { Work } from '../journal/entries.ts';
import type { TurnEvent, TurnOutput } from '../turn/contract.ts';
import * as afterTurn from './after-turn.ts';
import * as commands from './commands.ts';
import * as compaction from './compaction.ts';
import type {
  AgentChartEvent,
  AgentContext,
  AgentStep,
  CompactionOutput,
  Deferred,
  Mend,
  Preparation,
  Restored,
  Revision,
} from './contract.ts';
import * as diagnosis from './diagnosis.ts';
import { howItEnded, waitingPrompt } from './follow.ts';
import { changeRun, record, tell } from './record.ts';
import * as run from './run.ts';

const { act, actOn } = stepActions<AgentContext, AgentChartEvent>(({ context, entries, events }) => {
  const emits: UnknownAction[] = events.map((event) => emit(event));
  return entries.length > 0 ? [() => context.resources.write(entries), ...emits] : emits;
});

const WORK: Deferred['type'][] = ['prompt', 'continue', 'follow', 'compact', 'approve', 'deny', 'configure'];
const COMMANDS: Deferred['type'][] = [...WORK, 'abort', 'withdraw', 'close'];

/** Takes the chosen commands out of the inbox. */
function take({ context }: AgentStep, isChosen: (command: Deferred) => boolean = () => true): Deferred[] {
  const taken = context.inbox.filter(isChosen);
  if (taken.length > 0) context.inbox = context.inbox.filter((command) => !isChosen(command));
  return taken;
}

function replay({ actions }: AgentStep, [first, ...rest]: Deferred[]): void {
  if (first) actions.push(raise(first));
  if (rest.length > 0) actions.push(raise(() => ({ type: 'replay.wait', rest })));
}

const isConfigure = ({ type }: Deferred): boolean => type === 'configure';

export const actions = {
  defer: actOn(COMMANDS, ({ context }, command) => {
    context.inbox = [...context.inbox, command];
  }),
  replayDeferred: act((step) => replay(step, take(step))),
  letRaisedEventsPass: actOn('replay.wait', (step, { rest }) =>
    step.actions.push(raise(() => ({ type: 'replay.next', rest }))),
  ),
  replayNext: actOn('replay.next', (step, { rest }) => replay(step, rest)),
  replayConfiguration: act((step) => replay(step, take(step, isConfigure))),
  refuseConfiguration: act((step, error: unknown) => {
    for (const command of take(step, isConfigure)) commands.refuse(step, command, toFailure(error));
  }),
  withdrawDeferred: actOn('withdraw', (step, { uuid }) =>
    take(step, (early) => (early.type === 'prompt' || early.type === 'follow') && early.uuid === uuid),
  ),
  dropDeferred: act((step) => {
    for (const command of take(step, (it) => !isConfigure(it))) {
      if (command.type === 'follow') tell(step, command.uuid, { type: 'withdrawn' });
    }
  }),
  refuseDeferred: act((step, error: unknown) => {
    for (const command of take(step, ({ type }) => WORK.includes(type)))
      commands.refuse(step, command, toFailure(error));
  }),
  takeCompactCommand: act((step) => take(step, ({ type }) => type === 'compact')),
  adoptSession: act(({ context }, { session, repairs }: Restored) => {
    const { system, tools } = session.config;
    Object.assign(context, { session, repairs, settings: { ...context.settings, overrides: { system, tools } } });
  }),

  refuseCommand: actOn(COMMANDS, commands.refuseInvalid),
  enqueuePrompt: actOn('prompt', commands.enqueuePrompt),
  withdrawPrompt: actOn('withdraw', (step, { uuid }) => commands.withdraw(step, uuid)),
  deliverPrompt: act((step) => {
    const [prompt] = step.context.session.queue;
    if (prompt) commands.deliver(step, prompt, false);
  }),
  deliverSteeringPrompts: act(commands.deliverSteeringPrompts),
  configure: actOn('configure', commands.configure),
  recordAnswer: actOn(['approve', 'deny'], commands.recordAnswer),
  forwardAnswer: actOn(['approve', 'deny', 'turn.asking'], (step, event) =>
    commands.forwardAnswer(step, event.type === 'turn.asking' ? event.request.toolUseId : event.toolUseId),
  ),
  announceRequest: actOn('turn.asking', (step, { request }) => commands.announceRequest(step, request)),

  tellRepeated: actOn('prompt', (step, { uuid }) => uuid && tell(step, uuid, { type: 'repeated' })),
  tellJoined: actOn('follow', (step, command) => {
    const { session } = step.context;
    const uuid = waitingPrompt(session, command) ?? session.queue[0]?.uuid;
    if (uuid) tell(step, command.uuid, { type: 'joined', uuid });
  }),
  tellHeld: act((step) => {
    const { session, run } = step.context;
    for (const { uuid } of session.queue) tell(step, uuid, { type: 'held', behind: run.reason });
  }),
  tellTaken: actOn('follow', (step, { uuid }) => tell(step, uuid, { type: 'taken', runId: step.context.run.id })),
  tellHowItEnded: actOn('follow', (step, command) =>
    tell(step, command.uuid, howItEnded(step.context.session, command)),
  ),

  beginPromptRun: act((step) => run.beginRun(step, 'converse', step.context.session.queue[0]?.uuid)),
  beginResumedRun: act((step) => run.beginRun(step, 'converse')),
  beginCompactionRun: act((step) => run.beginRun(step, 'compact')),
  answerOpenRound: act(run.answerOpenRound),
  abortTurn: actOn(['run.stop', 'store.failed', 'turn.output'], (step, event) => {
    const cause = event.type === 'run.stop' ? event.cause : 'failure';
    step.actions.push(sendTo('turn', { type: 'abort', cause } satisfies TurnEvent));
  }),
  noteError: act((step, error: unknown) => changeRun(step, { failure: toFailure(error) })),
  noteStoreFailure: actOn('store.failed', (step, { failure }) => changeRun(step, { failure })),
  noteUnknownPrice: act((step) => {
    const message = `maxCostUsd cannot be kept: "${step.context.run.unpriced}" answered with no usage, or has no known price. Check the gateway, or add the model to prices.`;
    changeRun(step, { failure: { kind: 'configuration', message } });
  }),
  noteHungStore: act((step) => changeRun(step, { failure: run.HUNG_STORE })),
  noteRepeating: act((step) => changeRun(step, { failure: afterTurn.REPEATING })),
  forgetFailure: act((step) => changeRun(step, { failure: undefined })),
  endAs: act((step, reason: ResultReason) => changeRun(step, { reason })),
  endAsFailed: act((step) => changeRun(step, { reason: run.reasonOfFailure(step.context.run) })),
  undoCompaction: act(run.undoCompaction),
  recordEnd: act<Work>(run.recordEnd),
  noteOutput: act((step, output: unknown) => changeRun(step, { output })),
  announceResult: act(run.announceResult),

  countTurn: act(afterTurn.countTurn),
  takeTurnOutput: actOn('turn.output', (step, { entries, events }) => {
    record(step, ...entries);
    step.events.push(...events);
  }),
  keepFallback: actOn('turn.modelFallback', afterTurn.keepFallback),
  noteTurn: act((step, last: TurnOutput) => changeRun(step, { last })),
  collectText: act<TurnOutput>(afterTurn.collectText),
  forgetMendedFailures: act(afterTurn.forgetMendedFailures),
  forgetPausesAndCuts: act((step) => changeRun(step, { pauses: 0, recoveries: {} })),
  countPause: act((step) => changeRun(step, { pauses: step.context.run.pauses + 1 })),
  withholdTurnFailure: act((step) => changeRun(step, { failure: step.context.run.last?.failure })),
  withholdOutputLimit: act((step) => changeRun(step, { failure: afterTurn.OUTPUT_LIMIT })),
  withholdEmptyReply: act((step) => changeRun(step, { failure: afterTurn.EMPTY_REPLY, text: '', answerFrom: 0 })),
  noteUnexpectedStop: act((step) => changeRun(step, { failure: afterTurn.unexpectedStop(step.context.run) })),
  countRecovery: act(afterTurn.countRecovery),
  askToContinue: act(afterTurn.askToContinue),
  warnOfRepeats: act(afterTurn.warnOfRepeats),
  learnFromOverflow: act(afterTurn.learnFromOverflow),

  beginDiagnosis: act(diagnosis.beginDiagnosis),
  endDiagnosis: act((step) => changeRun(step, { diagnosis: undefined })),
  noteTrial: act((step, trial: Mend) => diagnosis.changeDiagnosis(step, () => ({ trial }))),
  noteProbeVerdict: act((step, { failure }: TurnOutput) => diagnosis.noteVerdict(step, failure)),
  noteRetryVerdict: act((step) => diagnosis.noteVerdict(step, step.context.run.failure)),
  noteProbeFailure: act((step, { failure }: TurnOutput) => changeRun(step, { failure })),
  storeTrial: act(diagnosis.storeTrial),
  withholdFirstRefusal: act((step) => changeRun(step, { failure: step.context.run.diagnosis?.failure })),
  withholdAsOverflow: act((step, { window }: Mend) => {
    const failure = step.context.run.diagnosis?.failure;
    changeRun(step, { failure: failure && { ...failure, kind: 'prompt_too_long', ...(window && { window }) } });
  }),
  applyMend: act((step, revision: Revision) => compaction.revise(step, revision)),

  notePreparation: act<Preparation>(compaction.notePreparation),
  beginCompaction: act<CompactionTrigger>(compaction.beginCompaction),
  noteCompactionStep: act<CompactionOutput>(compaction.noteCompactionStep),
  relayCost: actOn('turn.output', compaction.relayCost),
  noteSummary: act<TurnOutput>(compaction.noteSummary),
  noteSummaryOverflow: act(compaction.noteSummaryOverflow),
  noteSummaryFailure: act<TurnOutput>(compaction.noteSummaryFailure),
  noteCompacted: act(({ context }) => {
    context.compactedAt = context.run.measure.tokens;
  }),
};
