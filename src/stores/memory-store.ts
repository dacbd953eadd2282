import { isListed, type Listing, nextListing, ownerOf, summaryOf } from './listing.ts';
import { type JournalRecord, SessionConflictError, type SessionStore } from './store.ts';
import { checkpointIn } from './stretches.ts';
import { deleteWithSubAgents } from './sub-sessions.ts';

interface Journal {
  sessionId: string;
  /** Kept as JSON text, which no caller can change and which comes back as it would from a durable store. */
  records: { id: string; json: string }[];
  listing: Listing;
  checkpoint: number;
  updatedAt: number;
  /** Counts the store's changes, because the clock gives ties. */
  change: number;
}

/** Keeps sessions for as long as the store itself is reachable. */
export function memoryStore(): SessionStore {
  // These hold journals in the order of their last change.
  const journals = new Map<string, Journal>();
  const byOwner = new Map<string | undefined, Set<Journal>>();
  const generations = new Map<string, number>();
  const generationOf = (sessionId: string): number => generations.get(sessionId) ?? 0;
  let changes = 0;

  function add(journal: Journal): void {
    journals.set(journal.sessionId, journal);
    byOwner.getOrInsert(ownerOf(journal.sessionId, journal.listing), new Set()).add(journal);
  }

  function remove(sessionId: string): void {
    const journal = journals.get(sessionId);
    if (!journal) return;
    const owner = ownerOf(sessionId, journal.listing);
    journals.delete(sessionId);
    byOwner.get(owner)?.delete(journal);
    if (byOwner.get(owner)?.size === 0) byOwner.delete(owner);
  }

  const store: SessionStore = {
    async load(sessionId, from = 0, to) {
      const records = journals.get(sessionId)?.records ?? [];
      return records.slice(from, to).map(({ json }): JournalRecord => JSON.parse(json));
    },
    async append(sessionId, position, record, generation = generationOf(sessionId)) {
      if (generation !== generationOf(sessionId)) throw new SessionConflictError(sessionId);
      const { records = [], listing: before, checkpoint: last = 0 } = journals.get(sessionId) ?? {};
      if (records[position]?.id === record.id) return;
      if (records.length !== position) throw new SessionConflictError(sessionId);
      const listing = nextListing(before, record);
      records.push({ id: record.id, json: JSON.stringify(record) });
      remove(sessionId);
      const checkpoint = checkpointIn(record) ? position : last;
      add({ sessionId, records, listing, checkpoint, updatedAt: Date.now(), change: ++changes });
    },
    async list() {
      return Array.from(journals.values(), ({ sessionId, updatedAt }) => ({ sessionId, updatedAt })).reverse();
    },
    async page({ owner, limit, after }) {
      const oldestFirst = owner === undefined ? journals.values() : (byOwner.get(owner) ?? []);
      return [...oldestFirst]
        .reverse()
        .values()
        .filter(({ sessionId, listing, change }) => change < (after?.time ?? Infinity) && isListed(sessionId, listing))
        .take(limit)
        .map(({ sessionId, listing, updatedAt, change }) => ({
          ...summaryOf(sessionId, listing, updatedAt),
          place: { time: change, key: '' },
        }))
        .toArray();
    },
    delete: (sessionId) =>
      deleteWithSubAgents(store, sessionId, {
        fence: async (id) => void generations.set(id, generationOf(id) + 1),
        remove: async (id) => remove(id),
      }),
    lastCheckpoint: async (sessionId) => journals.get(sessionId)?.checkpoint ?? 0,
    generation: async (sessionId) => generationOf(sessionId),
  };
  return store;
}
