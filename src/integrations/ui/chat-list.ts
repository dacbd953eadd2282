import {
  listSessions,
  renameSession,
  type SessionStore,
  type SessionSummary,
  UnknownSessionError,
} from '../../index.ts';
import { chatIdOf } from './access.ts';
import { openChat } from './open-chat.ts';
import { type PageQuery, refuseBadField } from './read-request.ts';
import { Refusal } from './refusal.ts';
import type { RunnerSession } from './runner.ts';

export interface ChatSummary extends Omit<SessionSummary, 'sessionId'> {
  id: string;
}

export interface ChatList {
  chats: ChatSummary[];
  /** Gives the next page. The last has none. */
  cursor?: string | undefined;
}

/** A session that the host made for this owner under an id of its own is no chat, since no chat id reaches it. */
export async function listChats(store: SessionStore, owner: string, query: PageQuery): Promise<ChatList> {
  const { sessions, cursor } = await listSessions(store, { ...query, owner }).catch(refuseBadField);
  const chats = sessions.flatMap(({ sessionId, ...summary }) => {
    const id = chatIdOf(owner, sessionId);
    return id === undefined ? [] : { id, ...summary };
  });
  return { chats, cursor };
}

export async function renameChat(store: SessionStore, chat: RunnerSession, title: unknown): Promise<void> {
  await openChat(store, chat);
  await renameSession(store, chat.sessionId, typeof title === 'string' ? title : '').catch((error: unknown) => {
    if (error instanceof UnknownSessionError) throw new Refusal(404, 'There is no such chat.');
    refuseBadField(error);
  });
}
