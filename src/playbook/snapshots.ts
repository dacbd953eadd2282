import type { AnyMachineSnapshot, AnyStateMachine } from 'xstate';
import type { PlaybookState } from '../../machines/contract/playbook.ts';
import { describeError } from '../../machines/contract/failure.ts';
import { toState } from '../tools/state.ts';
import { allStates } from './states.ts';

/** A frozen copy in JSON. It throws for a snapshot that would be another once it had been stored and read. */
export function toStored({ value, context, historyValue, children, status, error }: AnyMachineSnapshot): PlaybookState {
  if (status === 'error') throw error;
  if (Object.keys(children).length > 0) throw new Error('it spawns an actor. Effects belong in tools');
  const remembered = Object.entries(historyValue).map(([id, nodes]) => [id, nodes.map((node) => node.id)]);
  try {
    const history = remembered.length > 0 ? { history: Object.fromEntries(remembered) } : {};
    return { value, context: toState(context), ...history };
  } catch (flaw) {
    throw new Error(`its context must be JSON, but ${describeError(flaw)}`);
  }
}

/** It throws if the machine has no such state. A history state forgets what the machine no longer has. */
export function toSnapshot(machine: AnyStateMachine, { value, context, history }: PlaybookState): AnyMachineSnapshot {
  const remembered = Object.entries(history ?? {}).flatMap(([id, ids]) => {
    const nodes = allStates(machine.root).filter((node) => ids.includes(node.id));
    return nodes.length === ids.length ? [[id, nodes]] : [];
  });
  return machine.resolveState({ value, context: toState(context), historyValue: Object.fromEntries(remembered) });
}
