import { type JournalRecord, SessionConflictError, type SessionStore } from '../../index.ts';
import { checkRecord, describeError } from '../../integration.ts';
import { type Database, keyOf } from './database.ts';

function parseRecord(json: string): JournalRecord {
  const record: unknown = JSON.parse(json);
  checkRecord(record);
  return record;
}

export function journalStore(db: Database): SessionStore {
  const { schema } = db;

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

  return {
    load: (sessionId, from = 0) => read(sessionId, from, null),

    async append(sessionId, position, { id, entries }) {
      const json = JSON.stringify({ id, entries });
      // One record that would not load again would make the whole journal unreadable.
      parseRecord(json);
      const isFirst = position === 0;
      const takePosition = isFirst
        ? `INSERT INTO ${schema}.sessions (key, session_id, length) VALUES ($1, $4, 1) ON CONFLICT DO NOTHING`
        : `UPDATE ${schema}.sessions SET length = length + 1, updated_at = clock_timestamp() WHERE key = $1 AND length = $2`;
      const stored = await db.query(
        `WITH session AS (${takePosition} RETURNING key)
         INSERT INTO ${schema}.records SELECT key, $2::integer, $3 FROM session RETURNING position`,
        [keyOf(sessionId), position, json, ...(isFirst ? [JSON.stringify(sessionId)] : [])],
      );
      if (stored.length > 0) return;
      const [there] = await read(sessionId, position, 1);
      if (there?.id !== id) throw new SessionConflictError(sessionId);
    },

    async list() {
      const rows = await db.query<{ session_id: string; ms: string }>(
        `SELECT session_id, floor(extract(epoch FROM updated_at) * 1000)::text AS ms
         FROM ${schema}.sessions ORDER BY updated_at DESC`,
      );
      return rows.map((row) => ({ sessionId: JSON.parse(row.session_id), updatedAt: Number(row.ms) }));
    },

    async delete(sessionId) {
      await db.query(
        `WITH journal AS (DELETE FROM ${schema}.sessions WHERE key = $1),
              feed AS (DELETE FROM ${schema}.feeds WHERE key = $1),
              inbox AS (DELETE FROM ${schema}.commands WHERE key = $1)
         SELECT pg_notify($2, 'events ' || $1)`,
        [keyOf(sessionId), db.channel],
      );
    },
  };
}
