import type { AssistantEvent, UserEvent } from '../contract/events.ts';
import type { ToolResultBlock, ToolUseBlock } from '../messages/messages.ts';
import { type CancelCause, errorResult, synthesised } from '../messages/results.ts';
import { approvalOf, type Round, unannouncedCalls, waitingCallId } from '../journal/round.ts';
import type { AnswerEvent, CallInput, CallReport, Outcome } from '../tool-call/contract.ts';
import { UNKNOWN_TRAITS } from '../tool-call/decisions.ts';
import type { LedgerCall } from './contract.ts';
import { isUnsettled, onlyReadsUpTo, reusableResult, startable, toolPhase } from './schedule.ts';
import type { Step } from './step.ts';

type Report<TType> = Extract<CallReport, { type: TType }>;

const answerEvent = (step: Step, result: ToolResultBlock, uuid: string): UserEvent => ({
  type: 'user',
  runId: step.runId,
  uuid,
  message: { role: 'user', content: [result] },
});

function addCall(step: Step, call: ToolUseBlock, more: Partial<LedgerCall>): string {
  const key = `call-${++step.context.uuidsUsed}`;
  step.context.calls = [...step.context.calls, { key, call, status: 'validating', traits: UNKNOWN_TRAITS, ...more }];
  return key;
}

function spawn(step: Step, input: Omit<CallInput, 'scope'>): void {
  step.spawns.push({ scope: step.context.scope, ...input });
}

function settle(step: Step, key: string, outcome: Outcome): void {
  const answer = outcome.result && answerEvent(step, outcome.result, step.nextUuid());
  step.changeCall(key, answer ? { status: 'settled', outcome, answer } : { status: 'open' });
}

export function admitCall(step: Step, use: AssistantEvent, call: ToolUseBlock, malformed: boolean | undefined): void {
  const doomed = step.context.calls.some(({ outcome }) => outcome?.cancels);
  const key = addCall(step, call, { use });
  if (doomed) settle(step, key, { result: errorResult(call, synthesised.neverStarted('sibling')) });
  else spawn(step, { key, call, malformed });
}

export function admitStoredCalls(step: Step, round: Round): void {
  for (const { call, started, settled } of unannouncedCalls(round)) {
    if (settled) {
      addCall(step, call, {
        status: 'settled',
        recorded: true,
        answer: answerEvent(step, settled.result, settled.uuid),
      });
    } else {
      spawn(step, { key: addCall(step, call, {}), call, started, asked: approvalOf(round, call.id) !== undefined });
    }
  }
}

export function noteQueued(step: Step, { key, traits, needsReply }: Report<'call.queued'>): void {
  step.changeCall(key, { status: 'queued', traits, needsReply });
}

export function startCalls(step: Step): void {
  const { context } = step;
  for (const call of startable(context)) {
    step.changeCall(call.key, { status: 'active' });
    step.sends.push([
      call.key,
      { type: 'cleared', replyStored: context.replyStored, reuse: reusableResult(context, call) },
    ]);
  }
  if (context.reply && context.calls.some(isUnsettled)) step.phase = toolPhase(context.calls);
}

/** The request is stored here too, since a sub-agent's call has no state of its own in this session. */
export function relayRequest(step: Step, { key, request }: Report<'call.asking'>): void {
  step.changeCall(key, { status: 'asking' });
  if (request.parentToolUseId) step.entries.push({ type: 'asked', request });
  step.asking = request;
}

export function relayAnswer(step: Step, event: AnswerEvent): void {
  const waiting = step.context.calls.find(({ call }) => call.id === waitingCallId(event.request));
  if (!waiting || !(waiting.status === 'asking' || (event.request.parentToolUseId && isUnsettled(waiting)))) return;
  step.changeCall(waiting.key, { status: 'active' });
  step.sends.push([waiting.key, event]);
}

/** A cancelled call counts as active until it reports, so that it is not cleared to start meanwhile. */
export function cancelCalls(step: Step, cause: CancelCause, calls: readonly LedgerCall[] = step.context.calls): void {
  for (const { key } of calls.filter(isUnsettled)) {
    step.changeCall(key, { status: 'active' });
    step.sends.push([key, { type: 'cancel', cause }]);
  }
}

export function noteOutcome(step: Step, { key, outcome }: Report<'call.settled'>): void {
  settle(step, key, outcome);
  step.stops.push(key);
}

export function cancelSiblings(step: Step, { key, outcome }: Report<'call.settled'>): void {
  const { calls } = step.context;
  if (!outcome.cancels) return;
  cancelCalls(step, 'sibling', calls.slice(outcome.cancels === 'later' ? calls.findIndex((c) => c.key === key) : 0));
}

/** Takes calls out of the reply. Only reads can have started, so their actors are stopped without a grace period. */
export function retractCalls(step: Step, calls: readonly LedgerCall[], why: string): void {
  for (const call of calls) {
    if (isUnsettled(call)) {
      step.stops.push(call.key);
      settle(step, call.key, { result: errorResult(call.call, why) });
    }
    step.changeCall(call.key, { retracted: true });
  }
}

export function tombstone(step: Step, events: readonly (AssistantEvent | UserEvent | undefined)[]): void {
  for (const message of events) if (message) step.events.push({ type: 'tombstone', runId: step.runId, message });
}

/** A result is stored as soon as its reply is, and announced once all before it have been. */
export function publishResults(step: Step): void {
  let inOrder = true;
  for (const { key, answer, outcome, announced, recorded, retracted, status } of step.context.calls) {
    if (answer && outcome?.result && step.context.reply && !recorded && !retracted) {
      step.entries.push({ type: 'settled', uuid: answer.uuid, result: outcome.result });
      step.changeCall(key, { recorded: true });
    }
    // No later actor knows of a retracted call, so its answer cannot wait for a call that is left open.
    const isLastChance = retracted && !step.context.calls.some(isUnsettled);
    inOrder &&= status === 'settled';
    if (answer && !announced && (inOrder || isLastChance)) {
      step.events.push(answer);
      step.changeCall(key, { announced: true });
    }
  }
}

export function buryRetractedCalls(step: Step): void {
  const buried = step.context.calls.filter(({ retracted, announced }) => retracted && announced);
  if (buried.length === 0) return;
  tombstone(
    step,
    buried.flatMap(({ use, answer }) => [use, answer]),
  );
  step.context.calls = step.context.calls.filter((call) => !buried.includes(call));
}

export function keepFinishedReads(step: Step): void {
  const { calls, reusable } = step.context;
  const reads = calls.flatMap(({ key, call: { name, input }, outcome }) => {
    const content = outcome?.genuine && !outcome.result?.is_error ? outcome.result?.content : undefined;
    return content !== undefined && onlyReadsUpTo(calls, key) ? [{ name, input, content }] : [];
  });
  step.context.reusable = [...reusable, ...reads];
}
