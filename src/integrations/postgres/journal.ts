import { type JournalRecord, SessionConflictError, type SessionStore } from '../../index.ts';
import {
  checkpointIn,
  deleteWithSubAgents,
  nextListing,
  recordsFromRows,
  recordToJson,
  stirsListing,
} from '../../integration.ts';
import { type Database, keyOf } from './database.ts';
import { columnsOf, Listings } from './listings.ts';

export function journalStore(db: Database): SessionStore {
  const { schema } = db;
  const GENERATION = `coalesce((SELECT generation FROM ${schema}.generations WHERE key = $1), 0)`;
  // A statement does not see a deletion that commits while it runs. This one waits at the row, and then reads it anew.
  const BEGIN_SESSION = `standing AS (
    INSERT INTO ${schema}.generations AS old VALUES ($1, 0) ON CONFLICT (key) DO UPDATE SET generation = old.generation
    RETURNING generation
  ), session AS (
    INSERT INTO ${schema}.sessions (key, length, listing, owner_key, is_listed, is_quiet, session_id)
    SELECT $1, 1, $5, $6, $7, $8, $9 FROM standing WHERE coalesce(generation = $4, true) ON CONFLICT DO NOTHING RETURNING key
  )`;
  const extend = (columns: string, condition: string): string => `session AS (
    UPDATE ${schema}.sessions SET length = length + 1, updated_at = clock_timestamp() ${columns}
    WHERE key = $1 AND length = $2 AND coalesce(${GENERATION} = $4, true) ${condition} RETURNING key
  )`;
  const EXTEND_QUIET_SESSION = extend('', 'AND is_quiet');
  const LISTING = ', listing = $5, owner_key = $6, is_listed = $7, is_quiet = $8';
  const EXTEND_SESSION = extend(LISTING, '');
  const RESTATE_SESSION = extend(`${LISTING}, checkpoint = $2`, '');
  const listings = new Listings(db, read);

  async function read(sessionId: string, from: number, to?: number): Promise<JournalRecord[]> {
    const rows = await db.query<{ position: number; record: string }>(
      `SELECT position, record FROM ${schema}.records WHERE key = $1 AND position >= $2 ORDER BY position LIMIT $3`,
      [keyOf(sessionId), from, to === undefined ? null : Math.max(0, to - from)],
    );
    return recordsFromRows(rows, { sessionId, from, table: `${schema}.records` });
  }

  /** One statement, unless the session's listing has to be read first. Resolves to whether it stored the record. */
  async function insert(
    sessionId: string,
    position: number,
    record: JournalRecord,
    generation?: number,
  ): Promise<boolean> {
    const values = [keyOf(sessionId), position, recordToJson(record), generation];
    async function run(session: string, ...more: unknown[]): Promise<boolean> {
      const sql = `WITH ${session} INSERT INTO ${schema}.records SELECT key, $2::integer, $3 FROM session RETURNING position`;
      return (await db.query(sql, [...values, ...more])).length > 0;
    }
    if (position === 0) {
      return run(BEGIN_SESSION, ...columnsOf(sessionId, nextListing(undefined, record)), JSON.stringify(sessionId));
    }
    if (!stirsListing(record) && (await run(EXTEND_QUIET_SESSION))) return true;
    const before = await listings.at(sessionId, position);
    const statement = checkpointIn(record) ? RESTATE_SESSION : EXTEND_SESSION;
    return before !== undefined && run(statement, ...columnsOf(sessionId, nextListing(before, record)));
  }

  async function generationOf(sessionId: string): Promise<number> {
    const [row] = await db.query<{ generation: number }>(`SELECT ${GENERATION} AS generation`, [keyOf(sessionId)]);
    return row?.generation ?? 0;
  }

  /** The feed and the inbox go at once, so that no worker takes the session up while its sub-agents are deleted. */
  async function fence(sessionId: string): Promise<void> {
    await db.query(
      `WITH raised AS (
         INSERT INTO ${schema}.generations AS old VALUES ($1, 1) ON CONFLICT (key) DO UPDATE SET generation = old.generation + 1
       ), feed AS (DELETE FROM ${schema}.feeds WHERE key = $1),
          inbox AS (DELETE FROM ${schema}.commands WHERE key = $1)
       SELECT pg_notify($2, 'events ' || $1), pg_notify($2, 'commands ' || $1)`,
      [keyOf(sessionId), db.channel],
    );
  }

  async function remove(sessionId: string): Promise<void> {
    await db.query(`DELETE FROM ${schema}.sessions WHERE key = $1`, [keyOf(sessionId)]);
  }

  const store: SessionStore = {
    load: (sessionId, from = 0, to) => read(sessionId, from, to),

    async append(sessionId, position, record, generation) {
      if (await insert(sessionId, position, record, generation)) return;
      const [there] = await read(sessionId, position, position + 1);
      const isStale = generation !== undefined && generation !== (await generationOf(sessionId));
      if (there?.id !== record.id || isStale) throw new SessionConflictError(sessionId);
    },

    async list() {
      const rows = await db.query<{ session_id: string; ms: string }>(
        `SELECT session_id, floor(extract(epoch FROM updated_at) * 1000)::text AS ms
         FROM ${schema}.sessions ORDER BY updated_at DESC`,
      );
      return rows.map((row) => ({ sessionId: JSON.parse(row.session_id), updatedAt: Number(row.ms) }));
    },

    page: (query) => listings.page(query),

    delete: (sessionId) => deleteWithSubAgents(store, sessionId, { fence, remove }),

    async lastCheckpoint(sessionId) {
      const [row] = await db.query<{ checkpoint: number }>(`SELECT checkpoint FROM ${schema}.sessions WHERE key = $1`, [
        keyOf(sessionId),
      ]);
      return row?.checkpoint ?? 0;
    },

    generation: generationOf,
  };
  return store;
}
