import type { AnyStateNode, AnyTransitionDefinition, StateValue } from 'xstate';
import { activeStates } from '../../../integration.ts';
import { edgeKey, transitionsOf } from './keys.ts';

/** The keys of the transitions that a playbook's move took. A journal has only where it began and ended, and the event. */
export function edgesOfMove(root: AnyStateNode, from: StateValue, to: StateValue, event: string): string[] {
  const [before, after] = [activeStates(root, from), activeStates(root, to)];

  /** The first of these that ends in `to`, with the `always` transitions on its way. */
  function wayBy(transitions: AnyTransitionDefinition[], passed: AnyStateNode[]): AnyTransitionDefinition[] {
    for (const transition of transitions) {
      const [target] = transition.target ?? [];
      if (!target || passed.includes(target)) continue;
      if (after.includes(target.type === 'history' ? (target.parent ?? target) : target)) return [transition];
      const rest = wayBy(target.always ?? [], [...passed, target]);
      if (rest.length > 0) return [transition, ...rest];
    }
    return [];
  }

  const left = before.filter((node) => !after.includes(node));
  const isAbove = (node: AnyStateNode, { parent }: AnyStateNode): boolean =>
    parent !== undefined && (parent === node || isAbove(node, parent));
  const taken: AnyTransitionDefinition[] = [];
  // A state's own transition goes before those of the states above it.
  for (const node of before.toReversed()) {
    const hasChanged = left.some((other) => other === node || isAbove(node, other));
    if (!hasChanged || taken.some(({ source }) => isAbove(node, source))) continue;
    const open = transitionsOf(node).filter(
      ({ eventType: on }) => on === '' || on === event || (on.endsWith('*') && event.startsWith(on.slice(0, -1))),
    );
    taken.push(...wayBy(open, []));
  }
  return taken.map(edgeKey);
}
