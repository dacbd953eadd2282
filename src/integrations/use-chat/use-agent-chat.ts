import { useChat } from '@ai-sdk/react';
import {
  type ChatStatus,
  convertFileListToFileUIParts,
  type FileUIPart,
  generateId,
  getToolName,
  isToolUIPart,
} from 'ai';
import { useEffect, useEffectEvent, useMemo, useRef, useSyncExternalStore } from 'react';
import { ChatClient } from './chat-client.ts';
import { type AgentMessage, canBeStopped, isUnfinished } from './messages.ts';
import type { ServerOptions } from './server.ts';
import { useOnReturn } from './use-on-return.ts';

export interface AgentChatOptions extends ServerOptions {
  id: string;
  /** Called once for each call that waits for this page's `addToolOutput`, also after a reload. */
  onToolCall?: ((event: { toolCall: { toolCallId: string; toolName: string; input: unknown } }) => unknown) | undefined;
  /** The least time between two renders of a streaming reply, in milliseconds. */
  throttle?: number | undefined;
}

type ToolOutput = { state?: 'output-available'; output: unknown } | { state: 'output-error'; errorText: string };

/** Each promise resolves to whether the server has accepted the command. */
interface Commands {
  /** With `messageId`, it edits that message, and takes back all that followed. */
  sendMessage: (message: { text?: string; files?: FileList | FileUIPart[]; messageId?: string }) => Promise<boolean>;
  regenerate: (options?: { messageId?: string }) => Promise<boolean>;
  /** Sends an `unsent` message again, or goes on with a reply that was cut short. A finished reply stays as it is. */
  retry: (messageId: string) => Promise<boolean>;
  /** Forgets an `unsent` message. */
  discard: (messageId: string) => void;
  /** Ends the run on the server, unless it waits for an assignee, and drops the messages that wait. */
  stop: () => Promise<boolean>;
  addToolApprovalResponse: (response: { id: string; approved: boolean; reason?: string }) => Promise<boolean>;
  addToolOutput: (output: { toolCallId: string; tool?: string } & ToolOutput) => Promise<boolean>;
  loadEarlier: () => Promise<boolean>;
  /** Clears `error`, and reads the chat again now. */
  reload: () => void;
}

export interface AgentChatHelpers extends Commands {
  /** The server's, and then those that it does not have. `metadata.status` says how each stands. */
  messages: AgentMessage[];
  status: ChatStatus;
  /** A request that failed. A reply that failed says so in its `metadata`. */
  error: Error | undefined;
  isLoading: boolean;
  canStop: boolean;
  hasEarlier: boolean;
}

const commandsOf = (client: ChatClient): Commands => ({
  async sendMessage({ text, files = [], messageId }) {
    const attached = Array.isArray(files) ? files : await convertFileListToFileUIParts(files);
    const parts = [...attached, ...(text ? [{ type: 'text' as const, text }] : [])];
    if (messageId === undefined) return client.send({ id: generateId(), role: 'user', parts });
    return client.edit({ id: messageId, role: 'user', parts });
  },
  regenerate: (options) => client.again('regenerate-message', options?.messageId),
  retry: (messageId) => client.again('retry-message', messageId),
  discard: (messageId) => client.discard(messageId),
  stop: () => client.stop(),
  addToolApprovalResponse: (approval) =>
    client.answer({ toolCallId: approval.id, state: 'approval-responded', approval }),
  addToolOutput: (output) => client.answer({ ...output, state: output.state ?? 'output-available' }),
  loadEarlier: () => client.loadEarlier(),
  reload: () => client.reload(),
});

function useToolCalls(messages: readonly AgentMessage[], onToolCall: AgentChatOptions['onToolCall']): void {
  const told = useRef(new Set<string>());
  const tell = useEffectEvent(({ id, metadata, parts }: AgentMessage) => {
    for (const part of parts.filter(isToolUIPart)) {
      const { toolCallId, input } = part;
      const isAsked = metadata?.waiting.some((wait) => wait.toolCallId === toolCallId && wait.for === 'output');
      const key = `${id} ${toolCallId}`;
      if (!isAsked || input === undefined || part.state === 'input-streaming' || told.current.has(key)) continue;
      told.current.add(key);
      onToolCall?.({ toolCall: { toolCallId, toolName: getToolName(part), input } });
    }
  });
  useEffect(() => messages.filter(isUnfinished).forEach((message) => tell(message)), [messages]);
}

/** `useChat` for `createChatHandlers`: it loads the chat, and keeps showing what the server has, whatever goes wrong. */
export function useAgentChat({ id, api, fetch, onToolCall, throttle }: AgentChatOptions): AgentChatHelpers {
  const client = useMemo(() => new ChatClient(id, { api }), [id, api]);
  client.options = { api, fetch };
  const read = (): ChatClient['state'] => client.state;
  const { isLoading, pending, unsent, cursor, readError, commandError } = useSyncExternalStore(
    client.subscribe,
    read,
    read,
  );
  const { messages: stored } = useChat({ chat: client.chat, throttle });
  const messages = useMemo(
    () => [...stored, ...unsent.filter((message) => !stored.some((known) => known.id === message.id))],
    [stored, unsent],
  );
  const commands = useMemo(() => commandsOf(client), [client]);
  useOnReturn(() => client.refresh());
  useToolCalls(stored, onToolCall);

  const error = commandError ?? readError;
  const isRunning = stored.some(({ metadata }) => metadata?.status === 'running');
  const status = pending > 0 ? 'submitted' : error ? 'error' : isRunning ? 'streaming' : 'ready';
  const canStop = stored.some(canBeStopped);
  return { ...commands, messages, status, error, isLoading, canStop, hasEarlier: cursor !== undefined };
}
