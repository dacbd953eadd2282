import type { AnyStateNode, AnyTransitionDefinition, StateValue } from 'xstate';
import { activeStates } from '../../../integration.ts';

/** A state's name may hold the signs that part keys, or that would end an attribute. */
const escaped = (name: string): string => name.replace(/[^\w-]/g, (sign) => `%${sign.charCodeAt(0)}`);

/** Such as `turn.attempt.model.streaming`. A node's `id` would not do, since a chart may set it to anything. */
export const stateKey = ({ machine, path }: AnyStateNode): string => [machine.id, ...path].map(escaped).join('.');

export const transitionsOf = (node: AnyStateNode): AnyTransitionDefinition[] => [
  ...[...node.transitions.values()].flat(),
  ...(node.always ?? []),
];

/** Its source, its event and its place among that event's. Source and target alone would not tell a cancel from a denial. */
export function edgeKey(transition: AnyTransitionDefinition): string {
  const { source, eventType } = transition;
  const alike = eventType === '' ? source.always : source.transitions.get(eventType);
  return `${stateKey(source)}:${escaped(eventType)}:${alike?.indexOf(transition)}`;
}

/** A stored value may name states that the machine no longer has. */
export const innermostKeys = (root: AnyStateNode, value: StateValue): string[] =>
  activeStates(root, value)
    .filter(({ states }) => Object.keys(states).length === 0)
    .map(stateKey);
