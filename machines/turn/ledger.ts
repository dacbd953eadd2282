import { sendParent, sendTo, spawnChild, stopChild } from 'xstate';
import { uuidAt } from '../contract/ids.ts';
import type { AssistantEvent, UserEvent } from '../contract/events.ts';
import type { ToolResultBlock, ToolUseBlock } from '../messages/messages.ts';
import { type CancelCause, errorResult, synthesised } from '../messages/results.ts';
import { approvalOf, unannouncedCalls, waitingCallId } from '../journal/round.ts';
import type { AnswerEvent, CallEvent, CallInput, CallReport, Outcome } from '../tool-call/contract.ts';
import type { RunInput } from '../contract/settings.ts';
import { UNKNOWN_TRAITS } from '../tool-call/decisions.ts';
import type { LedgerCall, TurnAsking, TurnDetached, TurnStep } from './contract.ts';
import { isUnsettled, onlyReadsUpTo, reusableResult } from './schedule.ts';
import { endsSequenceOf, followsFailure } from './toolset-order.ts';

type Report<TType> = Extract<CallReport, { type: TType }>;

export const nextUuid = ({ context }: TurnStep): string => uuidAt(context.seed, context.serial, ++context.uuidsUsed);

function changeCall({ context }: TurnStep, key: string, change: Partial<LedgerCall>): void {
  context.calls = context.calls.map((call) => (call.key === key ? { ...call, ...change } : call));
}

/** A call counts as active from a command until its next report, so that it is not cleared to start meanwhile. */
function command(step: TurnStep, key: string, event: CallEvent): void {
  changeCall(step, key, { status: 'active' });
  step.actions.push(sendTo(key, event));
}

const answerEvent = (step: TurnStep, result: ToolResultBlock, uuid: string): UserEvent => ({
  type: 'user',
  runId: step.context.runId,
  uuid,
  message: { role: 'user', content: [result] },
});

function addCall(step: TurnStep, call: ToolUseBlock, more: Partial<LedgerCall>): string {
  const key = `call-${++step.context.uuidsUsed}`;
  step.context.calls = [...step.context.calls, { key, call, status: 'validating', traits: UNKNOWN_TRAITS, ...more }];
  return key;
}

function spawn(step: TurnStep, input: Omit<CallInput, keyof RunInput>): void {
  const { resources, settings, runId } = step.context;
  step.actions.push(spawnChild('toolCall', { id: input.key, input: { resources, settings, runId, ...input } }));
}

function settle(step: TurnStep, key: string, outcome: Outcome): void {
  const answer = outcome.result && answerEvent(step, outcome.result, nextUuid(step));
  changeCall(step, key, answer ? { status: 'settled', outcome, answer } : { status: 'open' });
}

export function admitCall(step: TurnStep, call: ToolUseBlock): void {
  spawn(step, { key: addCall(step, call, { use: step.context.blocks.at(-1) }), call });
}

export function answerAfterFailedSibling(step: TurnStep, call: ToolUseBlock): void {
  const key = addCall(step, call, { use: step.context.blocks.at(-1) });
  settle(step, key, { result: errorResult(call, synthesised.neverStarted('sibling')) });
}

export function admitStoredCalls(step: TurnStep): void {
  const { round } = step.context;
  for (const { call, started, settled } of round ? unannouncedCalls(round) : []) {
    if (settled) {
      addCall(step, call, {
        status: 'settled',
        recorded: true,
        answer: answerEvent(step, settled.result, settled.uuid),
      });
    } else {
      spawn(step, {
        key: addCall(step, call, {}),
        call,
        started,
        asked: approvalOf(round, { toolUseId: call.id }) !== undefined,
        requested: approvalOf(round, { toolUseId: call.id, kind: 'tool' }) !== undefined,
      });
    }
  }
  const doomed = step.context.calls.filter(({ call }) => round && followsFailure(round, call));
  cancelCalls(step, 'sibling', doomed);
}

export function noteQueued(step: TurnStep, { key, traits, needsReply }: Report<'call.queued'>): void {
  changeCall(step, key, { status: 'queued', traits, needsReply });
}

export function startCall(step: TurnStep, call: LedgerCall | undefined): void {
  if (!call) throw new Error('No call may start.');
  command(step, call.key, { type: 'cleared', reuse: reusableResult(step.context, call) });
}

