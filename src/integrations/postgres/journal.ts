import { type JournalRecord, SessionConflictError, type SessionStore } from '../../index.ts';
import { checkRecord, deleteWithSubAgents, describeError } from '../../integration.ts';
import { type Database, keyOf } from './database.ts';

function parseRecord(json: string): JournalRecord {
  const record: unknown = JSON.parse(json);
  checkRecord(record);
  return record;
}

export function journalStore(db: Database): SessionStore {
  const { schema } = db;
  const GENERATION = `coalesce((SELECT generation FROM ${schema}.generations WHERE key = $1), 0)`;
  // A statement does not see a deletion that commits while it runs. This one waits at the row, and then reads it anew.
  const BEGIN_SESSION = `standing AS (
    INSERT INTO ${schema}.generations AS old VALUES ($1, 0) ON CONFLICT (key) DO UPDATE SET generation = old.generation
    RETURNING generation
  ), session AS (
    INSERT INTO ${schema}.sessions (key, session_id, length)
    SELECT $1, $5, 1 FROM standing WHERE coalesce(generation = $4, true) ON CONFLICT DO NOTHING RETURNING key
  )`;
  const EXTEND_SESSION = `session AS (
    UPDATE ${schema}.sessions SET length = length + 1, updated_at = clock_timestamp()
    WHERE key = $1 AND length = $2 AND coalesce(${GENERATION} = $4, true) RETURNING key
  )`;

  async function read(sessionId: string, from: number, limit: number | null): Promise<JournalRecord[]> {
    const rows = await db.query<{ position: number; record: string }>(
      `SELECT position, record FROM ${schema}.records WHERE key = $1 AND position >= $2 ORDER BY position LIMIT $3`,
      [keyOf(sessionId), from, limit],
    );
    return rows.map(({ position, record }, index) => {
      try {
        if (position !== from + index) throw new Error('it is missing');
        return parseRecord(record);
      } catch (cause) {
        const where = `Record ${from + index} of session ${JSON.stringify(sessionId)} in ${schema}.records`;
        throw new Error(`${where} is damaged: ${describeError(cause)}`, { cause });
      }
    });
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
    load: (sessionId, from = 0) => read(sessionId, from, null),

    async append(sessionId, position, { id, time, entries }, generation) {
      const json = JSON.stringify({ id, time, entries });
      // One record that would not load again would make the whole journal unreadable.
      parseRecord(json);
      const isFirst = position === 0;
      const stored = await db.query(
        `WITH ${isFirst ? BEGIN_SESSION : EXTEND_SESSION}
         INSERT INTO ${schema}.records SELECT key, $2::integer, $3 FROM session RETURNING position`,
        [keyOf(sessionId), position, json, generation, ...(isFirst ? [JSON.stringify(sessionId)] : [])],
      );
      if (stored.length > 0) return;
      const [there] = await read(sessionId, position, 1);
      const isStale = generation !== undefined && generation !== (await generationOf(sessionId));
      if (there?.id !== id || isStale) throw new SessionConflictError(sessionId);
    },

    async list() {
      const rows = await db.query<{ session_id: string; ms: string }>(
        `SELECT session_id, floor(extract(epoch FROM updated_at) * 1000)::text AS ms
         FROM ${schema}.sessions ORDER BY updated_at DESC`,
      );
      return rows.map((row) => ({ sessionId: JSON.parse(row.session_id), updatedAt: Number(row.ms) }));
    },

    delete: (sessionId) => deleteWithSubAgents(store, sessionId, { fence, remove }),

    generation: generationOf,
  };
  return store;
}
