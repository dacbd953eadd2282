import type { AnyTool, Playbook, PlaybookState } from '../../index.ts';
import { nameOfValue, sameJson } from '../../integration.ts';
import { castOf, type PlaybookStep, type Samples } from './cast.ts';
import { describeStep } from './describe.ts';
import { replayPlaybook } from './replay.ts';
import { monitorFor, NO_RULE, type PlaybookRule } from './rules.ts';
import { coveringPaths, nameOf, neverLeft, traps, unreachable } from './shape.ts';
import { type Place, pathTo, type Walk, walk } from './walk.ts';
import { MOST_IN_BACKGROUND, World } from './world.ts';

const DEFAULT_MAX_STATES = 10_000;
/** Beside those of the findings, which are all replayed. */
const MOST_REPLAYED_STEPS = 400;

export interface CheckOptions<TState = PlaybookState> {
  /** The agent's tools. None of them is run. */
  tools: readonly AnyTool<never>[];
  /** What must hold on every path, by a title that says so. */
  rules?: Readonly<Record<string, PlaybookRule<TState>>> | undefined;
  /** Payloads to try, by the name of a tool or an event. Needed where a guard, an `assign` or a rule looks at one. */
  samples?: Readonly<Record<string, Samples | undefined>> | undefined;
  /** How many combinations of state, context and open calls to go on from, for each rule. Default: 10,000. */
  maxStates?: number | undefined;
}

export interface PlaybookFinding {
  /** `replay` means that a real agent did not do what the walk had found, as when a guard reads the clock. */
  kind: 'rule' | 'unreachable' | 'dead_end' | 'throws' | 'replay';
  message: string;
  /** A shortest path to it, for a person. */
  steps: string[];
  /** The same path, for `replayPlaybook`. */
  script: PlaybookStep[];
}

export interface PlaybookReport {
  /** `proved` only if there are neither findings nor limits. */
  verdict: 'proved' | 'bounded' | 'broken';
  findings: PlaybookFinding[];
  /** What the walk had to leave out. */
  limits: string[];
  /** How many combinations of state, context and open calls it saw. */
  states: number;
  /** How many paths it replayed on a real agent. */
  replayed: number;
}

type Found = Pick<PlaybookFinding, 'kind' | 'message'> & { end?: Place };

const scriptOf = (path: readonly Place[]): PlaybookStep[] => path.flatMap(({ from }) => from?.by.event ?? []);

const stepsIn = ({ graph }: Walk): Place[] => [...graph.values()].flatMap(({ next }) => next);

function flawsOfShape(playbook: Playbook, world: World, plain: Walk): Found[] {
  const thrown = stepsIn(plain).flatMap((end): Found[] =>
    end.problem ? [{ kind: 'throws', message: end.problem, end }] : [],
  );
  const trapped = traps(plain).map((end): Found => {
    const message = `In ${nameOfValue(end.state.value)}, the model may not finish, and cannot get to where it may.`;
    return { kind: 'dead_end', message, end };
  });
  // What has not been seen may lie past the limit.
  const isWhole = plain.frontier.length === 0;
  const stuck = [...(isWhole ? neverLeft(playbook, plain) : [])]
    .filter(([node, place]) => !world.left.has(node.id) && !trapped.some(({ end }) => end === place))
    .map(([node, end]): Found => {
      return { kind: 'dead_end', message: `${nameOf(node)} has transitions, but no step ever leaves it.`, end };
    });
  const unseen = (isWhole ? unreachable(playbook, world.entered.values()) : []).map((node): Found => {
    return { kind: 'unreachable', message: `No path leads to ${nameOf(node)}.` };
  });
  const byMessage = Map.groupBy([...thrown, ...trapped, ...stuck, ...unseen], ({ message }) => message);
  return [...byMessage.values()].flatMap((same) => same.slice(0, 1));
}

