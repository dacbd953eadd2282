import type { JournalEntry } from '../../machines/journal/entries.ts';
import { isToolUse } from '../../machines/messages/messages.ts';
import { errorResult } from '../../machines/messages/results.ts';
import { applyEntries } from '../../machines/journal/fold.ts';
import { EMPTY_SESSION, type Session } from '../../machines/journal/session.ts';
import { transcriptOf } from './load-session.ts';
import { Checkpoints } from './checkpoints.ts';
import { listingOf, ownerOf } from './listing.ts';
import { checkOwner } from './owner.ts';
import { readJournal, seedIn } from './read-journal.ts';
import { isConflict, newRecord, type SessionStore, UnknownSessionError } from './store.ts';
import { entriesIn } from './stretches.ts';

export interface ForkOptions {
  /** The `uuid` of the last message to keep. Default: all of the session. */
  at?: string | undefined;
  /** The new session's id. Default: a random one. */
  sessionId?: string | undefined;
  /** The new session's owner. Default: the original's. */
  owner?: string | undefined;
}

const OPEN_AT_FORK =
  'Outcome unknown: this conversation was forked before the call had a result, and the original may run it.';

const PLAYBOOK_ENTRIES: JournalEntry['type'][] = ['admitted', 'concluded', 'moved'];
/** By the starts, a rewind of the fork knows which writes ran. */
const CALL_ENTRIES: JournalEntry['type'][] = ['started', 'unstarted', 'settled'];

/** Which of an entry's messages has this uuid, or -1. */
function placeIn(entry: JournalEntry, uuid: string | undefined): number {
  if (entry.type === 'relayed') return entry.uuid === uuid ? 0 : -1;
  return transcriptOf(readJournal([entry])).findIndex((item) => item.uuid === uuid);
}

/**
 * A fork keeps a reply whole, with the results that its calls went on to get. Each holds the whole state, so they keep
 * their order, and the late outcomes that came between them.
 */
function upTo(entries: readonly JournalEntry[], at: number): JournalEntry[] {
  const kept = entries.slice(0, at + 1);
  let session = applyEntries(EMPTY_SESSION, kept);
  for (const entry of entries.slice(at + 1)) {
    const isOfPlaybook = PLAYBOOK_ENTRIES.includes(entry.type);
    // The move that the last result caused follows it.
    if (!session.round && !(isOfPlaybook && 'toolUseId' in entry)) break;
    if (!isOfPlaybook && !CALL_ENTRIES.includes(entry.type) && !(entry.type === 'posted' && 'outcome' in entry.mail))
      continue;
    kept.push(entry);
    session = applyEntries(session, [entry]);
  }
  return kept;
}

/** What is under way belongs to the original, so that no call and no review runs in both sessions. */
function leaveToOriginal({ round, background, proposal, queue }: Session): JournalEntry[] {
  const entries: JournalEntry[] = queue.map(({ uuid }) => ({ type: 'withdrawn', uuid }));
  for (const { call } of round?.calls.filter(({ settled }) => !settled) ?? []) {
    entries.push({ type: 'settled', uuid: crypto.randomUUID(), result: errorResult(call, OPEN_AT_FORK) });
  }
  for (const call of background) {
    const outcome = { ...call, content: OPEN_AT_FORK, isError: true };
    entries.push({ type: 'posted', mail: { uuid: crypto.randomUUID(), outcome } });
  }
  if (proposal) entries.push({ type: 'ended', work: 'done', reason: 'aborted_streaming' });
  return entries;
}

function seedUpTo(entry: JournalEntry, uuid: string | undefined): JournalEntry[] {
  const seed = seedIn(entry);
  const at = seed.length > 0 ? placeIn(entry, uuid) : -1;
  if (at < 0) return [entry];
  const seeded: JournalEntry = {
    type: 'seeded',
    messages: seed.slice(0, at + (seed[at]?.content.some(isToolUse) ? 2 : 1)),
  };
  if (entry.type !== 'checkpoint') return [seeded];
  // A checkpoint has only the state that its last message left.
  const { config = {}, state, playbook, admitted = [] } = entry.session;
  return [{ type: 'checkpoint', session: { messages: [], config, state, playbook, admitted } }, seeded];
}

function entriesOfFork(all: readonly JournalEntry[], last: number, at: string | undefined): JournalEntry[] {
  const kept = upTo(all, last).flatMap((entry) => seedUpTo(entry, at));
  const waiting = new Set(applyEntries(EMPTY_SESSION, kept).queue.map(({ uuid }) => uuid));
  const entries = kept.filter((entry) => entry.type !== 'queued' || !waiting.has(entry.prompt.uuid));
  return [...entries, ...leaveToOriginal(applyEntries(EMPTY_SESSION, entries))];
}

/** Copies a session, up to a message, under a new id, and resolves to that id. Waiting prompts stay with the original. */
export async function forkSession(store: SessionStore, from: string, options: ForkOptions = {}): Promise<string> {
  const { at, sessionId = crypto.randomUUID() } = options;
  if (options.owner !== undefined) checkOwner(options.owner, 'owner');
  const records = await store.load(from);
  const listing = listingOf(records);
  if (!listing) throw new UnknownSessionError(from, 'fork');
  const all = entriesIn(records).filter(({ type }) => type !== 'labelled');
  const last = at === undefined ? all.length - 1 : all.findIndex((entry) => placeIn(entry, at) >= 0);
  const isRetracted = all.some((entry) => entry.type === 'returned' && entry.retracted.some((uuid) => uuid === at));
  const isRewound = readJournal(all).rewound.some(({ uuid }) => uuid === at);
  if (last < 0 || isRetracted || isRewound)
    throw new Error(`Session ${JSON.stringify(from)} has no message with the uuid ${JSON.stringify(at)}.`);
  if ((await store.load(sessionId)).length > 0) throw new Error(`Session ${JSON.stringify(sessionId)} exists already.`);
  const { owner = ownerOf(from, listing) } = options;
  const { title } = listing;
  const labels: JournalEntry[] = (owner ?? title) ? [{ type: 'labelled', owner, title }] : [];
  const record = newRecord([...labels, ...entriesOfFork(all, last, at)]);
  const generation = await store.generation?.(sessionId);
  await store.append(sessionId, 0, record, generation);
  const checkpoint =
    store.lastCheckpoint && new Checkpoints({ from: 0, records: [] }, EMPTY_SESSION, { owner }).after(record, 0);
  try {
    if (checkpoint) await store.append(sessionId, 1, checkpoint, generation);
  } catch (error) {
    // An actor has taken the fork up already, and stores its own.
    if (!isConflict(error)) throw error;
  }
  return sessionId;
}
