import { type AnyMachineSnapshot, type AnyTransitionDefinition, getStateNodes } from 'xstate';
import { type AgentEvent, getSessionId } from '../../index.ts';
import { getCall, getRun, isAgentSnapshot } from '../../integration.ts';
import type { MachineActor } from '../actors.ts';
import { edgeKey, stateKey } from '../names.ts';
import { Log } from './log.ts';
import type { Sheet } from './sheet.ts';
import { Timeline } from './timeline.ts';

const statesOf = ({ machine, value }: AnyMachineSnapshot): string[] =>
  [...new Set(getStateNodes(machine.root, value))].map(stateKey);

/** Turns what one agent and its turns and calls do into rows. */
export class SessionWatch {
  readonly #sheet: Sheet;
  readonly #log: Log;
  readonly #timeline: Timeline;
  readonly #isSubagent: boolean;
  readonly #startedAt = Date.now();
  readonly #statesByActor = new Map<string, string[]>();
  readonly #visits: Record<string, number> = {};
  #label = '';
  #runId = '';

  constructor(sheet: Sheet, isSubagent: boolean) {
    this.#sheet = sheet;
    this.#isSubagent = isSubagent;
    this.#log = new Log(sheet);
    this.#timeline = new Timeline(sheet);
  }

  takeEvent(event: AgentEvent): void {
    this.#log.take(event);
    this.#timeline.take(event);
    // A refused command has a result of its own, in the middle of a run.
    if (event.type === 'result' && event.runId === this.#runId) this.#endRun(event.reason);
    // Written again, so that it is never the oldest row and dropped.
    if (event.type !== 'stream_event') this.#publish();
  }

  /** States that are left at once show here and in no snapshot. */
  takeMicrostep(snapshot: AnyMachineSnapshot, transitions: readonly AnyTransitionDefinition[]): void {
    const edges = transitions.flatMap(({ source, target = [] }) =>
      target.flatMap((node) => [stateKey(source), edgeKey(source, node)]),
    );
    if (edges.length === 0) return;
    if (isAgentSnapshot(snapshot) && getRun(snapshot).id !== this.#runId) {
      this.#runId = getRun(snapshot).id;
      this.#sheet.runStartedAt = Date.now();
    }
    this.#visit([...edges, ...statesOf(snapshot)]);
  }

  takeSnapshot({ sessionId: actorId }: MachineActor, snapshot: AnyMachineSnapshot): void {
    const isAgent = isAgentSnapshot(snapshot);
    const isActive = snapshot.status === 'active';
    const states = isActive || (isAgent && snapshot.status === 'done') ? statesOf(snapshot) : [];
    const before = this.#statesByActor.get(actorId) ?? [];
    if (states.join() === before.join()) return;
    if (states.length > 0) this.#statesByActor.set(actorId, states);
    else this.#statesByActor.delete(actorId);
    this.#visit([...before, ...states]);

    const call = getCall(snapshot);
    if (call) this.#timeline.noteCall(actorId, call, states.at(-1)?.split('.').at(-1));
    if (isAgent) this.#label = getSessionId(snapshot);
    if (isAgent && !isActive) this.#timeline.endRun('stopped');
    this.#publish();
  }

  /** An actor that ends by a throw sends no last snapshot, and would stay lit. */
  #endRun(reason: string): void {
    this.#log.dropPartial();
    this.#timeline.endRun(reason);
    for (const [actorId, [chart]] of this.#statesByActor) if (chart !== 'agent') this.#statesByActor.delete(actorId);
  }

  #visit(keys: readonly string[]): void {
    const now = Date.now();
    for (const key of keys) this.#visits[key] = now;
  }

  #publish(): void {
    this.#sheet.put({
      kind: 'session',
      key: 'session',
      label: this.#label,
      isSubagent: this.#isSubagent,
      startedAt: this.#startedAt,
      runStartedAt: this.#sheet.runStartedAt,
      active: [...new Set([...this.#statesByActor.values()].flat())],
      visits: this.#visits,
    });
  }
}
