import { isListed, type Listing, ownerOf, summaryOf } from '../listing.ts';
import type { PageQuery, PlacedSession, SessionInfo } from '../store.ts';
import type { Database } from './database.ts';

export interface SessionRow<TEnd> {
  /** The hash of the id. */
  key: string;
  sessionId: string;
  /** Of the last append, in microseconds since the epoch. */
  time: number;
  listing: Listing;
  /** Where the journal ends, in the store's own terms. */
  end: TEnd;
}

/** Ids and owners are kept as JSON, which escapes NUL and lone surrogates. */
export const SESSION_TABLE = `
  CREATE TABLE agentchart_sessions (
    key TEXT PRIMARY KEY, owner TEXT, is_listed INTEGER NOT NULL, time INTEGER NOT NULL, row TEXT NOT NULL
  ) STRICT;
  CREATE INDEX agentchart_sessions_by_time ON agentchart_sessions (is_listed, time, key);
  CREATE INDEX agentchart_sessions_by_owner ON agentchart_sessions (owner, is_listed, time, key)`;

export const infoOf = ({ sessionId, time }: SessionRow<unknown>): SessionInfo => ({
  sessionId,
  updatedAt: Math.floor(time / 1_000),
});

export const placed = (row: SessionRow<unknown>): PlacedSession => ({
  ...summaryOf(row.sessionId, row.listing, infoOf(row).updatedAt),
  place: { time: row.time, key: row.key },
});

/** A row for each session, indexed for pages. */
export class SessionTable<TEnd> {
  readonly #db: Database;

  constructor(db: Database) {
    this.#db = db;
  }

  get(key: string): SessionRow<TEnd> | undefined {
    return this.#select('WHERE key = ?', key)[0];
  }

  all(): SessionRow<TEnd>[] {
    return this.#select('ORDER BY time DESC');
  }

  page({ owner, limit, after = { time: Number.MAX_SAFE_INTEGER, key: '' } }: PageQuery): SessionRow<TEnd>[] {
    const rest = 'is_listed = 1 AND (time, key) < (?, ?) ORDER BY time DESC, key DESC LIMIT ?';
    if (owner === undefined) return this.#select(`WHERE ${rest}`, after.time, after.key, limit);
    return this.#select(`WHERE owner = ? AND ${rest}`, JSON.stringify(owner), after.time, after.key, limit);
  }

  put(row: SessionRow<TEnd>): void {
    const { key, sessionId, time, listing } = row;
    const owner = JSON.stringify(ownerOf(sessionId, listing)) ?? null;
    const values = [key, owner, Number(isListed(sessionId, listing)), time, JSON.stringify(row)];
    this.#db.query('REPLACE INTO agentchart_sessions VALUES (?, ?, ?, ?, ?)', ...values);
  }

  remove(key: string): void {
    this.#db.query('DELETE FROM agentchart_sessions WHERE key = ?', key);
  }

  #select(clauses: string, ...values: (string | number)[]): SessionRow<TEnd>[] {
    const rows = this.#db.query<{ row: string }>(`SELECT row FROM agentchart_sessions ${clauses}`, ...values);
    return rows.map(({ row }) => JSON.parse(row));
  }
}
