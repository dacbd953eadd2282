import type { AssistantEvent } from '../contract/events.ts';
import { isThinking, type Message } from '../messages/messages.ts';

/** A text block of the answer that is being given, as it was announced. */
export type AnswerBlock = Pick<AssistantEvent, 'uuid' | 'message'>;

/** The history without its last `count` text blocks of replies, and without the thinking that would then end a reply. */
export function withoutAnswer(messages: readonly Message[], count: number): Message[] {
  const result = [...messages];
  for (let at = result.length - 1, left = count; at >= 0 && left > 0; at--) {
    const message = result[at];
    if (message?.role !== 'assistant') continue;
    const rest = message.content.filter(({ type }) => type !== 'text');
    const content = rest.slice(0, rest.findLastIndex((block) => !isThinking(block)) + 1);
    left -= message.content.length - rest.length;
    result.splice(at, 1, ...(content.length > 0 ? [{ ...message, content }] : []));
  }
  return result;
}
