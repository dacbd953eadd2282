import { resolve } from 'node:path';
import { describeError } from '../../../machines/contract/failure.ts';
import { hashOf } from '../file/format.ts';
import { nextListing } from '../listing.ts';
import { recordsFromRows, recordToJson } from '../record-rows.ts';
import { type JournalRecord, SessionConflictError, type SessionStore } from '../store.ts';
import { checkpointIn } from '../stretches.ts';
import { deleteWithSubAgents } from '../sub-sessions.ts';
import { Database } from './database.ts';
import { hasSchema, setUpSchema } from './schema.ts';
import { infoOf, placed, SESSION_TABLE, SessionTable } from './session-table.ts';

export interface SqliteStore extends SessionStore, Disposable {
  /** Closes the file. A process may also end without it. */
  close(): void;
}

const TABLES = `${SESSION_TABLE};
  CREATE TABLE agentchart_records (
    key TEXT NOT NULL, position INTEGER NOT NULL, record TEXT NOT NULL, PRIMARY KEY (key, position)
  ) STRICT;
  CREATE TABLE agentchart_generations (key TEXT PRIMARY KEY, generation INTEGER NOT NULL) STRICT, WITHOUT ROWID`;

interface SqliteOptions {
  /** The file must hold a store already. It is never changed, and every write fails. */
  readOnly?: boolean | undefined;
}

function open(path: string, { readOnly }: SqliteOptions): Database {
  let db: Database | undefined;
  try {
    const opened = (db = new Database(path, { readOnly }));
    if (readOnly && !hasSchema(opened)) throw new Error('it has none of the tables of sqliteStore');
    setUpSchema(opened, () => opened.exec(TABLES));
    return opened;
  } catch (cause) {
    db?.close();
    throw new Error(`Cannot open ${path} as a session store: ${describeError(cause)}`, { cause });
  }
}

/** Keeps sessions in one SQLite file, which is created if need be. Any number of processes may share it, on a local disk. */
export function sqliteStore(file: string, options: SqliteOptions = {}): SqliteStore {
  if (typeof file !== 'string' || file === '' || file === ':memory:') {
    throw new TypeError(
      'sqliteStore needs the path of a file, such as sqliteStore("sessions.db"). For memory, use memoryStore().',
    );
  }
  const path = resolve(file);
  const db = open(path, options);
  const sessions = new SessionTable<{ length: number; checkpoint: number }>(db);
  let latest = 0;

  function read(sessionId: string, from: number, to = Number.MAX_SAFE_INTEGER): JournalRecord[] {
    const rows = db.query<{ position: number; record: string }>(
      'SELECT position, record FROM agentchart_records WHERE key = ? AND position >= ? AND position < ? ORDER BY position',
      hashOf(sessionId),
      from,
      to,
    );
    return recordsFromRows(rows, { sessionId, from, table: path });
  }

  function generationOf(key: string): number {
    const [row] = db.query<{ generation: number }>('SELECT generation FROM agentchart_generations WHERE key = ?', key);
    return row?.generation ?? 0;
  }

  const store: SqliteStore = {
    load: async (sessionId, from = 0, to) => read(sessionId, from, to),

    async append(sessionId, position, record, generation) {
      const key = hashOf(sessionId);
      const json = recordToJson(record);
      await db.batched(() => {
        if (generation !== undefined && generation !== generationOf(key)) throw new SessionConflictError(sessionId);
        const before = sessions.get(key);
        if (position !== (before?.end.length ?? 0)) {
          if (read(sessionId, position, position + 1)[0]?.id === record.id) return;
          throw new SessionConflictError(sessionId);
        }
        db.query('INSERT INTO agentchart_records VALUES (?, ?, ?)', key, position, json);
        // The microseconds only count, so that appends of one millisecond keep their order.
        latest = Math.max(Date.now() * 1_000, latest + 1, before?.time ?? 0);
        const listing = nextListing(before?.listing, record);
        const checkpoint = checkpointIn(record) ? position : (before?.end.checkpoint ?? 0);
        sessions.put({ key, sessionId, time: latest, listing, end: { length: position + 1, checkpoint } });
      });
    },

    list: async () => sessions.all().map(infoOf),

    page: async (query) => sessions.page(query).map(placed),

    delete: (sessionId) =>
      deleteWithSubAgents(store, sessionId, {
        async fence(id) {
          db.query(
            'INSERT INTO agentchart_generations VALUES (?, 1) ON CONFLICT DO UPDATE SET generation = generation + 1',
            hashOf(id),
          );
        },
        async remove(id) {
          db.transaction(() => {
            db.query('DELETE FROM agentchart_records WHERE key = ?', hashOf(id));
            sessions.remove(hashOf(id));
          });
          db.emptyLog();
        },
      }),

    lastCheckpoint: async (sessionId) => sessions.get(hashOf(sessionId))?.end.checkpoint ?? 0,

    generation: async (sessionId) => generationOf(hashOf(sessionId)),

    close: () => db.close(),
    [Symbol.dispose]: () => db.close(),
  };
  return store;
}
