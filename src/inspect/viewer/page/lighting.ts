import { computed, type ReadonlySignal } from '@preact/signals';
import type { LaneRow, Placed, StepRow } from '../rows.ts';
import { STATE_AT_LINE, STATE_OF_ASIDE, STATES_DURING } from './activities.ts';
import { spansOf } from './format.ts';
import { inRun, type Moment, moment, type Session, session } from './session.ts';

export interface Light {
  active: Set<string>;
  /** When each state was last entered or left, and each transition last taken, in this run. */
  visits: Map<string, number>;
  /** The latest transitions, the last one last. */
  edges: string[];
}

const EDGES_KEPT = 200;

export const DARK: Light = { active: new Set(), visits: new Map(), edges: [] };

const withAncestors = (key: string): string[] => key.split('.').map((_, at, parts) => parts.slice(0, at + 1).join('.'));

function lightOf(active: string[], visited: Map<string, number>, edges: string[]): Light {
  const visits = new Map<string, number>();
  for (const [key, at] of visited) {
    const [state = ''] = key.split(':');
    for (const lit of [key, ...withAncestors(state)]) visits.set(lit, Math.max(at, visits.get(lit) ?? at));
  }
  return { active: new Set(active.flatMap(withAncestors)), visits, edges: edges.slice(-EDGES_KEPT) };
}

/** With a call picked, the chart of calls shows that one alone. */
function fromSteps(steps: readonly StepRow[], { at, from, lane }: Moment): Light {
  const latest = new Map<string, StepRow>();
  const visited = new Map<string, number>();
  const edges: string[] = [];
  for (const step of steps) {
    if (step.at > at) break;
    const isOtherCall = lane?.toolUseId && step.toolUseId && (step.toolUseId !== lane.toolUseId || step.at < lane.at);
    if (isOtherCall) continue;
    if (step.active.length > 0) latest.set(step.actor, step);
    else latest.delete(step.actor);
    if (step.at < from) continue;
    for (const key of [...step.edges, ...step.active]) visited.set(key, step.at);
    edges.push(...step.edges);
  }
  return lightOf(
    [...latest.values()].flatMap(({ active }) => active),
    visited,
    edges,
  );
}

function statesOfLane(lane: LaneRow, name: keyof typeof STATES_DURING, picked: LaneRow | undefined): string[] {
  const aside = STATE_OF_ASIDE[lane.of];
  const isOtherCall = picked?.of === 'call' && picked !== lane;
  return STATES_DURING[name]
    .filter((key) => !(isOtherCall && key.startsWith('toolCall.')))
    .map((key) => (aside && key.startsWith('agent.') ? aside : key));
}

function stateAfter(outcome: string): string {
  if (outcome.startsWith('aborted')) return 'agent.aborted';
  return ['error', 'refusal', 'prompt_too_long', 'max_output_tokens'].includes(outcome) ? 'agent.failed' : 'agent.idle';
}

function fromLanes({ lanes, lines }: Session, shown: Moment): Light {
  const { at, run, row } = shown;
  const active: string[] = [];
  const visited = new Map<string, number>();
  const past = <T extends Placed>(rows: readonly T[]): T[] => inRun(rows, shown).filter((other) => other.at <= at);
  const seen = new Set<string>();
  // From the latest back, so that of thousands of lanes alike only the first needs a look.
  for (const lane of past(lanes).toReversed()) {
    const kind = `${lane.of} ${lane.segments.map(({ name }) => name).join()}`;
    if (seen.has(kind) && (lane.endedAt ?? Infinity) < at && lane !== shown.lane) continue;
    seen.add(kind);
    for (const { name, from, to } of spansOf(lane, Infinity).filter(({ from }) => from <= at)) {
      const states = statesOfLane(lane, name, shown.lane);
      for (const key of states) visited.set(key, Math.max(from, visited.get(key) ?? from));
      if (to > at || to === Infinity) active.push(...states);
    }
  }
  for (const line of past(lines)) {
    const state = STATE_AT_LINE[line.type];
    if (state) visited.set(state, line.at);
    if (state && line === row) active.push(state);
  }
  const hasEnded = run?.outcome !== undefined && (run.endedAt ?? 0) <= at;
  return lightOf(hasEnded ? [stateAfter(run.outcome ?? '')] : run ? [...active, 'agent.running'] : [], visited, []);
}

/** The run was not watched live, so the states of the agent's own charts are worked out from its lanes. */
export const isInferred: ReadonlySignal<boolean> = computed(() => {
  const { run, to } = moment.value;
  const until = run?.endedAt ?? to;
  return run !== undefined && !session.value.steps.some(({ chart, at }) => !chart && at > run.at && at < until);
});

/** By a chart's id. The agent's own charts share the one for `undefined`. */
export const lights: ReadonlySignal<Map<string | undefined, Light>> = computed(() => {
  const byChart = Map.groupBy(session.value.steps, ({ chart }) => chart);
  const all = new Map([...byChart].map(([chart, steps]) => [chart, fromSteps(steps, moment.value)]));
  return isInferred.value ? all.set(undefined, fromLanes(session.value, moment.value)) : all;
});
