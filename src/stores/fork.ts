import type { JournalEntry } from '../../machines/journal/entries.ts';
import { isToolUse } from '../../machines/messages/messages.ts';
import { errorResult } from '../../machines/messages/results.ts';
import { applyEntries, EMPTY_SESSION } from '../../machines/journal/session.ts';
import { transcriptOf } from './load-session.ts';
import { entriesOf, readJournal } from './read-journal.ts';
import type { SessionStore } from './store.ts';

export interface ForkOptions {
  /** The `uuid` of the last message to keep. Default: all of the session. */
  at?: string | undefined;
  /** The new session's id. Default: a random one. */
  sessionId?: string | undefined;
}

const OPEN_AT_FORK =
  'Outcome unknown: this conversation was forked before the call had a result, and the original may run it.';

/** Which of an entry's messages has this uuid, or -1. */
const placeIn = (entry: JournalEntry, uuid: string | undefined): number =>
  transcriptOf(readJournal([entry])).findIndex((item) => item.uuid === uuid);

/** A fork keeps a reply whole, with the results that its calls went on to get, so that no call runs in both sessions. */
function upTo(entries: readonly JournalEntry[], at: number): JournalEntry[] {
  const kept = entries.slice(0, at + 1);
  const { round } = applyEntries(EMPTY_SESSION, kept);
  const later = entries.slice(at + 1);
  for (const { call } of round?.calls.filter(({ settled }) => !settled) ?? []) {
    const real = later.find((entry) => entry.type === 'settled' && entry.result.tool_use_id === call.id);
    kept.push(real ?? { type: 'settled', uuid: crypto.randomUUID(), result: errorResult(call, OPEN_AT_FORK) });
  }
  return kept;
}

function seedUpTo(entry: JournalEntry, uuid: string | undefined): JournalEntry {
  if (entry.type !== 'seeded') return entry;
  const at = placeIn(entry, uuid);
  if (at < 0) return entry;
  return { ...entry, messages: entry.messages.slice(0, at + (entry.messages[at]?.content.some(isToolUse) ? 2 : 1)) };
}

/** Copies a session, up to a message, under a new id, and resolves to that id. Waiting prompts stay with the original. */
export async function forkSession(store: SessionStore, from: string, options: ForkOptions = {}): Promise<string> {
  const { at, sessionId = crypto.randomUUID() } = options;
  const all = await entriesOf(store, from);
  if (all.length === 0) throw new Error(`There is no session ${JSON.stringify(from)} to fork.`);
  const last = at === undefined ? all.length - 1 : all.findIndex((entry) => placeIn(entry, at) >= 0);
  if (last < 0) throw new Error(`Session ${JSON.stringify(from)} has no message with the uuid ${JSON.stringify(at)}.`);
  if ((await store.load(sessionId)).length > 0) throw new Error(`Session ${JSON.stringify(sessionId)} exists already.`);
  const kept = upTo(all, last).map((entry) => seedUpTo(entry, at));
  const waiting = new Set(applyEntries(EMPTY_SESSION, kept).queue.map(({ uuid }) => uuid));
  const entries = kept.filter((entry) => entry.type !== 'queued' || !waiting.has(entry.prompt.uuid));
  await store.append(sessionId, 0, { id: crypto.randomUUID(), entries });
  return sessionId;
}
