import type { AnyStateNode, StateValue } from 'xstate';
import type { Playbook } from '../../index.ts';
import { activeStates, allStates } from '../../integration.ts';
import { FINISH } from './cast.ts';
import type { Place, Walk } from './walk.ts';

export const nameOf = ({ path }: AnyStateNode): string => path.join('.');

/** The outermost states that no path enters. */
export function unreachable({ machine }: Playbook, entered: Iterable<StateValue>): AnyStateNode[] {
  const seen = new Set([...entered].flatMap((value) => activeStates(machine.root, value)));
  return allStates(machine.root).filter(
    (node) => !seen.has(node) && node.type !== 'history' && node.parent !== undefined && seen.has(node.parent),
  );
}

/** The places from which the model cannot get to finish by itself. One that leads past the limit may yet. */
export function traps({ graph, frontier }: Walk): Place[] {
  const before = new Map<string, string[]>();
  const canFinish = new Set(frontier.map(({ key }) => key));
  for (const [key, { next }] of graph) {
    for (const place of next) {
      if (place.from?.by.event.type === FINISH) canFinish.add(key);
      if (place.from?.by.player?.source !== 'host') before.getOrInsert(place.key, []).push(key);
    }
  }
  for (const key of canFinish) for (const earlier of before.get(key) ?? []) canFinish.add(earlier);
  return [...graph.values()].flatMap(({ place }) => (canFinish.has(place.key) || place.open.length > 0 ? [] : place));
}

const leadsOut = (node: AnyStateNode): boolean =>
  node.type === 'atomic' &&
  [...node.transitions.values()].flat().some(({ target }) => target?.some((other) => other !== node));

/** The states that are drawn with a way out which no step ever takes, each with the nearest place in it. */
export function neverLeft({ machine }: Playbook, { graph }: Walk): Map<AnyStateNode, Place> {
  const known = new WeakMap<object, AnyStateNode[]>();
  const activeIn = ({ state }: Place): AnyStateNode[] =>
    known.getOrInsertComputed(state, () => activeStates(machine.root, state.value).filter(leadsOut));
  const nearest = new Map<AnyStateNode, Place>();
  const left = new Set<AnyStateNode>();
  for (const { place, next } of graph.values()) {
    for (const node of activeIn(place)) {
      nearest.getOrInsert(node, place);
      if (next.some((other) => !activeIn(other).includes(node))) left.add(node);
    }
  }
  return new Map([...nearest].filter(([node]) => !left.has(node)));
}

/** The ends of paths that between them take each change of state once. None is the beginning of another. */
export function coveringPaths({ graph }: Walk): Place[] {
  const ends = new Map<string, Place>();
  for (const { place, next } of graph.values()) {
    for (const end of next) {
      const [from, to] = [place, end].map(({ state }) => JSON.stringify(state.value));
      if (from !== to) ends.getOrInsert(`${from} ${end.from?.by.event.type} ${to}`, end);
    }
  }
  const passed = new Set<Place>();
  for (const end of ends.values())
    for (let at = end.from?.place; at && !passed.has(at); at = at.from?.place) passed.add(at);
  return [...ends.values()].filter((end) => !passed.has(end));
}
