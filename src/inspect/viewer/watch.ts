import { type InspectionEvent, isMachineSnapshot } from 'xstate';
import { isMachineActor, type MachineActor, machineAbove, runsChart, runsOwnChart } from '../actors.ts';
import { harmless } from '../harmless.ts';
import { isChatter, isKnown } from '../summaries.ts';
import type { Row } from './rows.ts';
import { SessionWatch } from './session-watch.ts';
import { Sheet } from './sheet.ts';

const agentOf = (actor: MachineActor | undefined): MachineActor | undefined =>
  !actor || runsChart(actor, 'agent') ? actor : agentOf(machineAbove(actor));

/** An `inspect` function that finds every agent in a system, at whatever depth, and publishes its rows. */
export function watchAgents(publish: (row: Row) => void): (event: InspectionEvent) => void {
  const guard = harmless();
  const watches = new WeakMap<MachineActor, SessionWatch>();

  function watchOf(agent: MachineActor): SessionWatch {
    const known = watches.get(agent);
    if (known) return known;
    const watch = new SessionWatch(new Sheet(agent.sessionId, publish), agentOf(machineAbove(agent)) !== undefined);
    watches.set(agent, watch);
    agent.on('*', guard(watch.takeEvent.bind(watch)));
    return watch;
  }

  return guard((event: InspectionEvent) => {
    const actor = event.actorRef;
    if (!isMachineActor(actor) || !runsOwnChart(actor)) return;
    if ('event' in event && isKnown(event.event, actor) && isChatter(event.event)) return;
    const agent = agentOf(actor);
    if (!agent) return;
    const watch = watchOf(agent);
    if (!('snapshot' in event) || !isMachineSnapshot(event.snapshot)) return;
    if (event.type === '@xstate.microstep') watch.takeMicrostep(event.snapshot, event._transitions);
    if (event.type === '@xstate.snapshot') watch.takeSnapshot(actor, event.snapshot);
  });
}
