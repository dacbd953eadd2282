import type { AssistantEvent } from '../contract/events.ts';
import {
  type Block,
  isThinking,
  isToolUse,
  type Message,
  serverCallId,
  serverResultId,
  textOf,
} from '../messages/messages.ts';
import type { JournalEntry } from './entries.ts';

/** A block of the answer that is being given, as it was announced. */
export type AnswerBlock = Pick<AssistantEvent, 'uuid' | 'message'>;

export const answerText = (answer: readonly AnswerBlock[]): string =>
  textOf(answer.map(({ message }) => message.content[0]));

/** What is left of a reply without its text, and without the thinking that would then end it. */
function besideAnswer(content: readonly Block[]): Block[] {
  const rest = content.filter(({ type }) => type !== 'text');
  return rest.slice(0, rest.findLastIndex((block) => !isThinking(block)) + 1);
}

export function answerBlocksOf(reply: Extract<JournalEntry, { type: 'replied' }>): AnswerBlock[] {
  const { content, uuids, model, id = uuids[0] ?? '' } = reply;
  const others = besideAnswer(content);
  return content.flatMap((block, at) =>
    others.includes(block)
      ? []
      : { uuid: uuids[at] ?? '', message: { id, model, role: 'assistant', content: [block] } },
  );
}

/** The history without the last `count` blocks of its answer. */
export function withoutAnswer(messages: readonly Message[], count: number): Message[] {
  const result = [...messages];
  for (let at = result.length - 1, left = count; at >= 0 && left > 0; at--) {
    const message = result[at];
    if (message?.role !== 'assistant') continue;
    const content = besideAnswer(message.content);
    left -= message.content.length - content.length;
    result.splice(at, 1, ...(content.length > 0 ? [{ ...message, content }] : []));
  }
  return result;
}

/** How much of a reply's text came before its last call or server result, if it has one. */
export function leadLengthOf(blocks: readonly Block[]): number | undefined {
  const lastWork = blocks.findLastIndex((block) => isToolUse(block) || serverCallId(block) || serverResultId(block));
  return lastWork < 0 ? undefined : textOf(blocks.slice(0, lastWork)).length;
}
