import { type ActorRefLike, type InspectionEvent, isMachineSnapshot } from 'xstate';
import { getSessionId } from '../../../index.ts';
import { getRun, getStore, isAgentSnapshot, onEntry } from '../../../integration.ts';
import { isMachineActor, type MachineActor, machineAbove, onceStarted, runsOwnChart } from '../../actors.ts';
import { harmless } from '../../harmless.ts';
import { isChatter, isKnown } from '../../summaries.ts';
import type { LiveSession } from './live-session.ts';
import type { LiveSessions } from './live-sessions.ts';
import { Stage } from './stage.ts';
import { Steps } from './steps.ts';

const agentOf = (actor: MachineActor | undefined): MachineActor | undefined =>
  !actor || isAgentSnapshot(actor.getSnapshot()) ? actor : agentOf(machineAbove(actor));

function rootOf(actor: MachineActor): MachineActor {
  const above = machineAbove(actor);
  return above ? rootOf(above) : actor;
}

/** An `inspect` function that finds every agent in a system, at whatever depth, and the machines around it. */
export function watchAgents(sessions: LiveSessions, isOpen: () => boolean): (event: InspectionEvent) => void {
  const guard = harmless();
  const whileOpen = <T>(watch: (argument: T) => unknown) => guard((argument: T) => isOpen() && watch(argument));
  const sessionsByAgent = new WeakMap<MachineActor, LiveSession>();
  const stages = new WeakMap<MachineActor, Stage>();
  const followed = new WeakMap<ActorRefLike, Steps>();

  const stageOf = (actor: MachineActor): Stage => stages.getOrInsertComputed(rootOf(actor), () => new Stage());
  const sessionOf = (agent: MachineActor): LiveSession => sessionsByAgent.getOrInsertComputed(agent, follow);

  function follow(agent: MachineActor): LiveSession {
    const parent = agentOf(machineAbove(agent));
    const sessionId = getSessionId(agent.getSnapshot());
    const { session, isNew } = sessions.open(sessionId, parent && sessionOf(parent).id);
    const store = getStore(agent);
    const startedAt = Date.now();
    // What this actor stores meanwhile is told by the actor.
    if (store && isNew)
      whileOpen(() =>
        session.recall(async () => (await store.load(sessionId)).filter(({ time = 0 }) => time <= startedAt)),
      )(undefined);
    if (!parent) stageOf(agent).admit(session);
    onEntry(agent, whileOpen(session.takeEntry.bind(session)));
    agent.on('*', whileOpen(session.takeEvent.bind(session)));
    agent.on(
      'stream_request_start',
      whileOpen(() => sessions.keep(session)),
    );
    return session;
  }

  function take(event: InspectionEvent): void {
    const actor = event.actorRef;
    if (event.type === '@xstate.action' || !isMachineActor(actor)) return;
    if ('event' in event && isKnown(event.event, actor) && isChatter(event.event)) return;
    const agent = agentOf(actor);
    const session = agent && sessionOf(agent);
    if (event.type !== '@xstate.microstep' && event.type !== '@xstate.snapshot') return;
    const { snapshot } = event;
    if (!isMachineSnapshot(snapshot)) return;
    if (session && actor.id === 'playbook' && machineAbove(actor) === agent) return session.showPlaybook(snapshot);
    const steps = followed.getOrInsertComputed(actor, () => new Steps(actor.sessionId, runsOwnChart(actor)));
    const step =
      event.type === '@xstate.microstep'
        ? steps.ofMicrostep(snapshot, event._transitions)
        : steps.ofSnapshot(snapshot, actor === agent || !runsOwnChart(actor));
    if (step && isAgentSnapshot(snapshot)) session?.noteRun(getRun(snapshot).id);
    if (step && session) session.takeStep(step);
    else if (step) stageOf(actor).take(step);
    if (actor === agent && event.type === '@xstate.snapshot' && snapshot.status !== 'active') session?.stop();
  }

  return onceStarted(whileOpen(take));
}
