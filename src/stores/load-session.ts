import type { ApprovalRequest, QueuedPrompt } from '../../machines/journal/entries.ts';
import { hasUnfinishedWork } from '../../machines/journal/session.ts';
import type { Message } from '../../machines/messages/messages.ts';
import type { Usage } from '../../machines/messages/usage.ts';
import { entriesOf, type Journal, readJournal } from './read-journal.ts';
import type { SessionStore } from './store.ts';

/** A prompt, a block of a reply, a result or a note, under the `uuid` of its event. */
export interface TranscriptItem {
  uuid: string;
  message: Message;
  synthetic?: true;
}

export interface StoredSession {
  /** The history as the model would be sent it, after compaction. */
  messages: Message[];
  /** All that was said, as it was before any compaction. */
  transcript: TranscriptItem[];
  queue: QueuedPrompt[];
  pendingApprovals: ApprovalRequest[];
  usage: Usage;
  /** `continue` has something to go on with. */
  unfinished: boolean;
}

export function transcriptOf({ seed, runs }: Journal): TranscriptItem[] {
  const said = runs
    .flatMap(({ events }) => events)
    .filter((event) => event.type === 'user' || event.type === 'assistant');
  const items = said.map(({ uuid, message: { role, content }, ...event }) => ({
    uuid,
    message: { role, content },
    ...('synthetic' in event && { synthetic: event.synthetic }),
  }));
  return [...seed, ...items];
}

/** Reads a session without claiming it. Resolves to `undefined` if the store has none by that id. */
export async function loadSession(store: SessionStore, sessionId: string): Promise<StoredSession | undefined> {
  const entries = await entriesOf(store, sessionId);
  if (entries.length === 0) return undefined;
  const journal = readJournal(entries);
  const { session, pendingApprovals } = journal;
  const { messages, queue, usage } = session;
  const unfinished = hasUnfinishedWork(session);
  return { messages, transcript: transcriptOf(journal), queue, pendingApprovals, usage, unfinished };
}
