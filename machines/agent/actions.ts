import { emit, raise, sendTo, type UnknownAction } from 'xstate';
import { type AnswerCommand, abortReason } from '../contract/commands.ts';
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
  AnswerCheck,
  ParsedOutput,
  Plan,
  Review,
  CompactionOutput,
  Mend,
  Preparation,
  Restored,
  Revision,
} from './contract.ts';
import * as diagnosis from './diagnosis.ts';
import { howItEnded, waitingPrompt } from './follow.ts';
import * as hooks from './hooks.ts';
import { openRequests } from '../journal/round.ts';
import { COMMANDS, defer, drop, isConfigure, isWork, refuseWaiting, replay, take } from './inbox.ts';
import * as late from './late.ts';
import * as playbook from './playbook.ts';
import { changeRun, record, tell } from './record.ts';
import { refuseRewind, rewind } from './rewind.ts';
import * as run from './run.ts';
import { answerText } from '../journal/answer.ts';

const { act, actOn } = stepActions<AgentContext, AgentChartEvent>(({ context, entries, events }) => {
  const emits: UnknownAction[] = events.map((event) => emit(event));
  const isLasting = entries.length > 0 || events.some(({ type }) => type !== 'stream_event');
  return isLasting ? [() => context.resources.write(entries, events), ...emits] : emits;
});

const ANSWERS: AnswerCommand['type'][] = ['approve', 'deny', 'respond'];

