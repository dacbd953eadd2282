import { type Block, blocksOf, isToolResult, type Message } from '../../machines/messages/messages.ts';
import { mapBlocks } from './rounds.ts';

/** A message's index, a block's, and for a block inside a result its index there. */
export type Place = readonly number[];

export const isMedia = ({ type }: { type: string }): boolean => type === 'image' || type === 'document';

/** Puts a note in place of each chosen block, inside results too. Gives nothing if no block is chosen. */
export function replaceBlocks(
  messages: readonly Message[],
  reason: string,
  isChosen: (block: { type: string }, place: Place) => boolean,
): Message[] | undefined {
  const noteFor = ({ type }: { type: string }): { type: 'text'; text: string } => ({
    type: 'text',
    text: `[The API refused this ${type}, so it was removed: ${reason}]`,
  });
  const next = messages.map((message, m) =>
    mapBlocks(message, (block, b): Block => {
      if (!isToolResult(block)) return isChosen(block, [m, b]) ? noteFor(block) : block;
      const before = block.content;
      if (!Array.isArray(before)) return block;
      const content = before.map((inner, i) => (isChosen(inner, [m, b, i]) ? noteFor(inner) : inner));
      return content.some((inner, i) => inner !== before[i]) ? { ...block, content } : block;
    }),
  );
  return next.some((message, at) => message !== messages[at]) ? next : undefined;
}

/** For a limit on all media together: the older half goes, in one edit, and the model keeps seeing new ones. */
export function withoutOlderMedia(
  messages: readonly Message[],
  reason: string,
  spared: readonly Message[] = [],
): Message[] | undefined {
  const counts = (block: { type: string }, [m = 0]: Place): boolean =>
    isMedia(block) && !spared.some((kept) => kept === messages[m]);
  const blocks = blocksOf(messages.filter((message) => !spared.includes(message)));
  const inner = blocks.flatMap((block): { type: string }[] =>
    isToolResult(block) && Array.isArray(block.content) ? block.content : [block],
  );
  let left = Math.ceil(inner.filter(isMedia).length / 2);
  return replaceBlocks(messages, reason, (block, place) => counts(block, place) && left-- > 0);
}
