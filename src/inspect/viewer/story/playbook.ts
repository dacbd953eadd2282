import { type AnyStateNode, createMachine, type StateValue } from 'xstate';
import { nameOfValue } from '../../../integration.ts';
import { innermostKeys } from '../charts/keys.ts';
import { edgesOfMove } from '../charts/moves.ts';
import { type Picture, pictureOf } from '../charts/picture.ts';
import type { LaneRow, StepRow } from '../rows.ts';
import type { EntryOf } from './calls.ts';
import type { Charts } from './charts.ts';
import type { Sheet } from './sheet.ts';

const pictures = new WeakMap<AnyStateNode, Picture>();

/** A state's name in a machine that stands for the moves so far. A dot would make it a path. */
const flatName = (value: StateValue): string => nameOfValue(value).replaceAll('.', ' › ').replace(/^#/, ' #');

/** A session's playbook. Without its machine, the chart has the states and moves that the session has come by. */
export class PlaybookTrack {
  machine: { root: AnyStateNode; initial: StateValue } | undefined;
  readonly #sheet: Sheet;
  readonly #charts: Charts;
  /** By state, the states that each event has led to. */
  readonly #seen = new Map<string, Map<string, Set<string>>>();
  #seenRoot: AnyStateNode | undefined;
  #isShown = false;

  constructor(sheet: Sheet, charts: Charts) {
    this.#sheet = sheet;
    this.#charts = charts;
  }

  begin(): void {
    if (this.machine && !this.#isShown) this.#step(this.machine.root, this.machine.initial, []);
  }

  move({ from, state, cause, event = cause }: EntryOf<'moved'>, lane: LaneRow | undefined): void {
    const [before, after] = [nameOfValue(from), nameOfValue(state.value)];
    const root = this.machine?.root ?? this.#note(flatName(from), event, flatName(state.value));
    const [start, end] = this.machine ? [from, state.value] : [flatName(from), flatName(state.value)];
    if (!this.#isShown) this.#step(root, start, []);
    this.#step(root, end, edgesOfMove(root, start, end, event));
    const context = JSON.stringify(state.context ?? {});
    const text = `${before === after ? `stays in ${after}` : `${before} → ${after}`} on ${event}`;
    this.#sheet.say('playbook', 'notice', context === '{}' ? text : `${text}\n${context}`, lane);
  }

  #note(from: string, event: string, to: string): AnyStateNode {
    const targets = this.#seen.getOrInsert(from, new Map()).getOrInsert(event, new Set());
    this.#seen.getOrInsert(to, new Map());
    if (this.#seenRoot && targets.has(to)) return this.#seenRoot;
    targets.add(to);
    const states = this.#seen.entries().map(([name, on]) => {
      const transitions = on.entries().map(([type, all]) => [type, [...all].map((target) => ({ target }))]);
      return [name, { on: Object.fromEntries(transitions) }];
    });
    const [initial] = this.#seen.keys();
    this.#seenRoot = createMachine({ id: 'playbook', initial, states: Object.fromEntries(states) }).root;
    return this.#seenRoot;
  }

  #step(root: AnyStateNode, value: StateValue, edges: string[]): void {
    const title = this.machine ? 'playbook' : 'playbook, as far as seen';
    const picture = pictures.getOrInsertComputed(root, () => pictureOf({ title, root, isPlaybook: true }));
    const chart = this.#charts.show(picture, 'playbook');
    const active = innermostKeys(root, value);
    this.#sheet.add<StepRow>({ kind: 'step', ...this.#sheet.place(), actor: chart, chart, active, edges });
    this.#isShown = true;
  }
}
