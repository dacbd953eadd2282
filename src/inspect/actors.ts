import type { ActorRefLike, AnyActorRef, AnyStateMachine, InspectionEvent } from 'xstate';
import { getCall, getTurn, isAgentSnapshot } from '../integration.ts';

export type MachineActor = AnyActorRef & { logic: AnyStateMachine };

export function isMachineActor(actor: ActorRefLike | undefined): actor is MachineActor {
  const logic = actor && 'logic' in actor ? actor.logic : undefined;
  return typeof logic === 'object' && logic !== null && 'root' in logic;
}

export function runsOwnChart(actor: MachineActor): boolean {
  const snapshot: unknown = actor.getSnapshot();
  return isAgentSnapshot(snapshot) || (getTurn(snapshot) ?? getCall(snapshot)) !== undefined;
}

const parents = new WeakMap<ActorRefLike, ActorRefLike | undefined>();

/** The nearest machine above an actor. Effects lie between, such as the tool that runs a sub-agent. */
export function machineAbove(actor: ActorRefLike): MachineActor | undefined {
  const parent = parents.get(actor);
  return !parent || isMachineActor(parent) ? parent : machineAbove(parent);
}

/**
 * Holds back an actor's events until it starts. Only then does XState name its parent, and React's StrictMode makes
 * actors that never start.
 */
export function onceStarted(watch: (event: InspectionEvent) => void): (event: InspectionEvent) => void {
  const early = new WeakMap<ActorRefLike, InspectionEvent[]>();
  return (event) => {
    const { actorRef } = event;
    if (event.type === '@xstate.actor') return void early.set(actorRef, []);
    const held = early.get(actorRef);
    if (!held) return watch(event);
    held.push(event);
    if (event.type !== '@xstate.event' || event.event.type !== 'xstate.init') return;
    parents.set(actorRef, event.sourceRef);
    early.delete(actorRef);
    held.forEach(watch);
  };
}
