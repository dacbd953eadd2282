import type { ApprovalRequest, JournalEntry, QueuedPrompt } from '../../machines/journal/entries.ts';
import { type Block, type Message, userText } from '../../machines/messages/messages.ts';
import { pendingApprovals } from '../../machines/journal/round.ts';
import { applyEntries, EMPTY_SESSION, hasUnfinishedWork } from '../../machines/journal/session.ts';
import type { Usage } from '../../machines/messages/usage.ts';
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

export const entriesOf = async (store: SessionStore, sessionId: string): Promise<JournalEntry[]> =>
  (await store.load(sessionId)).flatMap(({ entries }) => entries);

/** Seeded messages were never announced, so their place names them. */
export const seedUuid = (index: number): string => `seed-${index}`;

function transcriptOf(entries: readonly JournalEntry[]): TranscriptItem[] {
  const prompts = new Map<string, Block[]>();
  return entries.flatMap((entry): TranscriptItem | TranscriptItem[] => {
    switch (entry.type) {
      case 'seeded':
        return entry.messages.map((message, at) => ({ uuid: seedUuid(at), message }));
      case 'queued':
        prompts.set(entry.prompt.uuid, entry.prompt.content);
        return [];
      case 'delivered':
        return { uuid: entry.uuid, message: { role: 'user', content: prompts.get(entry.uuid) ?? [] } };
      case 'noted':
        return { uuid: entry.uuid, message: userText(entry.text), synthetic: true };
      case 'replied':
        return entry.content.map((block, at) => ({
          uuid: entry.uuids[at] ?? '',
          message: { role: 'assistant', content: [block] },
        }));
      case 'settled':
        return { uuid: entry.uuid, message: { role: 'user', content: [entry.result] } };
      default:
        return [];
    }
  });
}

/** Reads a session without claiming it. Resolves to `undefined` if the store has none by that id. */
export async function loadSession(store: SessionStore, sessionId: string): Promise<StoredSession | undefined> {
  const entries = await entriesOf(store, sessionId);
  if (entries.length === 0) return undefined;
  const session = applyEntries(EMPTY_SESSION, entries);
  const { messages, queue, usage } = session;
  return {
    messages,
    transcript: transcriptOf(entries),
    queue,
    pendingApprovals: pendingApprovals(session.round),
    usage,
    unfinished: hasUnfinishedWork(session),
  };
}
