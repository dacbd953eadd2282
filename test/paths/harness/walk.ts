import { getAdjacencyMap, getSimplePaths } from '@xstate/graph';
import { replay } from './replay.ts';

const MOST_EDGES = 100_000;

const traversal = {
  events: ({ moves }) => moves,
  serializeState: ({ id }) => id,
  serializeEvent: ({ type }) => type,
  limit: MOST_EDGES,
};

/**
 * Finds the scenario's graph, and tests it on the way. Traversing a chart directly would run no effect and enter no
 * child, so the logic that is traversed takes each edge by replaying the shortest path to it on a real actor.
 */
export function walk(scenario, onPath = () => {}) {
  const ids = new Map();
  const taken = new Set();
  let paths = 0;

  function stateAfter(path) {
    const trial = replay(scenario, path, path.length - 1);
    const { key } = trial;
    if (!ids.has(key)) ids.set(key, `state ${ids.size}`);
    for (const transition of trial.rig.taken) taken.add(transition);
    paths += 1;
    onPath(path);
    return { id: ids.get(key), path, moves: trial.moves.map(({ type }) => ({ type })) };
  }

  const logic = {
    getInitialSnapshot: () => stateAfter([]),
    transition: ({ path }, { type }) => stateAfter([...path, type]),
  };
  const graph = getAdjacencyMap(logic, traversal);
  return { graph, taken, states: ids.size, paths };
}

/** Every path of a walked graph that visits no state twice, less those that a longer one begins with. Sorted. */
export function simplePaths(graph) {
  const logic = {
    getInitialSnapshot: () => Object.values(graph)[0].state,
    transition: ({ id }, { type }) => graph[id].transitions[type].state,
  };
  const paths = getSimplePaths(logic, traversal).map(({ steps }) => steps.slice(1).map(({ event }) => event.type));
  const beginnings = new Set(paths.map((path) => path.slice(0, -1).join('\n')));
  const longest = paths.map((path) => path.join('\n')).filter((path) => !beginnings.has(path));
  return longest.toSorted((a, b) => a.localeCompare(b)).map((path) => path.split('\n'));
}
