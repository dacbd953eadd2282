import {
  type AgentActor,
  type AgentEvent,
  type AgentSnapshot,
  getPhase,
  getSessionId,
  type ResultEvent,
  SessionConflictError,
  type SessionStore,
} from '../../index.ts';
import {
  emptyResult,
  flushSession,
  getRun,
  getSession,
  getStore,
  isHandingOver,
  isUnused,
  type Journal,
  type StoredRun,
  loadJournal,
  wasDeleted,
} from '../../integration.ts';
import { Bell } from './bell.ts';
import { keyOf } from './database.ts';
import type { FeedHead, Feeds } from './feeds.ts';
import { isMessage, OpenRun } from './open-run.ts';
import { anchorBefore, holdsAnchor, reconcile } from './reconcile.ts';

export interface Publication {
  /** The token under which this actor holds the session's feed. */
  readonly owner: string;
  /** Resolves once all events so far are written. */
  flush(): Promise<void>;
  /** Resolves once the actor has ended and its events are written. Rejects if another took over, or a write failed. */
  readonly done: Promise<void>;
}

/** A run that is handed over, or that the store failed, goes on in another actor: for followers it has not ended. */
const leavesRunOpen = (before: AgentSnapshot, { reason, error }: ResultEvent): boolean =>
  error?.kind === 'store' || (isHandingOver(before) && reason.startsWith('aborted'));

async function restored(actor: AgentActor): Promise<void> {
  const bell = new Bell();
  const subscription = actor.subscribe({ next: bell.ring, error: bell.ring, complete: bell.ring });
  while (getPhase(actor.getSnapshot()) === 'restoring') await bell.wait();
  subscription.unsubscribe();
  const { failure } = getRun(actor.getSnapshot());
  if (failure) throw new Error(failure.message);
}

/** Writes one actor's events to its session's feed, so that they read as the continuation of what is there. */
export class Publisher implements Publication {
  readonly owner = crypto.randomUUID();
  readonly done: Promise<void>;
  readonly #actor: AgentActor;
  readonly #store: SessionStore;
  readonly #feeds: Feeds;
  readonly #sessionId: string;
  #head: FeedHead = { length: 0, runStart: 0, anchor: null };
  #told = new OpenRun();
  readonly #pending: AgentEvent[] = [];
  /** Results of refused commands, which end no run. */
  readonly #refusals = new WeakSet<AgentEvent>();
  /** Resolves once the feed is this actor's and agrees with the journal, and then once all that is pending is written. */
  #tail: Promise<void>;

  constructor(actor: AgentActor, store: SessionStore, feeds: Feeds) {
    if (getStore(actor) !== store) {
      throw new TypeError('The agent does not use this store. Pass the same one to createAgent as `store`.');
    }
    this.#actor = actor;
    this.#store = store;
    this.#feeds = feeds;
    this.#sessionId = getSessionId(actor.getSnapshot());
    this.#tail = this.#takeOver();
    this.done = this.#tail.then(() => this.#relay());
    // A host that ignores the outcome must not lose its process to it.
    this.done.catch(() => {});
  }

  flush(): Promise<void> {
    return this.#tail;
  }

  async #takeOver(): Promise<void> {
    const checkIsUnused = (): void => {
      const snapshot = this.#actor.getSnapshot();
      if (snapshot.status === 'active' && isUnused(snapshot)) return;
      throw new Error('The actor is in use already. Start a new one, and await publish() before you send it anything.');
    };
    checkIsUnused();
    // The journal is read after the actor has read it. If the two readings differ, the actor is fenced and runs nothing.
    await restored(this.#actor);
    const key = keyOf(this.#sessionId);
    // Before, so that a new session under the id keeps its feed, and after, for a deletion in between.
    await this.#checkStands();
    const { isLevel, ...head } = await this.#feeds.take(key, this.owner);
    await this.#checkStands();
    this.#head = head;
    if (head.runStart < head.length) this.#told = new OpenRun((await this.#feeds.read(key)).events);
    if (!isLevel) await this.#bringLevel();
    checkIsUnused();
  }

  async #bringLevel(): Promise<void> {
    const told = this.#head.anchor;
    const journal = await this.#readBack((page) =>
      told === null ? anchorBefore([], page) !== '' : holdsAnchor(page, told),
    );
    if (told && !holdsAnchor(journal, told)) this.#dropFollowers();
    const { anchor: oldAnchor } = this.#head;
    const { anchor, events } = reconcile(this.#told, oldAnchor, journal);
    this.#head = { ...this.#head, anchor };
    if (oldAnchor === null) await this.#write([]);
    while (events.length > 0) await this.#write(this.#nextRun(events));
  }

