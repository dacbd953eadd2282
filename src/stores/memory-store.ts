import { type JournalRecord, SessionConflictError, type SessionStore } from './store.ts';

interface Journal {
  /** Kept as JSON text, which no caller can change and which comes back as it would from a durable store. */
  records: { id: string; json: string }[];
  updatedAt: number;
}

/** Keeps sessions for as long as the store itself is reachable. */
export function memoryStore(): SessionStore {
  // Held in the order of their last change, because the clock gives ties.
  const journals = new Map<string, Journal>();
  return {
    async load(sessionId, from = 0) {
      const records = journals.get(sessionId)?.records ?? [];
      return records.slice(from).map(({ json }): JournalRecord => JSON.parse(json));
    },
    async append(sessionId, position, record) {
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
    async delete(sessionId) {
      journals.delete(sessionId);
    },
  };
}
