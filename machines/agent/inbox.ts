import { raise } from 'xstate';
import { toFailure } from '../contract/failure.ts';
import { refuse } from './commands.ts';
import type { AgentStep, Deferred } from './contract.ts';
import { nextUuid, tell } from './record.ts';

const WORK: Deferred['type'][] = [
  'prompt',
  'continue',
  'follow',
  'compact',
  'approve',
  'deny',
  'respond',
  'note',
  'configure',
  'restore',
];
export const COMMANDS: Deferred['type'][] = [...WORK, 'answer.accepted', 'abort', 'withdraw', 'close'];

/** Takes the chosen commands out of the inbox. */
export function take({ context }: AgentStep, isChosen: (command: Deferred) => boolean = () => true): Deferred[] {
  const taken = context.inbox.filter(isChosen);
  if (taken.length > 0) context.inbox = context.inbox.filter((command) => !isChosen(command));
  return taken;
}

export function replay({ actions }: AgentStep, [first, ...rest]: Deferred[]): void {
  if (first) actions.push(raise(first));
  if (rest.length > 0) actions.push(raise(() => ({ type: 'replay.wait', rest })));
}

export const isConfigure = ({ type }: Deferred): boolean => type === 'configure';

export const isWork = ({ type }: Deferred): boolean => WORK.includes(type);

export function defer(step: AgentStep, command: Deferred): void {
  // With a uuid, an actor that is restored from a snapshot can tell whether the journal has it.
  const isNamed = command.type === 'prompt' || command.type === 'note' || command.type === 'configure';
  const kept = isNamed ? { ...command, uuid: command.uuid ?? nextUuid(step) } : command;
  step.context.inbox = [...step.context.inbox, kept];
}

/** A stop drops the work that waits. Settings still hold. */
export function drop(step: AgentStep): void {
  for (const command of take(step, (it) => !isConfigure(it))) {
    if (command.type === 'follow') tell(step, command.uuid, { type: 'withdrawn' });
  }
}

export function refuseWaiting(step: AgentStep, isChosen: (command: Deferred) => boolean, error: unknown): void {
  for (const command of take(step, isChosen)) refuse(step, command, toFailure(error));
}
