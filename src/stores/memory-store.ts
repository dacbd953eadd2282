import { type JournalRecord, SessionConflictError, type SessionStore } from './store.ts';
import { deleteWithSubAgents } from './sub-sessions.ts';

interface Journal {
  /** Kept as JSON text, which no caller can change and which comes back as it would from a durable store. */
  records: { id: string; json: string }[];
  updatedAt: number;
}

/** Keeps sessions for as long as the store itself is reachable. */
export function memoryStore(): SessionStore {
  // Held in the order of their last change, because the clock gives ties.
  const journals = new Map<string, Journal>();
  const generations = new Map<string, number>();
  const generationOf = (sessionId: string): number => generations.get(sessionId) ?? 0;
  const store: SessionStore = {
    async load(sessionId, from = 0) {
      const records = journals.get(sessionId)?.records ?? [];
      return records.slice(from).map(({ json }): JournalRecord => JSON.parse(json));
    },
    async append(sessionId, position, record, generation = generationOf(sessionId)) {
      if (generation !== generationOf(sessionId)) throw new SessionConflictError(sessionId);
      const records = journals.get(sessionId)?.records ?? [];
      if (records[position]?.id === record.id) return;
      if (records.length !== position) throw new SessionConflictError(sessionId);
      records.push({ id: record.id, json: JSON.stringify(record) });
      journals.delete(sessionId);
      journals.set(sessionId, { records, updatedAt: Date.now() });
    },
    async list() {
      return Array.from(journals, ([sessionId, { updatedAt }]) => ({ sessionId, updatedAt })).reverse();
    },
    delete: (sessionId) =>
      deleteWithSubAgents(store, sessionId, {
        fence: async (id) => void generations.set(id, generationOf(id) + 1),
        remove: async (id) => void journals.delete(id),
      }),
    generation: async (sessionId) => generationOf(sessionId),
  };
  return store;
}
