import type { Observer } from 'rxjs';
import { type Actor, createActor, waitFor } from 'xstate';
import {
  type Agent,
  type AgentEvent,
  type AgentSnapshot,
  getPendingApprovals,
  getPendingRequests,
  type SessionStore,
} from '../../index.ts';
import {
  flushSession,
  getRun,
  getSession,
  hasUnfinishedWork,
  holdsCommand,
  isHandingOver,
  type OpenedJournal,
  startFrom,
  wasDeleted,
  withSomeStore,
} from '../../integration.ts';
import { shuttingDown } from './refusal.ts';
import { RunSoFar } from './run-so-far.ts';
import type { RunnerCommand, RunnerSession, SessionRunner } from './runner.ts';

export interface LocalOptions {
  agent: Agent;
  approvalIdleMs: number;
  onActor?: ((actor: Actor<Agent>) => void) | undefined;
}

interface Open {
  actor: Actor<Agent>;
  run: RunSoFar;
  /** Settles when the actor has ended, for whatever reason. */
  closed: Promise<void>;
}

const isRunning = (snapshot: AgentSnapshot): boolean => snapshot.status === 'active' && snapshot.matches('running');

const awaitsAnswer = (snapshot: AgentSnapshot): boolean =>
  getPendingApprovals(snapshot).length + getPendingRequests(snapshot).length > 0;

function leavesWorkUndone(snapshot: AgentSnapshot): boolean {
  const session = getSession(snapshot);
  return session.work === 'open' && hasUnfinishedWork(session) && !awaitsAnswer(snapshot);
}

/** Or until the actor has ended. */
const until = ({ actor, closed }: Open, isMet: (snapshot: AgentSnapshot) => boolean): Promise<unknown> =>
  waitFor(actor, isMet).catch(() => closed);

function close({ actor, closed }: Open): Promise<void> {
  if (actor.getSnapshot().status === 'active') actor.send({ type: 'close' });
  return closed;
}

/** Runs sessions in this process, with at most one actor for each, which lives only while it has a run. */
export class LocalRunner implements SessionRunner {
  readonly store: SessionStore;
  readonly #options: LocalOptions;
  readonly #open = new Map<string, Open>();
  readonly #observers = new Map<string, Set<Observer<AgentEvent>>>();
  /** The last task of each session that has one under way. */
  readonly #turns = new Map<string, Promise<unknown>>();
  #isClosed = false;

  constructor(options: LocalOptions) {
    const { agent, store } = withSomeStore(options.agent);
    this.#options = { ...options, agent };
    this.store = store;
  }

  watch(sessionId: string, observer: Observer<AgentEvent>): Promise<{ unsubscribe(): void }> {
    return this.#inTurn(sessionId, async () => {
      for (const event of (await this.#current(sessionId))?.run.events ?? []) observer.next(event);
      const observers = this.#observers.get(sessionId) ?? new Set();
      this.#observers.set(sessionId, observers.add(observer));
      const unsubscribe = (): void => {
        if (observers.delete(observer) && observers.size === 0) this.#observers.delete(sessionId);
      };
      return { unsubscribe };
    });
  }

  async isRunning(sessionId: string): Promise<boolean> {
    const open = this.#open.get(sessionId);
    return open !== undefined && isRunning(open.actor.getSnapshot());
  }

