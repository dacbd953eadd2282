import type { AnyMachineSnapshot, AnyStateMachine } from 'xstate';
import type { PlaybookState } from '../../machines/contract/playbook.ts';
import { describeError } from '../../machines/contract/failure.ts';
import { toState } from '../tools/state.ts';
import { allStates } from './states.ts';

/** A frozen copy in JSON. It throws for a snapshot that would be another once it had been stored and read. */
export function toStored(snapshot: AnyMachineSnapshot, initial?: PlaybookState): PlaybookState {
  const { value, context, historyValue, children, status, error } = snapshot;
  if (status === 'error') throw error;
  if (Object.keys(children).length > 0) throw new Error('it spawns an actor. Effects belong in tools');
  const remembered = Object.entries(historyValue).map(([id, nodes]) => [id, nodes.map((node) => node.id)]);
  const unset = Object.keys(Object(initial?.context)).filter((field) => context[field] === undefined);
  try {
    const history = remembered.length > 0 ? { history: Object.fromEntries(remembered) } : {};
    return { value, context: toState(context), ...history, ...(unset.length > 0 && { unset }) };
  } catch (flaw) {
    throw new Error(`its context must be JSON, but ${describeError(flaw)}`);
  }
}

/**
 * It throws if the machine has no such state. A history state forgets what the machine no longer has, and a field that a
 * deploy has added to the context begins with its initial value.
 */
export function toSnapshot(
  machine: AnyStateMachine,
  stored: PlaybookState,
  initial: PlaybookState,
): AnyMachineSnapshot {
  const { value, history, unset = [] } = stored;
  const defaults = Object.entries(Object(initial.context)).filter(([field]) => !unset.includes(field));
  const context = Object.assign(Object.fromEntries(defaults), stored.context);
  const remembered = Object.entries(history ?? {}).flatMap(([id, ids]) => {
    const nodes = allStates(machine.root).filter((node) => ids.includes(node.id));
    return nodes.length === ids.length ? [[id, nodes]] : [];
  });
  return machine.resolveState({ value, context: toState(context), historyValue: Object.fromEntries(remembered) });
}
