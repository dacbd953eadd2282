import type { UIMessage } from 'ai';
import type { ChatMetadata } from '../ui/index.ts';

/** The server's, and two more states for a user message that it does not have. */
export interface MessageMetadata extends Omit<ChatMetadata, 'status'> {
  status: ChatMetadata['status'] | 'sending' | 'unsent';
}

export type AgentMessage = UIMessage<MessageMetadata>;

export const isUnfinished = ({ metadata }: AgentMessage): boolean =>
  metadata?.status === 'queued' || metadata?.status === 'running' || metadata?.status === 'waiting';

export const canBeStopped = (message: AgentMessage): boolean =>
  isUnfinished(message) && !message.metadata?.waiting.some((wait) => wait.for === 'assignee');

/** The message whose reply will move next, unless that is up to the visitor. */
export function toFollow(messages: readonly AgentMessage[]): AgentMessage | undefined {
  const first = messages.find(isUnfinished);
  return first?.metadata?.waiting.every((wait) => wait.for === 'assignee') ? first : undefined;
}

/** The user message of this id, or the one that the reply of this id answers. */
export const promptOf = (messages: readonly AgentMessage[], id: string): AgentMessage | undefined =>
  messages.slice(0, messages.findIndex((message) => message.id === id) + 1).findLast(({ role }) => role === 'user');
