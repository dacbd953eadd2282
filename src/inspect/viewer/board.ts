export const MAX_SESSIONS = 20;
export const MAX_ROWS = 1_000;

function setNewest<T>(map: Map<string, T>, key: string, value: T, limit: number): void {
  map.delete(key);
  map.set(key, value);
  const [oldest] = map.keys();
  if (map.size > limit && oldest !== undefined) map.delete(oldest);
}

/** The latest rows of the latest sessions. It bounds the memory of the server and of the page alike. */
export class Board<T> {
  readonly sessions = new Map<string, Map<string, T>>();

  put({ session, key }: { session: string; key: string }, value: T): void {
    const rows = this.sessions.get(session) ?? new Map<string, T>();
    setNewest(rows, key, value, MAX_ROWS);
    setNewest(this.sessions, session, rows, MAX_SESSIONS);
  }

  all(): T[] {
    return [...this.sessions.values()].flatMap((rows) => [...rows.values()]);
  }
}
