import type { BetaTextBlockParam } from '@anthropic-ai/sdk/resources/beta';
import { isRecord, isToolResult, type Message } from '../../machines/messages/messages.ts';
import { characterTokens, estimate, textTokens } from './estimate.ts';
import { mapBlocks } from './rounds.ts';

/** Room for the note that says what was cut. */
const NOTE_TOKENS = 60;
const SMALLEST_CAP = 2 * NOTE_TOKENS;

function charactersWithin(text: string, tokens: number, fromEnd: boolean): number {
  let count = 0;
  for (let left = tokens; count < text.length; count++) {
    left -= characterTokens(text.charCodeAt(fromEnd ? text.length - 1 - count : count));
    if (left < 0) break;
  }
  return count;
}

/** Keeps both ends: a listing says most at its start, and a log at its end. */
function capText(text: string, tokens: number): string {
  if (textTokens(text) <= tokens) return text;
  const room = Math.max(0, tokens - NOTE_TOKENS);
  const head = charactersWithin(text, room * 0.75, false);
  const tail = charactersWithin(text, room * 0.25, true);
  const gap = `\n\n[${text.length - head - tail} of ${text.length} characters were cut here to fit the context. Ask for a smaller part to see them.]\n\n`;
  return (text.slice(0, head) + gap + text.slice(text.length - tail)).toWellFormed();
}

/** Shortens the text in a block of text, a plain document or a search result. Other blocks stay as they are. */
function capBlock<T extends { type: string }>(block: T, tokens: number): T {
  const { text, source, content }: Record<string, unknown> = block;
  const room = (emptied: object): number => Math.max(NOTE_TOKENS, tokens - estimate({ ...block, ...emptied }));
  if (typeof text === 'string') return { ...block, text: capText(text, room({ text: '' })) };
  if (isRecord(source) && source.type === 'text' && typeof source.data === 'string') {
    return { ...block, source: { ...source, data: capText(source.data, room({ source: { ...source, data: '' } })) } };
  }
  return block.type === 'search_result' && Array.isArray(content)
    ? { ...block, content: capBlocks(content, room({ content: [] })) }
    : block;
}

export function capBlocks<T extends { type: string }>(
  blocks: readonly T[],
  tokens: number,
): (T | BetaTextBlockParam)[] {
  const kept: T[] = [];
  let left = tokens - NOTE_TOKENS;
  const cap = Math.max(SMALLEST_CAP, fairCap(blocks.map(estimate), left));
  for (const block of blocks) {
    const room = Math.min(left, cap);
    const capped = estimate(block) > room ? capBlock(block, room) : block;
    if (estimate(capped) > left) continue;
    kept.push(capped);
    left -= estimate(capped);
  }
  const lost = blocks.length - kept.length;
  const text = `[${lost} of ${blocks.length} blocks were cut because they are too large for the context.]`;
  return lost > 0 ? [...kept, { type: 'text', text }] : kept;
}

/** The largest cap under which the sizes add up to `total` at most, so that small results stay whole. */
export function fairCap(sizes: readonly number[], total: number): number {
  let left = total;
  for (const [at, size] of sizes.toSorted((a, b) => a - b).entries()) {
    const share = left / (sizes.length - at);
    if (size > share) return share;
    left -= size;
  }
  return Number.POSITIVE_INFINITY;
}

/** Caps each result of a message, and their total. A message that is within both is returned as it is. */
export function capResults(message: Message, perResult: number, total: number): Message {
  const sizes = message.content.map((block) => (isToolResult(block) ? estimate(block.content ?? '') : 0));
  const fair = fairCap(
    sizes.map((size) => Math.min(size, perResult)),
    total,
  );
  const cap = Math.max(SMALLEST_CAP, Math.min(perResult, fair));
  return mapBlocks(message, (block, at) => {
    if (!isToolResult(block) || !block.content || (sizes[at] ?? 0) <= cap + 1) return block;
    return {
      ...block,
      content: typeof block.content === 'string' ? capText(block.content, cap) : capBlocks(block.content, cap),
    };
  });
}
