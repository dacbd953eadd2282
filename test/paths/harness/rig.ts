import { createActor, createMachine, SimulatedClock } from 'xstate';
import { FORMAT_VERSION } from '../../../src/stores/store.ts';
import { SESSION_ID } from '../environment/commands.ts';
import { conflict } from './regions.ts';

const MOST_MICROSTEPS_A_MOVE = 500;

const rigs = new WeakMap();

/** The session's holder checks answers one at a time. The check in hand counts as an effect of its own. */
const CHECK = 'checkAnswer';

/** The effects and timers of a call carry its tool's name, since several calls run at once. */
function labelOf(name, owner) {
  const call = owner.getSnapshot().context.call;
  return call ? `${name}(${call.name})` : name;
}

/** An effect that does nothing until a move answers it. Unlike a promise it answers at once, so a path needs no `await`. */
export const handDriven = (name) => ({
  getInitialSnapshot: (_, input) => ({ status: 'active', input }),
  start({ input }, { self, system }) {
    const effect = { name, label: labelOf(name, self._parent), input, ref: self };
    rigs.get(system).waits.set(self, effect);
    rigs.get(system).seen.started.push(effect);
  },
  transition(snapshot, event, { self, system }) {
    const { waits, seen } = rigs.get(system);
    if (event.type === 'end' || event.type === 'xstate.stop') {
      if (waits.get(self)?.name === 'holdSession') waits.delete(CHECK);
      waits.delete(self);
      return event.snapshot ?? { status: 'stopped' };
    }
    const wait = waits.get(self);
    wait.firstSignal ??= event.type;
    if (event.type === 'check') rigs.get(system).queueCheck(self, event.command);
    else seen.signals.push({ label: wait.label, event });
    return snapshot;
  },
  getPersistedSnapshot: (snapshot) => snapshot,
});

const nothingSeen = () => ({
  events: [],
  entries: [],
  fates: [],
  toParent: [],
  signals: [],
  started: [],
  problems: [],
  microsteps: 0,
});

/** A real agent actor with its real turn and call actors, and all that it does to the world. */
export class Rig {
  /** The effects and timers that are running. */
  waits = new Map();
  seen = nothingSeen();
  taken = new Set();
  /** Every actor that there has been. */
  actors = new Set();
  #checks = [];

  constructor(agent, { underParent, input, restore }) {
    this.root = createActor(underParent ? this.#parentOf(agent) : agent, {
      clock: { setTimeout: (fire, ms) => this.#startTimer(fire, ms), clearTimeout: (id) => this.waits.delete(id) },
      inspect: this.inspect,
      input,
      snapshot: restore && { format: FORMAT_VERSION, sessionId: SESSION_ID, journal: [], commands: [], ...restore },
    });
    this.actor = underParent ? this.root.getSnapshot().children.agent : this.root;
    rigs.set(this.actor.system, this);
    this.actor.on('*', (event) => this.seen.events.push(event));
    this.root.subscribe({ error: (error) => this.seen.problems.push(`the agent died: ${error?.stack}`) });
  }

  inspect = (event) => {
    if (event.type === '@xstate.actor') this.actors.add(event.actorRef);
    if (event.type === '@xstate.microstep') this.#noteMicrostep(event._transitions);
  };

  #parentOf(agent) {
    const hears = { actions: ({ event }) => this.seen.toParent.push(event) };
    return createMachine({
      invoke: { id: 'agent', src: agent, input: { sessionId: SESSION_ID } },
      on: { 'agent.*': hears },
    });
  }

  /** Stands in for the journal's writer, puts the `standIns` in place, and listens in on the fates. */
  tapResources(standIns) {
    const { resources } = this.actor.getSnapshot().context;
    const tell = resources.tell.bind(resources);
    Object.assign(resources, {
      write: (entries) => this.seen.entries.push(...entries),
      ...standIns,
      tell: (uuid, fate) => {
        this.seen.fates.push({ uuid, fate, eventsBefore: this.seen.events.length });
        tell(uuid, fate);
      },
    });
  }

  /** Each timer has a clock of its own, so that timers can fire in any order and no state depends on the time. */
  #startTimer(fire, ms) {
    const timer = Object.values(this.actor.system.getSnapshot()._scheduledEvents).find((it) => !this.waits.has(it));
    const name = `after ${timer.event.type.split('.')[2]}`;
    const clock = new SimulatedClock();
    clock.setTimeout(() => this.waits.delete(timer) && fire(), ms);
    this.waits.set(timer, { name, label: labelOf(name, timer.source), input: ms, clock });
    return timer;
  }

  #noteMicrostep(transitions) {
    for (const transition of transitions) this.taken.add(transition);
    if (conflict(transitions)) this.seen.problems.push(`two regions leave on ${transitions[0].eventType}`);
    if (++this.seen.microsteps < MOST_MICROSTEPS_A_MOVE) return;
    this.seen.problems.push('the charts never come to rest');
    throw new Error('The charts never come to rest.');
  }

  queueCheck(ref, command) {
    this.#checks.push({ name: CHECK, label: CHECK, input: command, ref });
    this.waits.set(CHECK, this.#checks[0]);
  }

  #endCheck() {
    this.#checks.shift();
    if (this.#checks.length > 0) this.waits.set(CHECK, this.#checks[0]);
    else this.waits.delete(CHECK);
  }

  /** An answer has an event to `send` to its chart, an `output` or an `error`. A timer needs none. */
  answer({ name, ref, clock, input }, answer) {
    if (name === CHECK) this.#endCheck();
    if (clock) return clock.increment(input);
    if (answer.send) ref._parent.send(answer.send);
    if ('error' in answer) ref.send({ type: 'end', snapshot: { status: 'error', error: answer.error } });
    if ('output' in answer) ref.send({ type: 'end', snapshot: { status: 'done', output: answer.output } });
  }

  /** What has happened since the last call. */
  collect() {
    const { seen } = this;
    this.seen = nothingSeen();
    return seen;
  }

  /** The snapshots of the agent, its turn and the calls of both. */
  snapshots(actor = this.actor) {
    const snapshot = actor.getSnapshot();
    if (!snapshot.machine) return [];
    return [snapshot, ...Object.values(snapshot.children).flatMap((child) => this.snapshots(child))];
  }
}
