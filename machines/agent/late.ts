import { sendTo, spawnChild, stopChild } from 'xstate';
import { type Mail, messagesOf } from '../journal/mail.ts';
import type { Session } from '../journal/session.ts';
import { type CancelCause, synthesised } from '../messages/results.ts';
import type { CallEvent, CallInput, CallReport } from '../tool-call/contract.ts';
import type { TurnDetached } from '../turn/contract.ts';
import type { AgentStep, LateEnd } from './contract.ts';
import { takesNotes } from './hooks.ts';
import { takeSignals } from './playbook.ts';
import { nextUuid, record } from './record.ts';

export const hasOutcomes = ({ mail }: Session): boolean => mail.some((item) => 'outcome' in item);

export function postOutcome(step: AgentStep, { outcome, state }: Omit<LateEnd, 'type'>): void {
  record(step, { type: 'posted', mail: { uuid: nextUuid(step), outcome }, ...(state !== undefined && { state }) });
}

export function postNote(step: AgentStep, content: string, uuid: string = nextUuid(step)): void {
  record(step, { type: 'posted', mail: { uuid, note: content.toWellFormed() } });
}

/** No call runs in the background when a run begins, so those that the journal has open died with an earlier actor. */
export function postLostCalls(step: AgentStep): void {
  for (const call of step.context.session.background) {
    postOutcome(step, { outcome: { ...call, content: synthesised.unknownAfterCrash, isError: true } });
  }
  takeSignals(step);
}

function announce({ context, events }: AgentStep, mail: Mail): void {
  const common = { runId: context.run.id, uuid: mail.uuid };
  if ('outcome' in mail) events.push({ type: 'late_outcome', ...common, ...mail.outcome });
  else
    events.push({
      type: 'user',
      ...common,
      message: { role: 'user', content: messagesOf(mail)[0]?.content ?? [] },
      synthetic: true,
    });
}

export function deliverMail(step: AgentStep): void {
  const { session, run } = step.context;
  if (session.mail.length === 0 || run.task === 'compact' || !takesNotes(session)) return;
  for (const mail of session.mail) {
    record(step, { type: 'relayed', uuid: mail.uuid });
    announce(step, mail);
  }
}

/** The call goes on as a child of the agent, so that it outlives its turn. */
export function runInBackground({ context, actions }: AgentStep, { call }: TurnDetached): void {
  const key = `background-${++context.serial}`;
  context.background = [...context.background, key];
  actions.push(spawnChild('toolCall', { id: key, input: { ...call, key } satisfies CallInput }));
}

export function endBackgroundCall(
  step: AgentStep,
  { key, outcome }: Extract<CallReport, { type: 'call.settled' }>,
): void {
  const { context } = step;
  const call = context.session.background.find(({ toolUseId }) => toolUseId === outcome.result?.tool_use_id);
  const { content = '', is_error: isError = false } = outcome.result ?? {};
  if (call) postOutcome(step, { outcome: { ...call, content, isError }, state: outcome.state });
  takeSignals(step, outcome.signal && [outcome.signal]);
  context.background = context.background.filter((other) => other !== key);
  step.actions.push(stopChild(key));
}

/** Another actor could not take such a call up, so even a handover stops it for good. */
export function cancelBackground({ context, actions }: AgentStep, cause: CancelCause): void {
  const cancel: CallEvent = { type: 'cancel', cause: cause === 'background' ? 'paused' : cause };
  for (const key of context.background) actions.push(sendTo(key, cancel));
}
