import type { AnyStateNode, StateValue } from 'xstate';

/** A state and all below it, in the order in which they are written. */
export const allStates = (node: AnyStateNode): AnyStateNode[] => [
  node,
  ...Object.values(node.states).flatMap(allStates),
];

/** The state itself first, and the root last. */
export const lineOf = (node: AnyStateNode): AnyStateNode[] => (node.parent ? [node, ...lineOf(node.parent)] : [node]);

/** The active states of a complete `value`, in the order in which they are written. */
export function activeStates(node: AnyStateNode, value: StateValue = {}): AnyStateNode[] {
  const below = Object.values(node.states).flatMap((child) => {
    if (typeof value === 'string') return child.key === value ? [child] : [];
    return Object.hasOwn(value, child.key) ? activeStates(child, value[child.key]) : [];
  });
  return [node, ...below];
}

export const nameOfState = ({ path }: AnyStateNode): string =>
  path.length > 0 ? `state "${path.join('.')}"` : 'root state';

/** Whether a key of `on`, which may end in a wildcard, takes events of this type. */
export const hears = (descriptor: string, type: string): boolean =>
  descriptor === type ||
  descriptor === '*' ||
  (descriptor.endsWith('.*') && `${type}.`.startsWith(descriptor.slice(0, -1)));

const leavesOf = (value: StateValue = {}): string[] =>
  typeof value === 'string'
    ? [value]
    : Object.entries(value).flatMap(([key, inner]) => {
        const leaves = leavesOf(inner);
        return leaves.length > 0 ? leaves.map((leaf) => `${key}.${leaf}`) : key;
      });

/** Such as `billing.open and polite`. */
export const nameOfValue = (value: StateValue): string => leavesOf(value).join(' and ');
