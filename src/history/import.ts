import type { Message } from '../../machines/messages/messages.ts';
import { readMessages } from './read-messages.ts';
import { repairHistory } from './repair.ts';
import { mapBlocks, withoutSignedThinking } from './rounds.ts';

/** The history that a session with `model` begins with, and how it differs from the host's. */
export function importHistory(given: unknown, model: string): { messages: Message[]; changes: string[] } {
  const read = readMessages(given);
  // Claude takes back no thinking without its signature, while other models' gateways insist on theirs.
  const signed = read.map((message) =>
    mapBlocks(message, (block) =>
      block.type === 'thinking' && !block.signature && (!block.thinking || /claude/i.test(model)) ? undefined : block,
    ),
  );
  const repaired = repairHistory(signed, { leavesCallsOpen: read.at(-1)?.role === 'assistant' });
  const hadUnsigned = signed.some((message, at) => message !== read[at]);
  const changes = [...(hadUnsigned ? ['Removed thinking that has no signature.'] : []), ...repaired.changes];
  return { messages: changes.length > 0 ? withoutSignedThinking(repaired.messages) : [...repaired.messages], changes };
}