function limitsOf(playbook: Playbook, world: World, walks: readonly Walk[], maxStates: number): string[] {
  const overlapping = world.overlapping.filter((name) =>
    walks.some(({ monitor }) => monitor.mindsOverlap && monitor.concerns(name)),
  );
  const depth = Math.min(...walks.map(({ frontier }) => frontier[0]?.depth ?? Infinity));
  const unseen = unreachable(playbook, world.entered.values()).map(nameOf).join(', ');
  const list = (names: Iterable<string>): string => [...names].join(', ');
  const wildcards = playbook.rules.hostEvents.filter((type) => type.endsWith('*'));
  return [
    depth < Infinity &&
      `It stopped at ${maxStates} states, with more to come. It has seen every path of up to ${depth} steps.`,
    depth < Infinity && unseen && `It has not reached ${unseen}.`,
    world.sampled.size > 0 && `Payloads matter, and only the samples were tried for ${list(world.sampled)}.`,
    world.crowded.size > 0 && `At most ${MOST_IN_BACKGROUND} calls of ${list(world.crowded)} were open at once.`,
    overlapping.length > 0 && `Calls of ${list(overlapping)} can overlap, and were tried one at a time.`,
    wildcards.length > 0 && `One event was tried for each of ${list(wildcards)}.`,
  ].flatMap((limit) => limit || []);
}

async function replayDiffers(playbook: Playbook, { tools }: CheckOptions, end: Place): Promise<Found[]> {
  const path = pathTo(end);
  const { states, refusal } = await replayPlaybook(playbook, { tools, script: scriptOf(path) });
  const at = path.findIndex(({ state }, index) => !sameJson(state, states[index]));
  if (at < 0) return [];
  const message = `A real agent did not follow the last step: ${refusal ?? `it went to ${JSON.stringify(states[at])}`}`;
  return [{ kind: 'replay', message, end: path[at] }];
}

function toFinding({ end, ...found }: Found): PlaybookFinding {
  const path = end ? pathTo(end) : [];
  return { ...found, steps: path.map(describeStep), script: scriptOf(path) };
}

/** Walks a playbook against a model that may try anything, calls that may end in any way, and a host that may speak at any time. */
export function checkPlaybook<TState extends PlaybookState>(
  playbook: Playbook<{ isSet: boolean; state: TState; hostEvent: PlaybookStep }>,
  options: CheckOptions<NoInfer<TState>>,
): Promise<PlaybookReport>;
export async function checkPlaybook(playbook: Playbook, options: CheckOptions): Promise<PlaybookReport> {
  const { tools, rules = {}, samples = {}, maxStates = DEFAULT_MAX_STATES, ...others } = options;
  const [other] = Object.keys(others);
  if (other) throw new TypeError(`${other} is not one of tools, rules, samples, maxStates.`);
  if (!(maxStates >= 1)) throw new TypeError('maxStates must be at least 1.');
  const cast = await castOf(playbook, tools, samples);
  const monitors = Object.entries(rules).map(([title, rule]) => ({ title, monitor: monitorFor(title, rule, cast) }));
  const world = new World(playbook, cast);
  const plain = walk(world, NO_RULE, maxStates);
  const ruled = monitors.map(({ title, monitor }) => ({ title, ...walk(world, monitor, maxStates) }));
  const broken = ruled.flatMap((it): Found[] => {
    const end = stepsIn(it).find(({ breaksRule }) => breaksRule);
    return end ? [{ kind: 'rule', message: it.title, end }] : [];
  });
  const found = [...broken, ...flawsOfShape(playbook, world, plain)];

  let budget = MOST_REPLAYED_STEPS;
  const replays = [
    ...found.flatMap(({ kind, end }) => (end && kind !== 'throws' ? end : [])),
    ...coveringPaths(plain).filter(({ depth }) => (budget -= depth) >= 0),
  ];
  for (const end of replays) found.push(...(await replayDiffers(playbook, options, end)));

  const limits = limitsOf(playbook, world, [plain, ...ruled], maxStates);
  const verdict = found.length > 0 ? 'broken' : limits.length > 0 ? 'bounded' : 'proved';
  return { verdict, findings: found.map(toFinding), limits, states: plain.graph.size, replayed: replays.length };
}
