import { blocksOf, type Message, openServerCalls, serverResultId } from '../../machines/messages/messages.ts';
import { changesIn, isToolChange } from '../anthropic/tool-mentions.ts';

const isSystem = ({ role }: Message): boolean => role === 'system';

/** Neighbouring system messages are judged together. Those that only set the effort may stand anywhere. */
function isPlaced(messages: readonly Message[], at: number): boolean {
  let [from, to] = [at, at];
  while (messages[from]?.role === 'system') from--;
  while (messages[to]?.role === 'system') to++;
  const blocks = blocksOf(messages.slice(from + 1, to));
  const lastBlock = messages[from]?.content.at(-1);
  const followsServerResult = lastBlock && serverResultId(lastBlock) && !blocks.some(isToolChange);
  const follows = messages[from]?.role === 'user' || Boolean(followsServerResult);
  return blocks.length === 0 || (follows && messages[to]?.role !== 'user');
}

/** The system messages that the API refuses where they are: one goes after the user's turn, and before a reply or last. */
export const misplacedIn = (messages: readonly Message[]): Message[] =>
  messages.filter((message, at) => isSystem(message) && !isPlaced(messages, at));

/** The indexes before which a system message may go. There is none while a server call waits. */
function slotsIn(messages: readonly Message[]): number[] {
  const open = new Set<string>();
  let previous: Message['role'] | undefined;
  const slots: number[] = [];
  for (const [at, { role, content }] of messages.entries()) {
    if (role === 'assistant' && previous === 'user' && open.size === 0) slots.push(at);
    if (role !== 'system') previous = role;
    openServerCalls(content, open);
  }
  return previous === 'user' && open.size === 0 ? [...slots, messages.length] : slots;
}

/** Moves each of `moved` to the next place where it may stand, else to the last. With no such place, it stays. */
export function moveSystemMessages(messages: readonly Message[], moved: readonly Message[]): readonly Message[] {
  const slots = slotsIn(messages);
  if (slots.length === 0) return messages;
  const rankOf = (message: Message, at: number): number => {
    if (!isSystem(message)) return at;
    const isAtSlot = messages.findLast((other, index) => index < at && !isSystem(other))?.role === 'user';
    if (!moved.includes(message) && !isAtSlot) return at;
    // Those that are at a slot already join the ones that arrive there, so that the later one still wins.
    const next = messages.findIndex((other, index) => index > at && !isSystem(other));
    if (!moved.includes(message)) return (next < 0 ? messages.length : next) - 0.5;
    return (slots.find((slot) => slot > at) ?? slots.at(-1) ?? 0) - 0.5;
  };
  return messages
    .map((message, at) => ({ message, rank: rankOf(message, at) }))
    .sort((a, b) => a.rank - b.rank)
    .map(({ message }) => message);
}

/** What still holds of `message` once it has gone: an instruction, or the tool changes of the API's own summary. */
function standingPart(
  message: Message,
  hasCleared: boolean,
  isOwn: (message: Message) => boolean,
): Message | undefined {
  // The loop's own directions are worked out again for the next request.
  if (isOwn(message)) return undefined;
  if (isSystem(message)) return message.clear_at === 'next_user_message' && hasCleared ? undefined : message;
  const changes = message.role === 'assistant' ? message.content.flatMap(changesIn) : [];
  return changes.length > 0 ? { role: 'system', content: changes } : undefined;
}

/**
 * `next`, with the instructions and tool changes that it has dropped from `before`, in their order. A summary cannot
 * stand for them: it has not their authority, and a removed tool would come back. Of equal ones, the last is enough.
 */
export function withStandingOrders(
  before: readonly Message[],
  next: readonly Message[],
  isOwn: (message: Message) => boolean = () => false,
): Message[] {
  const result = [...next];
  const places = new Map(next.map((message, at) => [message, at]));
  const seen = new Set<string>();
  let place = result.length;
  let hasCleared = false;
  for (const message of before.toReversed()) {
    const at = places.get(message);
    const standing = standingPart(message, hasCleared, isOwn);
    const key = JSON.stringify(standing);
    if (at !== undefined) place = Math.min(place, at);
    else if (standing && !seen.has(key)) result.splice(place, 0, standing);
    seen.add(key);
    hasCleared ||= message.role === 'user';
  }
  return result;
}