/** The request is stored here too, since a sub-agent's call has no state of its own in this session. */
export function relayRequest(step: TurnStep, { key, request }: Report<'call.asking'>): void {
  changeCall(step, key, { status: 'asking' });
  if (request.parentToolUseId) step.entries.push({ type: 'asked', request });
  step.actions.push(sendParent({ type: 'turn.asking', request } satisfies TurnAsking));
}

export function relayAnswer(step: TurnStep, event: AnswerEvent): void {
  const waiting = step.context.calls.find(({ call }) => call.id === waitingCallId(event.request));
  if (!waiting || !(waiting.status === 'asking' || (event.request.parentToolUseId && isUnsettled(waiting)))) return;
  command(step, waiting.key, event);
}

export function cancelCalls(
  step: TurnStep,
  cause: CancelCause,
  calls: readonly LedgerCall[] = step.context.calls,
): void {
  for (const { key } of calls.filter(isUnsettled)) command(step, key, { type: 'cancel', cause });
}

export function noteOutcome(step: TurnStep, { key, outcome }: Report<'call.settled'>): void {
  settle(step, key, outcome);
  step.actions.push(stopChild(key));
}

/** Most outcomes cancel nothing. */
export function cancelDependants(step: TurnStep, { key, outcome }: Report<'call.settled'>): void {
  const { calls } = step.context;
  const at = calls.findIndex((c) => c.key === key);
  const failed = calls[at];
  const dependants = outcome.cancels
    ? calls.slice(outcome.cancels === 'later' ? at : 0)
    : calls.slice(at).filter(({ call }) => failed && endsSequenceOf(failed, call));
  cancelCalls(step, 'sibling', dependants);
}

/** Takes calls out of the reply. Only reads can have started, so their actors are stopped without a grace period. */
export function retractCalls(step: TurnStep, calls: readonly LedgerCall[], why: string): void {
  for (const call of calls) {
    if (isUnsettled(call)) {
      step.actions.push(stopChild(call.key));
      settle(step, call.key, { result: errorResult(call.call, why) });
    }
    changeCall(step, call.key, { retracted: true });
  }
}

export function tombstone(step: TurnStep, events: readonly (AssistantEvent | UserEvent | undefined)[]): void {
  for (const message of events)
    if (message) step.events.push({ type: 'tombstone', runId: step.context.runId, message });
}

export function relayEntry(step: TurnStep, { entry, signal }: Pick<Report<'call.entry'>, 'entry' | 'signal'>): void {
  if (entry) step.entries.push(entry);
  if (signal) step.signals = [...(step.signals ?? []), signal];
}

/** A result is stored as soon as its reply is, and announced once all before it have been. */
export function publishResults(step: TurnStep): void {
  let inOrder = true;
  for (const { key, answer, outcome, announced, recorded, retracted, status } of step.context.calls) {
    if (answer && outcome?.result && step.context.reply && !recorded && !retracted) {
      const { result, state, background, signal } = outcome;
      const more = { ...(state !== undefined && { state }), ...(background && { background: true as const }) };
      relayEntry(step, { entry: { type: 'settled', uuid: answer.uuid, result, ...more }, signal });
      if (background) step.actions.push(sendParent({ type: 'turn.detached', call: background } satisfies TurnDetached));
      changeCall(step, key, { recorded: true });
    }
    // No later actor knows of a retracted call, so its answer cannot wait for a call that is left open.
    const isLastChance = retracted && !step.context.calls.some(isUnsettled);
    inOrder &&= status === 'settled';
    if (answer && !announced && (inOrder || isLastChance)) {
      step.events.push(answer);
      changeCall(step, key, { announced: true });
    }
  }
}

export function buryRetractedCalls(step: TurnStep): void {
  const buried = step.context.calls.filter(({ retracted, announced }) => retracted && announced);
  if (buried.length === 0) return;
  tombstone(
    step,
    buried.flatMap(({ use, answer }) => [use, answer]),
  );
  step.context.calls = step.context.calls.filter((call) => !buried.includes(call));
}

export function keepFinishedReads(step: TurnStep): void {
  const { calls, reusable } = step.context;
  const reads = calls.flatMap(({ key, call: { name, input }, outcome }) => {
    const content = outcome?.genuine && !outcome.result?.is_error ? outcome.result?.content : undefined;
    return content !== undefined && onlyReadsUpTo(calls, key) ? [{ name, input, content }] : [];
  });
  step.context.reusable = [...reusable, ...reads];
}