  /** They missed a rewind. The feed begins anew behind a gap, which tells them to read the journal again. */
  #dropFollowers(): void {
    this.#head = { ...this.#head, length: this.#head.length + 1, anchor: null };
    this.#told = new OpenRun();
  }

  /** The last runs, and earlier ones only until they are enough. */
  async #readBack(isEnough: (journal: Journal) => boolean): Promise<Journal> {
    for (let limit = 2; ; limit *= 4) {
      const page = await loadJournal(this.#store, this.#sessionId, { limit });
      if (page.cursor === undefined || isEnough(page)) return page;
    }
  }

  async #checkStands(): Promise<void> {
    if (await wasDeleted(this.#actor)) throw new SessionConflictError(this.#sessionId);
  }

  async #relay(): Promise<void> {
    const actor = this.#actor;
    let before = actor.getSnapshot();
    const { promise: ended, resolve: end, reject: fail } = Promise.withResolvers<void>();
    const events = actor.on('*', (event) => {
      if (event.type === 'result' && event.runId !== getRun(before).id) this.#refusals.add(event);
      else if (event.type === 'result' && leavesRunOpen(before, event)) return;
      if (this.#pending.push(event) > 1) return;
      this.#tail = this.#tail.then(() => this.#drain());
      this.#tail.catch(fail);
    });
    // Observers hear after listeners, so at a result `before` still has the run that ends, even if the next has begun.
    const life = actor.subscribe({ next: (snapshot) => (before = snapshot), error: fail, complete: end });
    await ended.finally(() => [events, life].forEach((subscription) => subscription.unsubscribe()));
    await this.#tail;
    // A dead actor may have begun a run that left nothing in the journal, and that this one had no cause to take up.
    const last = actor.getSnapshot();
    const { runId } = this.#told;
    const isOver = last.status === 'done' && !last.output.error && getSession(last).work !== 'open';
    if (isOver && runId !== undefined) await this.#write([emptyResult(runId)]);
  }

  async #drain(): Promise<void> {
    // Later events get a drain of their own, so that `flush` does not wait for a stream to pause.
    const pending = this.#pending.splice(0);
    while (pending.length > 0) {
      const events = this.#nextRun(pending);
      const last = events.at(-1);
      // A cancel does not wait long for the store, and what a result closes is never reconciled again.
      if (this.#endsRun(last)) await flushSession(this.#actor);
      if (last?.type === 'rewound') await this.#moveAnchorBack(pending);
      await this.#write(await this.#asContinuation(events));
    }
  }

  /** The journal may be ahead by now, with what is still to be written. */
  async #moveAnchorBack(pending: readonly AgentEvent[]): Promise<void> {
    await flushSession(this.#actor);
    const anchorIn = (journal: Journal): string => anchorBefore([...pending, ...this.#pending], journal);
    this.#head = { ...this.#head, anchor: anchorIn(await this.#readBack((page) => anchorIn(page) !== '')) };
  }

  #endsRun(event: AgentEvent | undefined): event is ResultEvent {
    return event?.type === 'result' && !this.#refusals.has(event);
  }

  /** Takes the events up to the first end of a run or a rewind, since a late joiner starts at the edge of a batch. */
  #nextRun(events: AgentEvent[]): AgentEvent[] {
    return events.splice(
      0,
      events.findIndex((event) => event.type === 'rewound' || this.#endsRun(event)) + 1 || events.length,
    );
  }

  /** An actor gives resumed work a new run id. Followers keep the first, and get one result for all of its parts. */
  async #asContinuation(events: AgentEvent[]): Promise<AgentEvent[]> {
    const { runId } = this.#told;
    const ownId = events.find((event) => event.runId && !this.#refusals.has(event))?.runId;
    if (runId === undefined || ownId === undefined || ownId === runId) return events;
    if (events.some((event) => event.type === 'user' && event.uuid === ownId)) {
      await this.#write([emptyResult(runId)]);
      return events;
    }
    const renamed = events
      .filter((event) => isMessage(event) || !this.#told.has(event))
      .map((event) => (event.runId === ownId ? { ...event, runId } : event));
    const last = renamed.at(-1);
    return this.#endsRun(last) ? renamed.with(-1, await this.#withTotals(last)) : renamed;
  }

  async #withTotals(result: ResultEvent): Promise<ResultEvent> {
    const isTold = ({ events }: StoredRun): boolean =>
      events.some((event) => isMessage(event) && this.#told.messages.has(event.uuid));
    const whole = (
      await this.#readBack(({ runs }) => this.#told.messages.size === 0 || runs.some(isTold))
    ).runs.findLast(isTold);
    return whole ? { ...result, usage: whole.result.usage, turnCount: whole.result.turnCount } : result;
  }

  async #write(events: readonly AgentEvent[]): Promise<void> {
    for (const event of events) this.#told.note(event);
    const length = this.#head.length + 1;
    let { anchor } = this.#head;
    if (this.#endsRun(events.at(-1))) {
      anchor = [...this.#told.messages.keys()].at(-1) ?? anchor;
      this.#told = new OpenRun();
    }
    this.#head = { length, runStart: this.#told.runId === undefined ? length : this.#head.runStart, anchor };
    const batch = { key: keyOf(this.#sessionId), owner: this.owner, events, head: this.#head };
    if (!(await this.#feeds.write(batch))) throw new SessionConflictError(this.#sessionId);
  }
}
