import type { SessionStore } from '../stores/store.ts';

const byStore = new WeakMap<SessionStore, Map<string, Set<Promise<unknown>>>>();

/** A session's writes that were given up on and have not ended. They outlive their actor, so the next one sees them too. */
export class LingeringWrites {
  readonly #sessions: Map<string, Set<Promise<unknown>>>;
  readonly #sessionId: string;

  constructor(store: SessionStore | undefined, sessionId: string) {
    this.#sessions = (store && byStore.get(store)) ?? new Map();
    this.#sessionId = sessionId;
    if (store) byStore.set(store, this.#sessions);
  }

  get all(): Promise<unknown>[] {
    return [...(this.#sessions.get(this.#sessionId) ?? [])];
  }

  /** `write` must not reject. */
  add(write: Promise<unknown>): void {
    const writes = this.#sessions.get(this.#sessionId) ?? new Set();
    this.#sessions.set(this.#sessionId, writes.add(write));
    void write.then(() => {
      writes.delete(write);
      if (this.all.length === 0) this.forget();
    });
  }

  forget(): void {
    this.#sessions.delete(this.#sessionId);
  }
}
