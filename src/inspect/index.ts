import type { StatelyInspectionEvent } from '@statelyai/inspect';
import { type AnyMachineSnapshot, type InspectionEvent, isMachineSnapshot } from 'xstate';
import { isMachineActor, type MachineActor, machineAbove, onceStarted } from './actors.ts';
import { definitionOf } from './definition.ts';
import { harmless } from './harmless.ts';
import { isChatter, isKnown, type Summary, summariseContext, summariseEvent } from './summaries.ts';

export interface InspectOptions {
  /** Also send prompts, replies, and the input and output of tools, each cut to 2,000 characters. Default: false. */
  text?: boolean | undefined;
}

/** The release of `@statelyai/inspect` whose messages these are. A receiver ignores a message that names none. */
const PROTOCOL_VERSION = '0.7.2';

/**
 * The `inspect` option for `createActor`, connected to an inspector from `@statelyai/inspect`. Unlike the inspector's
 * own `inspect`, it sends only charts, states and a summary, and its failures never reach the actor.
 */
export function inspectWith(
  inspector: { adapter: { send(message: StatelyInspectionEvent): void } },
  { text: withText }: InspectOptions = {},
): (event: InspectionEvent) => void {
  const guard = harmless();
  const announced = new WeakSet<MachineActor>();
  // Straight to the adapter, since the inspector's own route cuts charts off at a depth of ten.
  // Where there is no window, `createBrowserInspector` has warned already, and has no adapter.
  const send = guard((message: StatelyInspectionEvent) => inspector.adapter?.send(message));
  let serial = 0;

  const envelope = ({ sessionId }: MachineActor, rootId: string) =>
    ({ _version: PROTOCOL_VERSION, id: `${++serial}`, createdAt: `${Date.now()}`, rootId, sessionId }) as const;

  const reveal = ({ facts, text }: Summary): object =>
    withText === true && text ? { ...facts, text: text() } : { ...facts };

  const snapshotView = (snapshot: AnyMachineSnapshot) => ({
    status: snapshot.status,
    value: snapshot.value,
    context: reveal(summariseContext(snapshot)),
    output: undefined,
    error: undefined,
  });

  function announce(actor: MachineActor, rootId: string): void {
    if (announced.has(actor)) return;
    announced.add(actor);
    const parent = machineAbove(actor);
    if (parent) announce(parent, rootId);
    send({
      type: '@xstate.actor',
      snapshot: snapshotView(actor.getSnapshot()),
      name: actor.id === actor.sessionId ? actor.logic.id : actor.id,
      definition: definitionOf(actor.logic),
      parentId: parent?.sessionId,
      ...envelope(actor, rootId),
    });
  }

  function take(inspected: InspectionEvent): void {
    if (inspected.type !== '@xstate.event' && inspected.type !== '@xstate.snapshot') return;
    const { actorRef: actor, event: whole, rootId } = inspected;
    if (!isMachineActor(actor)) return;
    const known = isKnown(whole, actor) ? whole : undefined;
    if (known && isChatter(known)) return;
    announce(actor, rootId);
    const event = { type: whole.type, ...(known && reveal(summariseEvent(known))) };
    if (inspected.type === '@xstate.event') {
      const source = isMachineActor(inspected.sourceRef) ? inspected.sourceRef : undefined;
      send({ type: inspected.type, event, sourceId: source?.sessionId, ...envelope(actor, rootId) });
    } else if (isMachineSnapshot(inspected.snapshot)) {
      send({ type: inspected.type, event, snapshot: snapshotView(inspected.snapshot), ...envelope(actor, rootId) });
    }
  }

  return onceStarted(guard(take));
}
