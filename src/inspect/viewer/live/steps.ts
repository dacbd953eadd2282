import type { AnyMachineSnapshot, AnyStateMachine, AnyTransitionDefinition } from 'xstate';
import { getCall } from '../../../integration.ts';
import { edgeKey, innermostKeys } from '../charts/keys.ts';
import { type Picture, pictureOf } from '../charts/picture.ts';
import type { Placed, StepRow } from '../rows.ts';

export type Step = Omit<StepRow, keyof Placed | 'kind' | 'chart'> & {
  /** Only for a machine of the user's. */
  picture: Picture | undefined;
};

const pictures = new WeakMap<object, Picture>();

export const pictureFor = ({ config, id, root }: AnyStateMachine): Picture =>
  pictures.getOrInsertComputed(config, () => pictureOf({ title: id === '(machine)' ? 'your machine' : id, root }));

/** These say how the run before ended, which is no part of the run that leaves them. */
const isFromEarlierRun = (key: string): boolean => /^agent\.(aborted|failed):/.test(key);

/** Follows one actor's states. */
export class Steps {
  readonly #actor: string;
  readonly #isOwn: boolean;
  #value: unknown;

  constructor(actor: string, isOwn: boolean) {
    this.#actor = actor;
    this.#isOwn = isOwn;
  }

  /** States that are left at once show here and in no snapshot. */
  ofMicrostep(snapshot: AnyMachineSnapshot, transitions: readonly AnyTransitionDefinition[]): Step | undefined {
    const edges = transitions.filter(({ target, eventType }) => target?.length && eventType !== null).map(edgeKey);
    if (edges.length === 0) return undefined;
    return this.#step(snapshot, true, this.#isOwn ? edges.filter((key) => !isFromEarlierRun(key)) : edges);
  }

  /** `lasts` is whether a final state stays lit. */
  ofSnapshot(snapshot: AnyMachineSnapshot, lasts: boolean): Step | undefined {
    const isLit = snapshot.status === 'active' || (lasts && snapshot.status === 'done');
    return this.#value === (isLit ? snapshot.value : undefined) ? undefined : this.#step(snapshot, isLit, []);
  }

  #step(snapshot: AnyMachineSnapshot, isLit: boolean, edges: string[]): Step {
    const { machine, value } = snapshot;
    this.#value = isLit ? value : undefined;
    return {
      actor: this.#actor,
      picture: this.#isOwn ? undefined : pictureFor(machine),
      toolUseId: getCall(snapshot)?.call.id,
      active: isLit ? innermostKeys(machine.root, value) : [],
      edges,
    };
  }
}
