import { isReply } from '../../machines/journal/mail.ts';
import { type Block, isRecord, isToolUse, type Message } from '../../machines/messages/messages.ts';
import { synthesised } from '../../machines/messages/results.ts';

/** The result only says that its call runs in the background. The outcome follows as a `late_outcome`. */
export const isBackgroundResult = (block: Block): boolean =>
  block.type === 'tool_result' && block.content === synthesised.inBackground;

/** For the call that the loop makes to carry a late outcome: its own id, and that of the call whose outcome it is. */
export function asCarrier(block: Block): { id: string; toolUseId: string } | undefined {
  if (!isToolUse(block) || isReply({ role: 'assistant', content: [block] })) return undefined;
  return { id: block.id, toolUseId: isRecord(block.input) ? String(block.input.tool_use_id) : '' };
}

const NOTE =
  /^(\[[\w ]+, not from the user\] |Your last reply (ended with no answer|was interrupted\.|reached the output limit)|You have made the same calls \d+ times)/;

/** A bare history does not mark the loop's notes, so only their words tell them from a prompt. */
export const readsAsNote = ({ content: [first] }: Message): boolean => first?.type === 'text' && NOTE.test(first.text);
