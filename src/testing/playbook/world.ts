import { type AnyStateNode, getInitialMicrosteps, getMicrosteps, type StateValue } from 'xstate';
import type { Playbook, PlaybookState, Tool } from '../../index.ts';
import { watchPayload } from '../../integration.ts';
import { FINISH, isRead, type PlaybookStep, type Player } from './cast.ts';

export const MOST_IN_BACKGROUND = 2;

/** A call that has started and not ended. */
export interface OpenCall {
  player: Player;
  input: unknown;
}

/** A step that could be tried, and the calls that are open after it. */
export interface Try {
  event: PlaybookStep;
  player: Player | undefined;
  open: readonly OpenCall[];
}

export interface Outcome {
  state: PlaybookState;
  isRefused?: boolean;
  problem?: string;
}

const isInBackground = ({ player }: OpenCall): boolean => player.tool?.answeredBy === 'background';

function endings(call: OpenCall, open: readonly OpenCall[]): Try[] {
  const { player, input } = call;
  const type = (what: string): string => `tool.${player.name}.${what}`;
  const events = [
    ...player.outputs.map((output) => ({ type: type('done'), input, output })),
    { type: type('error'), input },
    ...(player.tool && isRead(player.tool, input) ? [] : [{ type: type('unknown'), input }]),
  ];
  return events.map((event) => ({ event, player, open: open.filter((other) => other !== call) }));
}

/** All that can happen to a playbook, by the rules of the loop. It notes what the walk has had to leave out. */
export class World {
  readonly initial: PlaybookState;
  /** The players whose payload a guard, an `assign` or a rule has looked at. */
  readonly sampled = new Set<string>();
  /** The background tools of which more calls could have been open. */
  readonly crowded = new Set<string>();
  /** Every state value that has been entered, if only on the way to another. */
  readonly entered = new Map<string, StateValue>();
  /** The ids of the states that a transition has left, if only to come back at once. */
  readonly left = new Set<string>();
  readonly #playbook: Playbook;
  readonly #cast: readonly Player[];
  /** Equal states are one object, and know their outcomes. */
  readonly #states = new Map<string, PlaybookState>();
  readonly #known = new Map<PlaybookState, { id: number; outcomes: Map<string, Outcome> }>();

  constructor(playbook: Playbook, cast: readonly Player[]) {
    this.#playbook = playbook;
    this.#cast = cast;
    this.initial = this.#intern(playbook.rules.standing(undefined).state);
    this.#noteEntered(getInitialMicrosteps(playbook.machine));
  }

  /** The tools whose calls the loop runs side by side, and the walk one at a time. */
  get overlapping(): string[] {
    const isShared = ({ effect, concurrent }: Tool): boolean =>
      concurrent || effect === 'read' || typeof effect === 'function';
    return this.#cast.flatMap(({ name, tool, isHeard }) => (!isHeard && tool && isShared(tool) ? name : []));
  }

  idOf(state: PlaybookState): number | undefined {
    return this.#known.get(state)?.id;
  }

  /** The host may speak, and an open call may end, at any time. The model waits for a call that is in its turn. */
  tries(state: PlaybookState, open: readonly OpenCall[], concerns: (tool: string) => boolean): Try[] {
    const { tools, moves, mayFinish } = this.#playbook.rules.standing(state);
    const modelMayAct = open.every(isInBackground);
    const finish = mayFinish && open.length === 0 ? [{ event: { type: FINISH }, player: undefined, open }] : [];
    const own = this.#cast.flatMap((player): Try[] => {
      const { name, source, inputs, isHeard } = player;
      if (source === 'host' || (modelMayAct && source === 'model' && moves.includes(name)))
        return inputs.map((input) => ({ event: Object.assign({}, input, { type: name }), player, open }));
      const isOffered = source === 'tool' && (tools?.includes(name) ?? true);
      return modelMayAct && isOffered && (isHeard || concerns(name)) ? this.#starts(player, open) : [];
    });
    return [...open.flatMap((call) => endings(call, open)), ...own, ...finish];
  }

  outcome(state: PlaybookState, attempt: Try): Outcome {
    if (!attempt.player?.isHeard) return { state };
    const key = JSON.stringify(attempt.event);
    const outcomes = this.#known.get(state)?.outcomes;
    const outcome = outcomes?.get(key) ?? this.#send(state, attempt);
    outcomes?.set(key, outcome);
    return outcome;
  }

  /** Runs the user's code on the event. To look at a payload for which there is no sample is an error. */
  watching<TResult>({ event, player }: Try, run: (event: PlaybookStep) => TResult): TResult {
    const read = new Set<'inputs' | 'outputs'>();
    const note = (key?: PropertyKey): unknown =>
      read.add(key === 'output' && player?.source === 'tool' ? 'outputs' : 'inputs');
    try {
      return run(watchPayload(event, note));
    } finally {
      if (player) for (const kind of read) this.#noteRead(player, kind, event.type);
    }
  }

  #noteRead({ name, samples }: Player, kind: 'inputs' | 'outputs', type: string): void {
    if (kind === 'outputs' && !type.endsWith('.done')) return;
    if (!samples[kind]?.length)
      throw new TypeError(`The payload of "${type}" matters, so samples.${name}.${kind} must give some to try.`);
    this.sampled.add(name);
  }

  #starts(player: Player, open: readonly OpenCall[]): Try[] {
    if (open.filter((call) => call.player === player).length >= MOST_IN_BACKGROUND) {
      this.crowded.add(player.name);
      return [];
    }
    // Whether a call is a read, and so how it can end, depends on its input.
    if (typeof player.tool?.effect === 'function' && player.samples.inputs?.length) this.sampled.add(player.name);
    const type = `tool.${player.name}.start`;
    return player.inputs.map((input) => ({ event: { type, input }, player, open: [...open, { player, input }] }));
  }

  #send(state: PlaybookState, attempt: Try): Outcome {
    const { rules, machine } = this.#playbook;
    const outcome = this.watching(attempt, (event) => rules.send(state, event));
    const snapshot = rules.snapshot(state);
    if (outcome.isTaken && snapshot) {
      this.#noteEntered(getMicrosteps(machine, snapshot, attempt.event));
      for (const { source, target } of snapshot.machine.getTransitionData(snapshot, attempt.event))
        if (target?.some((node: AnyStateNode) => node !== source)) this.left.add(source.id);
    }
    return { ...outcome, state: outcome.state === state ? state : this.#intern(outcome.state) };
  }

  #noteEntered(microsteps: readonly (readonly [{ value: StateValue }, unknown])[]): void {
    for (const [{ value }] of microsteps) this.entered.set(JSON.stringify(value), value);
  }

  #intern(state: PlaybookState): PlaybookState {
    const same = this.#states.getOrInsert(JSON.stringify(state), state);
    this.#known.getOrInsert(same, { id: this.#known.size, outcomes: new Map() });
    return same;
  }
}
