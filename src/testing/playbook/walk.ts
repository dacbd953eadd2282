import { getAdjacencyMap } from '@xstate/graph';
import { fromTransition } from 'xstate';
import type { PlaybookState } from '../../index.ts';
import type { Monitor } from './rules.ts';
import type { OpenCall, Try, World } from './world.ts';

/** Where a path has led. The walk is breadth first, so `from` leads back by a shortest path. */
export interface Place {
  key: string;
  state: PlaybookState;
  open: readonly OpenCall[];
  memory: boolean;
  depth: number;
  from?: { place: Place; by: Try };
  breaksRule?: boolean;
  /** What the playbook threw on the last step. */
  problem?: string | undefined;
}

export interface Walk {
  monitor: Monitor;
  /** Each with the places that one step leads to, nearest to the start first. */
  graph: Map<string, { place: Place; next: Place[] }>;
  /** The places that the limit kept it from going on from. */
  frontier: Place[];
}

export const pathTo = (place: Place): Place[] => {
  const path: Place[] = [];
  for (let at = place; at.from; at = at.from.place) path.push(at);
  return path.reverse();
};

function keyed(world: World, place: Omit<Place, 'key'>): Place {
  const open = place.open.map(({ player, input }) => `${player.name}:${player.inputs.indexOf(input)}`).toSorted();
  return { ...place, key: `${world.idOf(place.state)} ${place.memory} ${open.join()}` };
}

/** `undefined` if the loop would refuse the step. */
function after(world: World, monitor: Monitor, place: Place, by: Try): Place | undefined {
  const { state, isRefused, problem } = world.outcome(place.state, by);
  if (isRefused) return undefined;
  const from = { place, by };
  if (problem) return { ...place, from, problem };
  return world.watching(by, (event) => {
    const moment = { event, before: place.state, after: state };
    const [breaksRule, memory] = [monitor.isBrokenBy(moment, place.memory), monitor.remember(moment, place.memory)];
    return keyed(world, { state, open: by.open, memory, depth: place.depth + 1, from, breaksRule });
  });
}

/** Tries every step from every place, up to `maxStates` places or the first step that breaks the monitor's rule. */
export function walk(world: World, monitor: Monitor, maxStates: number): Walk {
  const start = keyed(world, { state: world.initial, open: [], memory: false, depth: 0 });
  const frontier: Place[] = [];
  let visited = 0;
  let isBroken = false;
  const adjacency = getAdjacencyMap(
    fromTransition((_: Place, { place }: { type: string; place: Place }) => place, start),
    {
      serializeState: ({ context }) => `at ${context.key}`,
      serializeEvent: ({ type }) => type,
      stopWhen: ({ context }) => isBroken || (++visited > maxStates && frontier.push(context) > 0),
      events({ context: place }) {
        const tries = world.tries(place.state, place.open, (tool) => monitor.concerns(tool));
        const places = tries.flatMap((by) => after(world, monitor, place, by) ?? []);
        isBroken = places.some(({ breaksRule }) => breaksRule);
        return places.map((next, at) => ({ type: `step ${at}`, place: next }));
      },
    },
  );
  const nodes = Object.values(adjacency).map(({ state, transitions }) => ({
    place: state.context,
    next: Object.values<{ state: { context: Place } }>(transitions).map((edge) => edge.state.context),
  }));
  return { monitor, graph: new Map(nodes.map((node) => [node.place.key, node])), frontier };
}
