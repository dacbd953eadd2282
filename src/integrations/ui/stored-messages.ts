import type { SessionStore } from '../../index.ts';
import { loadJournal } from '../../integration.ts';
import { openChat } from './open-chat.ts';
import type { ChatMessage } from './protocol.ts';
import { type PageQuery, refuseBadField } from './read-request.ts';
import type { ReplyOptions } from './reply.ts';
import type { RunnerSession } from './runner.ts';
import { Transcript } from './transcript.ts';

export const hasContent = ({ parts }: ChatMessage): boolean => parts.some(({ type }) => type !== 'step-start');

/** A stored session as messages for `useChat`, as it was before any compaction. An unknown session has none. */
export const loadChatMessages = async (
  store: SessionStore,
  sessionId: string,
  options: ReplyOptions = {},
): Promise<ChatMessage[]> =>
  new Transcript(await loadJournal(store, sessionId), [], options).messages().filter(hasContent);

/** All of it is over, so what the session does now is no part of it. */
export async function earlierPage(
  store: SessionStore,
  chat: RunnerSession,
  query: PageQuery,
  options: ReplyOptions,
): Promise<{ messages: ChatMessage[]; cursor: string | undefined }> {
  const opened = await openChat(store, chat);
  const { cursor, ...journal } = await loadJournal(store, chat.sessionId, { ...query, opened }).catch(refuseBadField);
  const session = { ...journal.session, queue: [], round: undefined, work: 'done' as const, playbook: undefined };
  const runs = journal.runs.map((run) => ({ ...run, hasEnded: true }));
  return { messages: new Transcript({ ...journal, session, runs }, [], options).messages(), cursor };
}
