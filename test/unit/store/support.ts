import { mkdtempSync, readdirSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import { memoryStore, SessionConflictError } from '../../../src/index.ts';
import { fileStore, sqliteStore } from '../../../src/node.ts';
import type { JournalRecord } from '../../../src/stores/store.ts';

export const note = (id: string, text = id): JournalRecord => ({ id, entries: [{ type: 'noted', uuid: id, text }] });

export function scratch() {
  const dir = mkdtempSync(join(tmpdir(), 'agentchart-store-'));
  onTestFinished(() => rmSync(dir, { recursive: true, force: true }));
  return dir;
}

export const STORES = {
  memoryStore,
  fileStore: () => fileStore(`${scratch()}/new`),
  sqliteStore() {
    const store = sqliteStore(`${scratch()}/new/sessions.db`);
    onTestFinished(() => store.close());
    return store;
  },
};

/** A host's own store, with nothing that is optional. */
export function fourMethods() {
  const sessions = new Map();
  return {
    load: async (id, from = 0) => (sessions.get(id)?.records ?? []).slice(from).map((json) => JSON.parse(json)),
    async append(id, position, record) {
      const records = sessions.get(id)?.records ?? [];
      if (records[position] === JSON.stringify(record)) return;
      if (records.length !== position) throw new SessionConflictError(id);
      sessions.set(id, { records: [...records, JSON.stringify(record)], updatedAt: Date.now() });
    },
    list: async () =>
      Array.from(sessions, ([sessionId, { updatedAt }]) => ({ sessionId, updatedAt })).sort(
        (a, b) => b.updatedAt - a.updatedAt,
      ),
    delete: async (id) => void sessions.delete(id),
  };
}

/** A directory with the session `s`. */
export async function stored(records = [note('a'), note('b'), note('c')]) {
  const dir = scratch();
  const store = fileStore(dir);
  for (const [position, record] of records.entries()) await store.append('s', position, record);
  return { dir, store, records, file: join(dir, readdirSync(dir)[0]!) };
}
