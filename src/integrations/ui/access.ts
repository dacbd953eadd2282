import { ConfigurationError } from '../../index.ts';
import { Refusal } from './refusal.ts';
import type { RunnerSession } from './runner.ts';

/** `answer` is an approval response or a tool's output. A retry of a failed reply counts as `regenerate`. */
export type ChatAction = 'list' | 'read' | 'send' | 'edit' | 'regenerate' | 'answer' | 'stop' | 'rename' | 'delete';

/** `context` is required once the agent declares its type. */
export type WithContext<TContext> = undefined extends TContext ? { context?: TContext } : { context: TContext };

/**
 * With `owner`, such as a user's id, the session is that owner's chat of that id, so no chat id reaches anyone else's.
 * With `sessionId`, the host has checked that the caller may use that session.
 */
export type ChatAccess<TContext = unknown> = (
  | { owner: string; sessionId?: never }
  | { sessionId: string; owner?: never }
) &
  WithContext<TContext>;

/** The session that `{ owner }` stands for. */
export const chatSessionId = (owner: string, chatId: string): string =>
  `${encodeURIComponent(owner)}/${encodeURIComponent(chatId)}`;

export function chatIdOf(owner: string, sessionId: string): string | undefined {
  try {
    const chatId = decodeURIComponent(sessionId.slice(sessionId.indexOf('/') + 1));
    return chatId && chatSessionId(owner, chatId) === sessionId ? chatId : undefined;
  } catch {
    return undefined;
  }
}

export function sessionFor({ owner, sessionId, context }: ChatAccess, chatId: string): RunnerSession {
  // A missing owner must not become one that all such callers share.
  if (typeof owner === 'string' && owner) return { sessionId: chatSessionId(owner, chatId), owner, context };
  if (typeof sessionId === 'string' && sessionId) return { sessionId, context };
  throw new ConfigurationError('authorize must give an owner or a sessionId, as a string that is not empty');
}

/** Leave to use a session is not leave to destroy it. */
export function ownerOf({ owner }: RunnerSession): string {
  if (owner === undefined) throw new Refusal(403, 'Only its owner may list, rename or delete a chat.');
  return owner;
}
