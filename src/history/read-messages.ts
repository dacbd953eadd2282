import { describeError } from '../../machines/contract/failure.ts';
import { isBlock, isRecord, type Message, plainCopy } from '../../machines/messages/messages.ts';

const isRole = (role: unknown): role is Message['role'] => role === 'user' || role === 'assistant' || role === 'system';

function copyOf(messages: unknown): unknown {
  try {
    return plainCopy(messages);
  } catch (error) {
    throw new TypeError(`messages is not JSON: ${describeError(error)}`);
  }
}

/** A private copy of a host's messages, with every content as a list. What is no message at all is an error. */
export function readMessages(messages: unknown): Message[] {
  const copy = copyOf(messages);
  if (!Array.isArray(copy)) throw new TypeError('messages must be a list.');
  return copy.map((message: unknown, at) => {
    if (!isRecord(message) || !isRole(message.role))
      throw new TypeError(`messages[${at}].role must be user, assistant or system.`);
    const content =
      typeof message.content === 'string' ? [{ type: 'text', text: message.content }] : (message.content ?? []);
    if (!Array.isArray(content) || !content.every(isBlock)) {
      throw new TypeError(`messages[${at}].content must be a string or a list of content blocks.`);
    }
    // A whole API reply is a common thing to pass, and only a system message has fields of its own to keep.
    return { ...(message.role === 'system' && message), role: message.role, content };
  });
}
