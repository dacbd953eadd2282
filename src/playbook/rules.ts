import {
  type AnyMachineSnapshot,
  type AnyStateMachine,
  type AnyStateNode,
  initialTransition,
  transition,
} from 'xstate';
import { describeError } from '../../machines/contract/failure.ts';
import type { PlaybookInput, PlaybookRules, PlaybookState, Standing } from '../../machines/contract/playbook.ts';
import { sameJson } from '../../machines/turn/schedule.ts';
import { isStart, isToolEvent } from './check-machine.ts';
import { metaOf, settingsOf } from './meta.ts';
import { toSnapshot, toStored } from './snapshots.ts';
import { activeStates, allStates, hears, lineOf } from './states.ts';
import { watchPayload } from './watch-payload.ts';

export type Migrate = (stored: PlaybookState) => Partial<PlaybookState> | undefined;

/** A stored state as today's machine has it. There is no snapshot of one that it lacks. */
interface Place {
  standing: Standing;
  snapshot?: AnyMachineSnapshot;
}

/** An event is offered before its payload is known, so a guard that looks at the payload is taken to pass. */
function couldTake(snapshot: AnyMachineSnapshot, type: string): boolean {
  let needsPayload = false;
  const event = watchPayload({ type }, () => (needsPayload = true));
  try {
    return snapshot.can(event) || needsPayload;
  } catch {
    // The call meets the same throw, unless the payload was all that it lacked.
    return true;
  }
}

/**
 * A state that has transitions for a call's start refuses the call when none of them, or of its line, is enabled. A
 * wildcard is none of them, or one that only counts calls would lift every limit.
 */
function refusesStart(snapshot: AnyMachineSnapshot, event: PlaybookInput): boolean {
  const { machine, value } = snapshot;
  const asking = activeStates(machine.root, value).filter(({ transitions }) => transitions.has(event.type));
  const sources: AnyStateNode[] = machine
    .getTransitionData(snapshot, event)
    .flatMap(({ source, eventType }) => (eventType === event.type ? source : []));
  return asking.some(
    (node) => !sources.some((source) => lineOf(node).includes(source) || lineOf(source).includes(node)),
  );
}

/** A pure machine, as functions of its stored state. */
export class MachineRules implements PlaybookRules {
  readonly moves: readonly string[];
  readonly #machine: AnyStateMachine;
  readonly #migrate: Migrate | undefined;
  readonly #initial: PlaybookState;
  readonly #descriptors: string[];
  readonly #namesTools: boolean;
  readonly #places = new WeakMap<PlaybookState, Place>();

  constructor(machine: AnyStateMachine, moves: readonly string[], migrate: Migrate | undefined) {
    const states = allStates(machine.root);
    this.moves = moves;
    this.#machine = machine;
    this.#migrate = migrate;
    this.#initial = toStored(initialTransition(machine)[0]);
    this.#descriptors = [...new Set(states.flatMap(({ transitions }) => [...transitions.keys()]))];
    this.#namesTools = states.some((node) => metaOf(node).tools);
  }

  /** Whether any state has a transition for events of this type. */
  hears(type: string): boolean {
    return this.#descriptors.some((descriptor) => hears(descriptor, type));
  }

  /** The events that only the host can send. One may end in a wildcard. */
  get hostEvents(): string[] {
    return this.#descriptors.filter((type) => this.#speakerOf(type) === 'the host');
  }

  standing(stored: PlaybookState | undefined): Standing {
    return this.#place(stored).standing;
  }

  snapshot(stored: PlaybookState | undefined): AnyMachineSnapshot | undefined {
    return this.#place(stored).snapshot;
  }

  send(stored: PlaybookState | undefined, event: PlaybookInput): ReturnType<PlaybookRules['send']> {
    const { snapshot, standing } = this.#place(stored);
    const { state, problem } = standing;
    if (!snapshot) return { state, problem };
    try {
      if (this.#refuses(snapshot, event)) return { state, isRefused: true };
      if (snapshot.status === 'done') return { state };
      const next = toStored(transition(this.#machine, snapshot, event)[0], this.#initial);
      return sameJson(next, state) ? { state, isTaken: snapshot.can(event) } : { state: next, isTaken: true };
    } catch (error) {
      const where = `on "${event.type}" in ${JSON.stringify(state.value)}`;
      return { state, problem: `The playbook failed ${where}: ${describeError(error)}` };
    }
  }

  problemWithHostEvent(type: string): string | undefined {
    const speaker = this.#speakerOf(type);
    if (speaker !== 'the host') return `only ${speaker} can send "${type}"`;
    const known = this.hostEvents.join(', ') || 'none';
    return this.hears(type) ? undefined : `the playbook has no event "${type}". The host's events are: ${known}`;
  }

  #speakerOf(type: string): string {
    if (type.startsWith('xstate.')) return 'XState';
    return isToolEvent(type) ? 'a call' : this.moves.includes(type) ? 'the model' : 'the host';
  }

  #refuses(snapshot: AnyMachineSnapshot, event: PlaybookInput): boolean {
    if (this.moves.includes(event.type)) return snapshot.status === 'done' || !snapshot.can(event);
    return isStart(event.type) && refusesStart(snapshot, event);
  }

  #place(stored: PlaybookState = this.#initial): Place {
    const place = this.#places.get(stored) ?? this.#locate(stored);
    this.#places.set(stored, place).set(place.standing.state, place);
    return place;
  }

  #locate(stored: PlaybookState): Place {
    try {
      const snapshot = this.#resolve(stored);
      const resolved = toStored(snapshot, this.#initial);
      const { tools, ...settings } = settingsOf(activeStates(this.#machine.root, snapshot.value));
      const moves = snapshot.status === 'done' ? [] : this.moves.filter((type) => couldTake(snapshot, type));
      const state = sameJson(resolved, stored) ? stored : resolved;
      return { snapshot, standing: { ...settings, tools: this.#namesTools ? tools : undefined, moves, state } };
    } catch (error) {
      const lost = `The session is in the state ${JSON.stringify(stored.value)}, which the playbook no longer has`;
      const problem = `${lost}: ${describeError(error)}`;
      return { standing: { state: stored, tools: [], moves: [], mayFinish: false, problem } };
    }
  }

  #resolve(stored: PlaybookState): AnyMachineSnapshot {
    const open = (state: PlaybookState): AnyMachineSnapshot => toSnapshot(this.#machine, state, this.#initial);
    try {
      return open(stored);
    } catch {
      const mended = this.#migrate?.(structuredClone(stored));
      if (!mended) throw new Error('give definePlaybook a migrate that says where it goes now.');
      return open({ ...stored, ...mended });
    }
  }
}