export const actions = {
  defer: actOn(COMMANDS, defer),
  replayDeferred: act((step) => replay(step, take(step))),
  letRaisedEventsPass: actOn('replay.wait', (step, { rest }) =>
    step.actions.push(raise(() => ({ type: 'replay.next', rest }))),
  ),
  replayNext: actOn('replay.next', (step, { rest }) => replay(step, rest)),
  replayConfiguration: act((step) => replay(step, take(step, isConfigure))),
  refuseConfiguration: act((step, error: unknown) => refuseWaiting(step, isConfigure, error)),
  withdrawDeferred: actOn('withdraw', (step, { uuid }) =>
    take(step, (early) => (early.type === 'prompt' || early.type === 'follow') && early.uuid === uuid),
  ),
  dropDeferred: act(drop),
  refuseDeferred: act((step, error: unknown) => refuseWaiting(step, isWork, error)),
  takeCompactCommand: act((step) => take(step, ({ type }) => type === 'compact')),
  adoptSession: act(({ context }, { session, repairs, inbox = [] }: Restored) => {
    const { system } = session.config;
    Object.assign(context, {
      session,
      repairs,
      inbox: [...inbox, ...context.inbox],
      settings: { ...context.settings, overrides: { system } },
    });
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
  checkAnswer: actOn(ANSWERS, ({ context, actions }, command) => {
    const open = openRequests(context.session.round).map(({ toolUseId }) => toolUseId);
    context.checked = open.filter((id) => id === command.toolUseId || context.checked.includes(id));
    actions.push(sendTo('session', () => ({ type: 'check', command }) satisfies AnswerCheck));
  }),
  acceptAnswer: actOn(ANSWERS, (step, command) =>
    step.actions.push(raise(() => ({ type: 'answer.accepted', command }))),
  ),
  refuseAnswer: actOn('answer.refused', (step, { command, problem }) => {
    const message = `The ${command.type} event for ${command.toolUseId} was not accepted, and the request stays open:\n${problem}`;
    commands.refuse(step, command, { kind: 'invalid_answer', message, toolUseId: command.toolUseId });
  }),
  recordAnswer: actOn('answer.accepted', (step, { command }) => commands.recordAnswer(step, command)),
  // For the next actor. There is no run that an event could belong to.
  leaveAnswer: actOn('answer.accepted', (step, { command }) => commands.recordAnswer({ ...step, events: [] }, command)),
  forwardAnswer: actOn(['answer.accepted', 'turn.asking'], (step, event) =>
    commands.forwardAnswer(step, event.type === 'turn.asking' ? event.request : commands.requestKey(event.command)),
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
  recallEnd: act((step) => {
    const { lastReason: reason, lastError: failure, answer } = step.context.session;
    changeRun(step, { reason, failure, text: answerText(answer) });
  }),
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
  announceResult: act(run.announceResult),

  countTurn: act(afterTurn.countTurn),
  takeTurnOutput: actOn('turn.output', (step, { entries, events, signals }) => {
    record(step, ...entries);
    hooks.proposeWithReply(step, entries);
    step.events.push(...events);
    playbook.takeSignals(step, signals);
  }),
  keepFallback: actOn('turn.modelFallback', afterTurn.keepFallback),
  noteTurn: act<TurnOutput>(afterTurn.noteTurn),
  collectText: act<TurnOutput>(afterTurn.collectText),
  forgetMendedFailures: act(afterTurn.forgetMendedFailures),
  beginNextTurn: act((step) => changeRun(step, { pauses: 0, recoveries: {}, plan: undefined })),
  countPause: act((step) => changeRun(step, { pauses: step.context.run.pauses + 1 })),
  withholdTurnFailure: act((step) => changeRun(step, { failure: step.context.run.last?.failure })),
  withholdOutputLimit: act((step) => changeRun(step, { failure: afterTurn.OUTPUT_LIMIT })),
  withholdEmptyReply: act((step) => changeRun(step, { failure: afterTurn.EMPTY_REPLY, text: '', answerFrom: 0 })),
  noteUnexpectedStop: act((step) => changeRun(step, { failure: afterTurn.unexpectedStop(step.context.run) })),
  countRecovery: act(afterTurn.countRecovery),
  askToContinue: act(afterTurn.askToContinue),
  warnOfRepeats: act((step) => afterTurn.addNote(step, afterTurn.REPEATS_NOTE)),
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

  notePlan: act((step, plan: Plan) => changeRun(step, { plan })),
  remind: act(hooks.remind),
  proposeAnswer: act(hooks.proposeAnswer),
  recallAnswer: act((step) => changeRun(step, { ...step.context.session.proposal })),
  noteOutput: act((step, parsed: ParsedOutput | Review) =>
    changeRun(step, { parsed: 'retry' in parsed ? undefined : parsed }),
  ),
  noteReview: act((step, review: ParsedOutput | Review | undefined) =>
    changeRun(step, { review: review && 'retry' in review ? review : undefined }),
  ),
  noteTooEarly: act((step) => changeRun(step, { review: hooks.tooEarly(step.context) })),
  returnAnswer: act(hooks.returnAnswer),
  giveFeedback: act(hooks.giveFeedback),
  noteRejection: act((step) => changeRun(step, { failure: hooks.rejection(step.context.run.review) })),

  movePlaybook: actOn('playbook', (step, command) => playbook.takeHostEvent(step, command, step.context.run.id)),
  movePlaybookAtRest: actOn('playbook', (step, command) => playbook.takeHostEvent(step, command, '')),
  migratePlaybook: act(playbook.migrate),
  rewind: act(rewind),
  refuseRewind: act(refuseRewind),

  postNote: actOn('note', (step, { content, uuid }) => late.postNote(step, content, uuid)),
  postLateOutcome: actOn('write.ended', late.postOutcome),
  postLostCalls: act(late.postLostCalls),
  deliverMail: act(late.deliverMail),
  runInBackground: actOn('turn.detached', late.runInBackground),
  endBackgroundCall: actOn('call.settled', late.endBackgroundCall),
  relayProgress: actOn('call.progress', ({ context, events }, { toolUseId, data }) =>
    events.push({ type: 'progress', runId: context.run.id, toolUseId, data }),
  ),
  cancelBackground: act((step, _, event) =>
    late.cancelBackground(
      step,
      event.type === 'abort' ? abortReason(event.reason) : event.type === 'close' ? 'paused' : 'failure',
    ),
  ),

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
