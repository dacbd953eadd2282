import type { AgentEvent } from '../../machines/contract/events.ts';
import type { PlaybookState } from '../../machines/contract/playbook.ts';
import type { ApprovalRequest, QueuedPrompt } from '../../machines/journal/entries.ts';
import type { LateOutcome } from '../../machines/journal/mail.ts';
import { hasUnfinishedWork } from '../../machines/journal/session.ts';
import type { Message } from '../../machines/messages/messages.ts';
import type { Usage } from '../../machines/messages/usage.ts';
import { listingOf } from './listing.ts';
import { readFor } from './load-journal.ts';
import { type PageOptions, readPage } from './pages.ts';
import { type Journal, journalOf } from './read-journal.ts';
import type { SessionStore } from './store.ts';

/** A prompt, a block of a reply, a result, a note or a late outcome, under the `uuid` of its event. */
export interface TranscriptItem {
  uuid: string;
  message: Message;
  synthetic?: true;
  /** Set for a late outcome, whose `message` is a second result for the call. */
  outcome?: LateOutcome;
  /** Set for a call that was approved with another input than the model's. */
  editedInput?: unknown;
}

export interface StoredSession {
  /** The history as the model would be sent it, after compaction. */
  messages: Message[];
  /** All that was said, as it was before any compaction, without the answers that a review retracted. */
  transcript: TranscriptItem[];
  /** Gives the page of the transcript before this one. The first page has none. */
  cursor: string | undefined;
  owner: string | undefined;
  queue: QueuedPrompt[];
  pendingApprovals: ApprovalRequest[];
  /** The calls of the host's own tools that wait for `respond`. */
  pendingRequests: ApprovalRequest[];
  /** `undefined` until a tool has changed it: the initial value belongs to the agent, and is not stored. */
  state: unknown;
  /** `undefined` until the playbook has moved. */
  playbook: PlaybookState | undefined;
  usage: Usage;
  /** `continue` has something to go on with. */
  unfinished: boolean;
}

function itemsOf(event: AgentEvent): TranscriptItem[] {
  if (event.type === 'late_outcome') {
    const { type: _type, runId: _runId, uuid, ...outcome } = event;
    const { toolUseId, content, isError } = outcome;
    const result = {
      type: 'tool_result',
      tool_use_id: toolUseId,
      content,
      ...(isError && { is_error: true }),
    } as const;
    return [{ uuid, message: { role: 'user', content: [result] }, synthetic: true, outcome }];
  }
  if (event.type !== 'user' && event.type !== 'assistant') return [];
  const { role, content } = event.message;
  return [
    { uuid: event.uuid, message: { role, content }, ...('synthetic' in event && { synthetic: event.synthetic }) },
  ];
}

export function transcriptOf({ seed, runs }: Journal): TranscriptItem[] {
  const items: TranscriptItem[] = [...seed];
  const calls = new Map<string, TranscriptItem>();
  for (const event of runs.flatMap(({ events }) => events)) {
    const edited = event.type === 'approval_resolved' && event.input !== undefined && calls.get(event.toolUseId);
    if (edited) edited.editedInput = event.input;
    for (const item of itemsOf(event)) {
      const [block] = item.message.content;
      if (block?.type === 'tool_use') calls.set(block.id, item);
      items.push(item);
    }
  }
  return items;
}

/** An approval can edit a call from a later stretch, which the call's page must then read too. */
const keysOf = (journal: Journal): string[] =>
  transcriptOf(journal).map(({ uuid, editedInput }) => `${uuid} ${editedInput !== undefined}`);

/**
 * Reads a session without claiming it. Resolves to `undefined` if the store has none by that id. With `limit`, it gives
 * a page of the transcript, the latest first, and costs what that page and the live context cost.
 */
export async function loadSession(
  store: SessionStore,
  sessionId: string,
  page: PageOptions = {},
): Promise<StoredSession | undefined> {
  const latest = await readFor(store, sessionId, page);
  if (latest.records.every(({ entries }) => entries.length === 0)) return undefined;
  const { journal, start, end, cursor } = await readPage({ store, sessionId, latest }, page, keysOf);
  const { session, pendingApprovals, pendingRequests } =
    page.cursor === undefined ? journal : journalOf(latest.records);
  const { messages, queue, state, playbook, usage } = session;
  const unfinished = hasUnfinishedWork(session);
  return {
    messages,
    transcript: transcriptOf(journal).slice(start, end),
    cursor,
    owner: listingOf(latest.records)?.owner,
    queue,
    pendingApprovals,
    pendingRequests,
    state,
    playbook,
    usage,
    unfinished,
  };
}