  async send(session: RunnerSession, commands: readonly RunnerCommand[], opened?: OpenedJournal): Promise<void> {
    const { sessionId } = session;
    const firstPart = commands.findIndex(({ type }) => type === 'abort') + 1 || commands.length;
    const { stored, ...sentTo } = await this.#inTurn(sessionId, async () => {
      if (this.#isClosed) throw shuttingDown();
      const open = (await this.#current(sessionId)) ?? (await this.#start(session, opened));
      for (const command of commands.slice(0, firstPart)) open.actor.send(command);
      // A rewind reads the journal first, and the commands behind it wait. A review must not take that for rest.
      await until(open, (snapshot) => !holdsCommand(snapshot, 'rewind'));
      return { ...open, stored: flushSession(open.actor) };
    });
    // Out of turn, so that a store that hangs does not keep the next request from stopping the run.
    await stored.finally(() => this.#review(sessionId));
    if (firstPart === commands.length) return;
    await until(sentTo, (snapshot) => !isRunning(snapshot));
    await this.send(session, commands.slice(firstPart));
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    const sessionIds = new Set([...this.#open.keys(), ...this.#turns.keys()]);
    await Promise.all(Array.from(sessionIds, (sessionId) => this.#closeIf(sessionId, () => true)));
  }

  #tell(sessionId: string, tell: (observer: Observer<AgentEvent>) => void): void {
    for (const observer of this.#observers.get(sessionId) ?? []) tell(observer);
  }

  /** An actor that outlives its session still holds the text, and can store nothing. */
  async #current(sessionId: string): Promise<Open | undefined> {
    const open = this.#open.get(sessionId);
    if (open && (await wasDeleted(open.actor).catch(() => false))) {
      await close(open);
      this.#tell(sessionId, (observer) => observer.complete());
    }
    return this.#open.get(sessionId);
  }

  /** Opening and closing take time, and a request that met either halfway would lose its command. */
  #inTurn<T>(sessionId: string, task: () => Promise<T>): Promise<T> {
    const result = (this.#turns.get(sessionId) ?? Promise.resolve()).then(task);
    const leave = (): unknown => this.#turns.get(sessionId) === turn && this.#turns.delete(sessionId);
    const turn: Promise<unknown> = result.then(leave, leave);
    this.#turns.set(sessionId, turn);
    return result;
  }

  #closeIf(sessionId: string, isDue: (snapshot: AgentSnapshot) => boolean): Promise<void> {
    return this.#inTurn(sessionId, async () => {
      const open = this.#open.get(sessionId);
      if (open && isDue(open.actor.getSnapshot())) await close(open);
    });
  }

  /** Closing at once means that each run gets the `context` of its own request, and reads the store afresh. */
  #review(sessionId: string): void {
    void this.#closeIf(sessionId, (snapshot) => !isRunning(snapshot));
  }

  async #start(session: RunnerSession, opened: OpenedJournal | undefined): Promise<Open> {
    const since = opened && (await this.store.load(session.sessionId, opened.from + opened.records.length));
    const actor = createActor(this.#options.agent, { input: session });
    if (opened && since?.length === 0) startFrom(actor, opened);
    this.#options.onActor?.(actor);
    const restored = await waitFor(actor.start(), (snapshot) => !snapshot.matches('restoring'));
    if (restored.matches('unreadable')) {
      actor.stop();
      const { failure } = getRun(restored);
      throw new Error(failure?.message, { cause: failure });
    }
    return this.#attend(session.sessionId, actor);
  }

  #attend(sessionId: string, actor: Actor<Agent>): Open {
    const { promise: closed, resolve } = Promise.withResolvers<void>();
    const open = { actor, run: new RunSoFar(), closed };
    this.#open.set(sessionId, open);
    // Observers hear after listeners, so at a result this still has the run that ends.
    let before = actor.getSnapshot();
    let idle: ReturnType<typeof setTimeout> | undefined;
    actor.on('*', (event) => {
      if (event.type !== 'result') open.run.add(event);
      else if (event.runId === getRun(before).id) {
        open.run = new RunSoFar();
        this.#review(sessionId);
        if (isHandingOver(before) && event.reason.startsWith('aborted')) return;
      }
      this.#tell(sessionId, (observer) => observer.next(event));
    });
    const end = (tell: (observer: Observer<AgentEvent>) => unknown): void => {
      clearTimeout(idle);
      this.#open.delete(sessionId);
      this.#tell(sessionId, tell);
      resolve();
    };
    actor.subscribe({
      next: (snapshot) => {
        before = snapshot;
        clearTimeout(idle);
        if (!awaitsAnswer(snapshot)) return;
        idle = setTimeout(() => void this.#closeIf(sessionId, awaitsAnswer), this.#options.approvalIdleMs);
      },
      error: (error) => end((observer) => observer.error(error)),
      complete: () => end((observer) => leavesWorkUndone(actor.getSnapshot()) && observer.complete()),
    });
    return open;
  }
}
