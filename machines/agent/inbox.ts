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
  'playbook',
  'rewind',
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

type Repeatable = Extract<Deferred, { type: 'prompt' | 'note' | 'configure' | 'playbook' | 'rewind' }>;

/** Any other could mean something else by the time that it is sent again. A request that it answered is announced again. */
export const isRepeatable = (command: Deferred): command is Repeatable =>
  ['prompt', 'note', 'configure', 'playbook', 'rewind'].includes(command.type);

export function defer(step: AgentStep, command: Deferred): void {
  // With a uuid, an actor that is restored from a snapshot can tell whether the journal has it.
  const kept = isRepeatable(command) ? { ...command, uuid: command.uuid ?? nextUuid(step) } : command;
  step.context.inbox = [...step.context.inbox, kept];
}

/** A stop drops the work that waits. What changes the session still holds, and so does a `close` behind a rewind. */
export function drop(step: AgentStep): void {
  for (const command of take(step, ({ type }) => !['configure', 'playbook', 'rewind', 'close'].includes(type))) {
    if ((command.type === 'follow' || command.type === 'prompt') && command.uuid)
      tell(step, command.uuid, { type: 'withdrawn' });
  }
}

export function refuseWaiting(step: AgentStep, isChosen: (command: Deferred) => boolean, error: unknown): void {
  for (const command of take(step, isChosen)) refuse(step, command, toFailure(error));
}
