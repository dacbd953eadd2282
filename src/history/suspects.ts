import { isPrompt, type Session } from '../../machines/journal/session.ts';
import { isThinking, isToolResult, isToolUse, serverResultId } from '../../machines/messages/messages.ts';
import type { Place } from './media.ts';
import { isRemovalNote } from './removal.ts';
import { startOfUnsent } from './rounds.ts';

/** How likely the fault is to lie in each kind, in the order in which they are tried. */
export const ODDS = {
  named: 4,
  thinking: 1,
  system: 1,
  /** The words of a prompt that has had no reply. There is no point in going on without them. */
  prompt: 1,
  /** The last reply, with its prompt or its results. The API has never accepted a reply that it has just written. */
  new: 2,
  citations: 0.5,
  rich: 1,
  plain: 1,
  /** The words of the latest request and of system messages. They go only if all else is not enough. */
  standing: 0,
};

/** A part of the history that can be taken out on its own. */
export interface Suspect {
  /** All thinking is one suspect, with no place, and so is the role of all system messages. */
  places: Place[];
  type: string;
  kind: keyof typeof ODDS;
  /** For a call with its result: each of the two, the likelier first. */
  halves?: Suspect[];
}

export type IsNamed = (block: { type: string }, place: Place) => boolean;

/** The likeliest first, and within a kind the oldest first. */
export function suspectsIn({ messages, request }: Session, isNamed: IsNamed): Suspect[] {
  const unsentFrom = startOfUnsent(messages);
  const before = messages[unsentFrom - 2];
  const newFrom = unsentFrom - (before && isPrompt(before) ? 2 : 1);
  const kindOf = (block: { type: string }, place: Place, type: string): Suspect['kind'] => {
    const [m = 0] = place;
    if (type === 'text' && request.includes(m)) return m >= unsentFrom ? 'prompt' : 'standing';
    if (isNamed(block, place)) return 'named';
    if (messages[m]?.role === 'system' && type === 'text') return 'standing';
    // A server call takes along what cites it, so citations are tried before it.
    if (type === 'citations') return type;
    if (m >= newFrom) return 'new';
    return ['text', 'tool_use', 'tool_result'].includes(type) ? 'plain' : 'rich';
  };
  const suspect = (block: { type: string }, place: Place, type: string = block.type): Suspect => ({
    places: [place],
    type,
    kind: kindOf(block, place, type),
  });

  const suspects: Suspect[] = [];
  const calls = new Map<string, Suspect>();
  for (const [m, { content }] of messages.entries()) {
    for (const [b, block] of content.entries()) {
      // A server call goes with its result, and a tool's removal with the role of its message.
      if (isThinking(block) || serverResultId(block) || block.type === 'tool_removal' || isRemovalNote(block)) continue;
      if (block.type === 'text' && block.citations?.length) suspects.push(suspect(block, [m, b, -1], 'citations'));
      const inner = isToolResult(block) && Array.isArray(block.content) ? block.content : [];
      for (const [i, part] of inner.entries()) if (part.type !== 'text') suspects.push(suspect(part, [m, b, i]));
      const own = suspect(block, [m, b]);
      const call = isToolResult(block) && calls.get(block.tool_use_id);
      if (isToolUse(block)) calls.set(block.id, own);
      else suspects.push(call ? paired(call, own) : own);
    }
  }
  if (messages.some(({ content }) => content.some(isThinking)))
    suspects.push({ places: [], type: 'thinking', kind: 'thinking' });
  if (messages.some(({ role }) => role === 'system')) suspects.push({ places: [], type: 'system', kind: 'system' });
  const kinds = Object.keys(ODDS);
  return suspects.toSorted((a, b) => kinds.indexOf(a.kind) - kinds.indexOf(b.kind));
}

/** A result often repeats its call's input, so the two are one suspect. */
function paired(call: Suspect, result: Suspect): Suspect {
  const halves: [Suspect, Suspect] = call.kind === 'named' ? [call, result] : [result, call];
  return { places: [...call.places, ...result.places], type: 'call and its result', kind: halves[0].kind, halves };
}

export function describeRemoval({ places, type, kind }: Suspect): string {
  if (kind === 'thinking') return 'Removed thinking that the API no longer accepts.';
  if (kind === 'system') return 'Turned the system messages into user messages, as the API refused them.';
  const paths = places.map(([m, b]) => `messages.${m}.content.${b}`).join(' and ');
  return `Removed the ${type} at ${paths}, with which the API refused the conversation.`;
}
