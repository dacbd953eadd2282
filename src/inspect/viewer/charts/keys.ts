import { type AnyStateNode, type AnyTransitionDefinition, getStateNodes, type StateValue } from 'xstate';

/** A state's name may hold the signs that part keys, or that would end an attribute. */
const escaped = (name: string): string => name.replace(/[^\w-]/g, (sign) => `%${sign.charCodeAt(0)}`);

/** Such as `turn.attempt.model.streaming`. A node's `id` would not do, since a chart may set it to anything. */
export const stateKey = ({ machine, path }: AnyStateNode): string => [machine.id, ...path].map(escaped).join('.');

export const transitionsOf = (node: AnyStateNode): AnyTransitionDefinition[] => [
  ...[...node.transitions.values()].flat(),
  ...(node.always ?? []),
];

/** Its source and its place there. Source and target alone would not tell a cancel from a denial. */
export const edgeKey = (transition: AnyTransitionDefinition): string =>
  `${stateKey(transition.source)}:${transitionsOf(transition.source).indexOf(transition)}`;

export const innermostKeys = (root: AnyStateNode, value: StateValue): string[] =>
  [...new Set(getStateNodes(root, value))].filter(({ states }) => Object.keys(states).length === 0).map(stateKey);
