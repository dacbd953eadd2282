import { isToolUse, type Message } from '../../machines/messages/messages.ts';
import { type Spot, spotsIn } from './marker-spots.ts';

/** What each request needs to know about the whole history. */
export interface HistoryIndex {
  callIds: Set<string>;
  /** The host's own cache markers. */
  spots: Spot[];
}

/** By a history's first message. */
const latest = new WeakMap<Message, HistoryIndex & { messages: readonly Message[] }>();

/** A history that has only grown costs its new messages. The index then grows in place. */
export function indexOf(messages: readonly Message[]): HistoryIndex {
  const [first] = messages;
  const known = first && latest.get(first);
  if (known?.messages === messages) return known;
  const hasGrown = known?.messages.every((message, at) => message === messages[at]);
  const index = known && hasGrown ? known : { callIds: new Set<string>(), spots: [], messages: [] };
  const from = index.messages.length;
  messages.slice(from).forEach(({ role, content }, at) => {
    for (const spot of spotsIn(content, from + at)) index.spots.push(spot);
    if (role === 'assistant') for (const block of content) if (isToolUse(block)) index.callIds.add(block.id);
  });
  index.messages = messages;
  if (first) latest.set(first, index);
  return index;
}
