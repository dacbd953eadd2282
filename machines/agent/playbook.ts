import type { PlaybookCommand } from '../contract/commands.ts';
import type { AdmittedCall, Move, PlaybookInput, Signal, Standing } from '../contract/playbook.ts';
import { moveEvent } from '../journal/moves.ts';
import type { Session } from '../journal/session.ts';
import { plainCopy } from '../messages/messages.ts';
import type { AgentContext, AgentStep } from './contract.ts';
import { changeRun, nextUuid, record } from './record.ts';

type Origin = Omit<Move, 'state'> & { byWrite?: true; command?: PlaybookCommand };

export const standingOf = ({ resources, session }: AgentContext): Standing | undefined =>
  resources.playbook?.standing(session.playbook);

export const mayNotFinish = (context: AgentContext): boolean => standingOf(context)?.mayFinish === false;

export function recordMove(step: AgentStep, state: Move['state'], origin: Origin, runId = step.context.run.id): void {
  const from = (step.context.session.playbook ?? standingOf(step.context)?.state ?? state).value;
  const entry = { type: 'moved', from, state, ...origin } as const;
  record(step, entry);
  step.events.push(moveEvent(entry, runId));
}

/** Gives what went wrong, if the playbook's own code threw. */
function send(step: AgentStep, event: PlaybookInput, origin: Origin, runId?: string): string | undefined {
  const { resources, session } = step.context;
  const { state, isTaken, problem } = resources.playbook?.send(session.playbook, event) ?? {};
  // A write that leads to where the playbook is already must hold it there against a rewind, like any other.
  if (state && (state !== standingOf(step.context)?.state || (isTaken && origin.byWrite)))
    recordMove(step, state, { ...origin, event: event.type }, runId);
  return problem;
}

export function takeHostEvent(step: AgentStep, command: PlaybookCommand, runId: string): void {
  const event = plainCopy(command.event);
  const uuid = command.uuid ?? nextUuid(step);
  send(step, event, { cause: 'host', command: { type: 'playbook', uuid, event } }, runId);
}

function tellOfCall(step: AgentStep, call: AdmittedCall, what: string, more?: object): string | undefined {
  const { toolUseId, name, input, isRead } = call;
  const origin: Origin = { cause: 'tool', toolUseId, ...(!isRead && { byWrite: true }) };
  return send(step, { type: `tool.${name}.${what}`, input, ...more }, origin);
}

function admit(step: AgentStep, call: AdmittedCall): void {
  // It runs again after a crash or a handover.
  if (step.context.session.admitted.some(({ toolUseId }) => toolUseId === call.toolUseId)) return;
  record(step, { type: 'admitted', call });
  tellOfCall(step, call, 'start');
}

/** An end that makes the playbook throw is told as one that is not known, and fails the run. */
function conclude(step: AgentStep, call: AdmittedCall, signal: Signal | undefined): void {
  const unknown = call.isRead ? 'error' : 'unknown';
  const what = signal?.type ?? unknown;
  record(step, { type: 'concluded', toolUseId: call.toolUseId });
  const message = tellOfCall(step, call, what, signal?.type === 'done' ? { output: signal.output } : {});
  if (message === undefined) return;
  if (what !== unknown) tellOfCall(step, call, unknown);
  changeRun(step, { fault: { kind: 'playbook', message } });
}

const isOpen = ({ round, background }: Session, { toolUseId }: AdmittedCall): boolean =>
  background.some((call) => call.toolUseId === toolUseId) ||
  (round?.calls.some(({ call, settled }) => call.id === toolUseId && !settled) ?? false);

/** It follows the entries that the signals came with, in the same step, so that a move is stored with its cause. */
export function takeSignals(step: AgentStep, signals: readonly Signal[] = []): void {
  for (const signal of signals) {
    if (signal.type === 'start') admit(step, signal.call);
    if (signal.type === 'move') send(step, signal.event, { cause: 'model', toolUseId: signal.toolUseId });
  }
  const { session } = step.context;
  for (const call of session.admitted) {
    if (isOpen(session, call) || standingOf(step.context)?.problem) continue;
    const signal = signals.find((it) => 'toolUseId' in it && it.toolUseId === call.toolUseId);
    conclude(step, call, signal);
  }
}

/** Stores what a deploy has made of the stored state. */
export function migrate(step: AgentStep): void {
  const stored = step.context.session.playbook;
  const state = standingOf(step.context)?.state;
  if (stored && state && state !== stored) recordMove(step, state, { cause: 'migration' });
}
