import { type JournalEntry, type JournalRecord, SessionConflictError, type SessionStore } from '../index.ts';
import { firstDifference } from './difference.ts';

/** Checks of a store, by the promise that each tests. */
export type Cases = Record<string, (store: SessionStore) => Promise<void>>;

export const note = (id: string, text = id): JournalRecord => ({ id, entries: [{ type: 'noted', uuid: id, text }] });

export const SUB_AGENT_PROMPT = '2-100';

/** A prompt with this id, and the starts of calls that may be sub-agents. */
export const session = (id: string, calls: string[] = []): JournalRecord => ({
  id,
  entries: [
    { type: 'queued', prompt: { uuid: id, id, content: [{ type: 'text', text: 'Go' }], delivery: 'queue' } },
    ...calls.map((toolUseId): JournalEntry => ({ type: 'started', toolUseId, effect: 'idempotent' })),
  ],
});

export const listed = async (store: SessionStore): Promise<string[]> =>
  (await store.list()).map((info) => info.sessionId);

export const clockTick = (): Promise<void> => new Promise((resolve) => setTimeout(resolve, 25));

export async function fill(store: SessionStore, sessionId: string, count: number): Promise<JournalRecord[]> {
  const records = Array.from({ length: count }, (_, position) => note(`${sessionId}-${position}`));
  for (const [position, record] of records.entries()) await store.append(sessionId, position, record);
  return records;
}

export async function isRefused(append: Promise<void>): Promise<boolean> {
  try {
    await append;
    return false;
  } catch (error) {
    if (error instanceof SessionConflictError) return true;
    throw new Error(`Expected a SessionConflictError, but got ${String(error)}`, { cause: error });
  }
}

export async function conflicts(append: Promise<void>): Promise<void> {
  if (!(await isRefused(append))) throw new Error('Expected a SessionConflictError, but the append succeeded');
}

export const show = (value: unknown): string => `${JSON.stringify(value)}`.slice(0, 300);

export function same(actual: unknown, expected: unknown, what: string): void {
  if (firstDifference(expected, actual) === undefined) return;
  throw new Error(`Wrong result for ${what}: expected ${show(expected)}, but got ${show(actual)}`);
}
