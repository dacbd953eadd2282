import type { Session } from '../../machines/journal/session.ts';
import {
  type Block,
  isThinking,
  isToolResult,
  isToolUse,
  type Message,
  serverCallId,
  serverResultId,
} from '../../machines/messages/messages.ts';
import type { Place } from './media.ts';
import { mapBlocks, startOfUnsent } from './rounds.ts';

/** A part of the history that can be taken out on its own. */
export interface Suspect {
  /** All thinking is one suspect, with no place, since it cannot be removed from the middle. */
  place: Place;
  type: string;
  kind: 'named' | 'thinking' | 'new' | 'rich' | 'plain';
  /** The words of a prompt that has had no reply. There is no point in going on without them. */
  isPrompt: boolean;
}

/** How likely the fault is to lie in each kind, in the order in which they are tried. */
export const ODDS: Record<Suspect['kind'], number> = { named: 4, thinking: 1, new: 2, rich: 1, plain: 1 };

const PLAIN = ['text', 'tool_use', 'tool_result'];
const REMOVED = '[Removed, because the API refused the conversation with it: ';

/** It does not quote the error, which may quote what was refused. */
const noteFor = (type: string): { type: 'text'; text: string } => ({ type: 'text', text: `${REMOVED}${type}]` });

const isNote = (block: object): boolean => 'text' in block && String(block.text).startsWith(REMOVED);

/** Without it, a tool that the host has withdrawn could run again. */
export const takesToolAway = ({ type }: Block): boolean => type === 'tool_removal';

export type IsNamed = (block: { type: string }, place: Place) => boolean;

/** The likeliest first, and within a kind the oldest first. */
export function suspectsIn({ messages, request }: Session, isNamed: IsNamed): Suspect[] {
  const unsentFrom = startOfUnsent(messages);
  const suspects: Suspect[] = [];
  const add = (block: { type: string }, place: Place, type: string = block.type): void => {
    const [m = 0] = place;
    const isNew = m >= unsentFrom;
    const kind = isNamed(block, place) ? 'named' : isNew ? 'new' : PLAIN.includes(type) ? 'plain' : 'rich';
    if (!isNote(block)) suspects.push({ place, type, kind, isPrompt: isNew && type === 'text' && request.includes(m) });
  };
  for (const [m, { content }] of messages.entries()) {
    for (const [b, block] of content.entries()) {
      // A server call goes with its result.
      if (isThinking(block) || serverResultId(block) || takesToolAway(block)) continue;
      if (block.type === 'text' && block.citations?.length) add(block, [m, b, -1], 'citations');
      const inner = isToolResult(block) && Array.isArray(block.content) ? block.content : [];
      for (const [i, part] of inner.entries()) if (part.type !== 'text') add(part, [m, b, i]);
      add(block, [m, b]);
    }
  }
  if (messages.some(({ content }) => content.some(isThinking))) {
    suspects.push({ place: [], type: 'thinking', kind: 'thinking', isPrompt: false });
  }
  const kinds = Object.keys(ODDS);
  return suspects.toSorted((a, b) => kinds.indexOf(a.kind) - kinds.indexOf(b.kind));
}

/** A call and its result stay, emptied, so that the model still knows what has run. */
export function emptied(block: Block): Block {
  if (isToolUse(block)) return { ...block, name: block.name.replace(/[^\w-]/g, '_').slice(0, 64), input: {} };
  if (!isToolResult(block)) return noteFor(block.type);
  return {
    ...block,
    content: noteFor(`the result of this call, which ${block.is_error ? 'failed' : 'succeeded'}`).text,
  };
}

/** Each message keeps its index, even one that is left empty. */
export function without(messages: readonly Message[], suspects: readonly Suspect[]): Message[] {
  const places = new Set(suspects.map(({ place }) => place.join()));
  const has = (...place: number[]): boolean => places.has(place.join());
  const serverCalls = new Set<string | undefined>();
  return messages.map((message, m) =>
    mapBlocks(message, (block, b): Block | undefined => {
      if (isThinking(block)) return has() ? undefined : block;
      if (has(m, b)) {
        serverCalls.add(serverCallId(block));
        // A note there would have a system message's authority.
        return message.role === 'system' ? undefined : emptied(block);
      }
      if (serverResultId(block)) return serverCalls.has(serverResultId(block)) ? undefined : block;
      if (block.type === 'text') return has(m, b, -1) ? { ...block, citations: null } : block;
      if (!isToolResult(block) || !Array.isArray(block.content)) return block;
      if (!block.content.some((_, i) => has(m, b, i))) return block;
      return { ...block, content: block.content.map((part, i) => (has(m, b, i) ? noteFor(part.type) : part)) };
    }),
  );
}

export const describeRemoval = ({ place: [m, b], type }: Suspect): string =>
  m === undefined
    ? 'Removed thinking that the API no longer accepts.'
    : `Removed the ${type} at messages.${m}.content.${b}, with which the API refused the conversation.`;
