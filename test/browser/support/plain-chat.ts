import { Chat } from '@ai-sdk/react';
import { approvalsAnswered } from 'agentchart/ui';
import { DefaultChatTransport } from 'ai';
import { API } from '../../unit/ui/support.ts';

/** `Chat` is what `useChat` wraps. Its transport checks every chunk against the AI SDK's schema. */
export const connect = (server, options = {}) =>
  new Chat({
    id: 'c',
    transport: new DefaultChatTransport({ api: API, fetch: server.fetch }),
    sendAutomaticallyWhen: approvalsAnswered,
    ...options,
  });
