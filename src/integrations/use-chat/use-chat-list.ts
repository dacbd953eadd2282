import { useCallback, useEffect, useRef, useState } from 'react';
import type { ChatList, ChatSummary } from '../ui/index.ts';
import { type Call, request, type ServerOptions, toRequestError } from './server.ts';
import { useOnReturn } from './use-on-return.ts';

/** Each promise resolves to whether it worked. If not, `error` says why. */
export interface ChatListHelpers {
  /** Newest first. */
  chats: ChatSummary[];
  error: Error | undefined;
  hasMore: boolean;
  loadMore: () => Promise<boolean>;
  refresh: () => Promise<boolean>;
  rename: (chatId: string, title: string) => Promise<boolean>;
  remove: (chatId: string) => Promise<boolean>;
}

/** Reads each page afresh, since a new message moves its chat to the first. */
async function readPages(options: ServerOptions, pages: number): Promise<ChatList> {
  const chats = new Map<string, ChatSummary>();
  let cursor: string | undefined;
  do {
    const page: ChatList = await (await request(options, { query: { cursor } })).json();
    for (const chat of page.chats) chats.set(chat.id, chat);
    cursor = page.cursor;
  } while (cursor !== undefined && --pages > 0);
  return { chats: [...chats.values()], cursor };
}

/** The visitor's chats. */
export function useChatList(options: ServerOptions = {}): ChatListHelpers {
  const [list, setList] = useState<ChatList>({ chats: [] });
  const [error, setError] = useState<Error>();
  const own = useRef({ options, pages: 1, readings: 0 }).current;
  own.options = options;

  const change = useCallback(
    async (call?: Call): Promise<boolean> => {
      try {
        if (call) await request(own.options, call);
        const reading = ++own.readings;
        const read = await readPages(own.options, own.pages);
        if (reading === own.readings) setList(read);
        setError(undefined);
        return true;
      } catch (thrown) {
        setError(toRequestError(thrown));
        return false;
      }
    },
    [own],
  );
  const refresh = useCallback(() => change(), [change]);
  useEffect(() => void refresh(), [refresh, options.api]);
  useOnReturn(() => void refresh());

  return {
    chats: list.chats,
    error,
    hasMore: list.cursor !== undefined,
    refresh,
    loadMore() {
      own.pages += 1;
      return change();
    },
    rename: (chatId, title) => change({ method: 'PATCH', chatId, body: { title } }),
    remove: (chatId) => change({ method: 'DELETE', chatId }),
  };
}
