import { type InspectionEvent, isMachineSnapshot } from 'xstate';
import { isAgentSnapshot } from '../../integration.ts';
import { isMachineActor, type MachineActor, machineAbove, onceStarted, runsOwnChart } from '../actors.ts';
import { harmless } from '../harmless.ts';
import { isChatter, isKnown } from '../summaries.ts';
import type { Row } from './rows.ts';
import { SessionWatch } from './session-watch.ts';
import { Sheet } from './sheet.ts';

const agentOf = (actor: MachineActor | undefined): MachineActor | undefined =>
  !actor || isAgentSnapshot(actor.getSnapshot()) ? actor : agentOf(machineAbove(actor));

/** An `inspect` function that finds every agent in a system, at whatever depth, and publishes its rows. */
export function watchAgents(publish: (row: Row) => void): (event: InspectionEvent) => void {
  const guard = harmless();
  const watches = new WeakMap<MachineActor, SessionWatch>();

  function startWatch(agent: MachineActor): SessionWatch {
    const watch = new SessionWatch(new Sheet(agent.sessionId, publish), agentOf(machineAbove(agent)) !== undefined);
    agent.on('*', guard(watch.takeEvent.bind(watch)));
    return watch;
  }

  function take(event: InspectionEvent): void {
    const actor = event.actorRef;
    if (!isMachineActor(actor) || !runsOwnChart(actor)) return;
    if ('event' in event && isKnown(event.event, actor) && isChatter(event.event)) return;
    const agent = agentOf(actor);
    if (!agent) return;
    const watch = watches.getOrInsertComputed(agent, startWatch);
    if (!('snapshot' in event) || !isMachineSnapshot(event.snapshot)) return;
    if (event.type === '@xstate.microstep') watch.takeMicrostep(event.snapshot, event._transitions);
    if (event.type === '@xstate.snapshot') watch.takeSnapshot(actor, event.snapshot);
  }

  return onceStarted(guard(take));
}
