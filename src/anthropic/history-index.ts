import type { Block, Message } from '../../machines/protocol/messages.ts';

/** What each request needs to know about the whole history. */
export interface HistoryIndex {
  callIds: Set<string>;
  /** The messages that hold a cache marker of the host's. */
  marked: number[];
}

/** By a history's first message. */
const latest = new WeakMap<Message, HistoryIndex & { messages: readonly Message[] }>();

const hasMarker = (block: { type: string; cache_control?: unknown }): boolean => Boolean(block.cache_control);

const holdsMarker = (block: Block): boolean =>
  hasMarker(block) || (block.type === 'tool_result' && Array.isArray(block.content) && block.content.some(hasMarker));

/** A history that has only grown costs its new messages. The index then grows in place. */
export function indexOf(messages: readonly Message[]): HistoryIndex {
  const [first] = messages;
  const known = first && latest.get(first);
  const hasGrown = known?.messages.every((message, at) => message === messages[at]);
  const index = known && hasGrown ? known : { callIds: new Set<string>(), marked: [], messages: [] };
  const from = index.messages.length;
  messages.slice(from).forEach(({ role, content }, at) => {
    if (content.some(holdsMarker)) index.marked.push(from + at);
    if (role === 'assistant') for (const block of content) if (block.type === 'tool_use') index.callIds.add(block.id);
  });
  index.messages = messages;
  if (first) latest.set(first, index);
  return index;
}
