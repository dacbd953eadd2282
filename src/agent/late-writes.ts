import type { SessionStore } from '../stores/store.ts';
import type { LateReport } from '../tools/run-tool.ts';

interface Writes {
  /** Those that have not ended, and that exclusive calls still wait for. */
  running: Set<Promise<unknown>>;
  /** Outcomes that came while the session had no actor. */
  unheard: LateReport[];
  listener: ((report: LateReport) => void) | undefined;
}

const byStore = new WeakMap<SessionStore, Map<string, Writes>>();

/** A session's writes that were given up on. They outlive their actor, so the next one in this process hears of them. */
export class LateWrites {
  readonly #sessions: Map<string, Writes>;
  readonly #session: { readonly identity: string };
  /** A sub-agent's session ends with its call, and its parent's takes over. */
  #heir: LateWrites | undefined;

  constructor(store: SessionStore | undefined, session: { readonly identity: string }) {
    this.#sessions = (store && byStore.get(store)) ?? new Map();
    this.#session = session;
    if (store) byStore.set(store, this.#sessions);
  }

  get running(): Promise<unknown>[] {
    return [...(this.#sessions.get(this.#session.identity)?.running ?? [])];
  }

  /** `write` must not reject. */
  add(write: Promise<LateReport | undefined>): void {
    const heard: Promise<unknown> = write.then((report) => {
      if (report) this.#report(report);
      this.#change(({ running }) => running.delete(heard));
    });
    this.#change(({ running }) => running.add(heard));
  }

  /** Returns the function that ends the listening. */
  listen(listener: (report: LateReport) => void): () => void {
    this.#change((writes) => {
      writes.listener = listener;
      for (const report of writes.unheard.splice(0)) listener(report);
    });
    return () =>
      this.#change((writes) => {
        if (writes.listener === listener) writes.listener = undefined;
      });
  }

  /** Nothing waits for them any longer. Their outcomes are still told. */
  stopWaiting(): void {
    this.#change(({ running }) => running.clear());
  }

  leaveTo(heir: LateWrites): void {
    this.#heir = heir;
    for (const write of this.running) heir.add(write.then(() => undefined));
  }

  #report(report: LateReport): void {
    // The state that it would update was the sub-agent's.
    if (this.#heir) return this.#heir.#report(() => ({ outcome: report(undefined).outcome }));
    this.#change(({ listener, unheard }) => (listener ? listener(report) : unheard.push(report)));
  }

  #change(change: (writes: Writes) => unknown): void {
    const writes = this.#sessions.get(this.#session.identity) ?? {
      running: new Set(),
      unheard: [],
      listener: undefined,
    };
    this.#sessions.set(this.#session.identity, writes);
    change(writes);
    if (writes.running.size + writes.unheard.length === 0 && !writes.listener)
      this.#sessions.delete(this.#session.identity);
  }
}
