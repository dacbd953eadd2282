import type { SessionStore } from './store.ts';

const LONGEST_WAIT_MS = 2_000;

const underWay = new WeakMap<SessionStore, Map<string, Promise<void>>>();

/** A stopped actor's last appends may still be under way, and would take the session from a successor that has read it. */
export function noteLastAppends(store: SessionStore, sessionId: string, appends: Promise<void>): void {
  const sessions = underWay.get(store) ?? new Map<string, Promise<void>>();
  const forget = (): void => {
    if (sessions.get(sessionId) === ended) sessions.delete(sessionId);
  };
  const ended = appends.then(forget, forget);
  underWay.set(store, sessions.set(sessionId, ended));
}

/** Waits a bounded time for what actors of this process that have stopped are still appending. */
export async function lastAppends(store: SessionStore, sessionId: string): Promise<void> {
  const appends = underWay.get(store)?.get(sessionId);
  if (!appends) return;
  const late = Promise.withResolvers<void>();
  const timer = setTimeout(late.resolve, LONGEST_WAIT_MS);
  await Promise.race([appends, late.promise]);
  clearTimeout(timer);
}
