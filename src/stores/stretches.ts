import type { Entry, JournalEntry } from '../../machines/journal/entries.ts';
import { type JournalRecord, SessionConflictError, type SessionStore } from './store.ts';

/** Records from the position `from` on. It is 0 or a checkpoint's, so they can be folded by themselves. */
export interface Stretch {
  from: number;
  records: JournalRecord[];
}

export type Reader = Pick<SessionStore, 'load' | 'lastCheckpoint'>;

type Restatement = Entry<'checkpoint'> & { previous: number };

const isRestatement = (entry: JournalEntry | undefined): entry is Restatement =>
  entry?.type === 'checkpoint' && entry.previous !== undefined;

/** The checkpoint of a record that only restates those before it. */
export function checkpointIn(record: JournalRecord | undefined): Restatement | undefined {
  const entry = record?.entries[0];
  return isRestatement(entry) ? entry : undefined;
}

/** Without the checkpoints that restate entries which are there anyway. */
export const entriesIn = (records: readonly JournalRecord[]): JournalEntry[] =>
  records.flatMap((record, at) => (at > 0 && checkpointIn(record) ? [] : record.entries));

/** The records from the last checkpoint on. The store's word for where that is counts only if one is found there. */
export async function latestStretch(store: Reader, sessionId: string, hint?: number): Promise<Stretch> {
  const from = hint ?? (await store.lastCheckpoint?.(sessionId)) ?? 0;
  const records = await store.load(sessionId, from);
  return from === 0 || checkpointIn(records[0]) ? { from, records } : { from: 0, records: await store.load(sessionId) };
}

/** Resolves to `undefined` if the journal has no such stretch. */
export async function stretchAt(
  store: Reader,
  sessionId: string,
  from: number,
  to: number,
): Promise<Stretch | undefined> {
  const records = from < to ? (await store.load(sessionId, from, to)).slice(0, to - from) : [];
  const isWhole = records.length > 0 && records.length === to - from;
  return isWhole && (from === 0 || checkpointIn(records[0])) ? { from, records } : undefined;
}

/** `last`, and then each stretch before it. */
export async function* stretchesBack(store: Reader, sessionId: string, last: Stretch): AsyncGenerator<Stretch> {
  let stretch: Stretch | undefined = last;
  while (stretch) {
    yield stretch;
    if (stretch.from === 0) return;
    stretch = await stretchAt(store, sessionId, checkpointIn(stretch.records[0])?.previous ?? 0, stretch.from);
  }
  throw new SessionConflictError(sessionId);
}

/** What `pick` takes from each entry of a journal, in order. The journal itself is never all in memory. */
export async function pickFrom<T>(store: Reader, sessionId: string, pick: (entry: JournalEntry) => T[]): Promise<T[]> {
  const picked: T[][] = [];
  for await (const { records } of stretchesBack(store, sessionId, await latestStretch(store, sessionId))) {
    picked.push(records.flatMap((record) => (checkpointIn(record) ? [] : record.entries.flatMap(pick))));
  }
  return picked.reverse().flat();
}

/** The entries from the checkpoint before a prompt was delivered, or none if it never was. */
export async function entriesSince(store: Reader, sessionId: string, promptUuid: string): Promise<JournalEntry[]> {
  const isDelivery = (entry: JournalEntry): boolean => entry.type === 'delivered' && entry.uuid === promptUuid;
  const read: JournalRecord[][] = [];
  for await (const { records } of stretchesBack(store, sessionId, await latestStretch(store, sessionId))) {
    read.unshift(records);
    if (records.some(({ entries }) => entries.some(isDelivery))) return entriesIn(read.flat());
  }
  return [];
}
