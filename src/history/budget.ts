import type { BetaBase64PDFSource, BetaTextBlockParam } from '@anthropic-ai/sdk/resources/beta';
import {
  type Block,
  isRecord,
  isToolResult,
  type Message,
  type ResultContent,
} from '../../machines/messages/messages.ts';
import { characterTokens, estimate, isForCode, textTokens } from './estimate.ts';
import { pageCount } from './pdf-pages.ts';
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
  isExempt: (block: T) => boolean = () => false,
): (T | BetaTextBlockParam)[] {
  const kept: T[] = [];
  let left = tokens - NOTE_TOKENS;
  const cap = Math.max(SMALLEST_CAP, fairCap(blocks.filter((block) => !isExempt(block)).map(estimate), left));
  for (const block of blocks) {
    if (isExempt(block)) {
      kept.push(block);
      continue;
    }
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

type ResultBlock = Exclude<ResultContent, string>[number];

const isPdf = (block: ResultBlock): block is ResultBlock & { type: 'document'; source: BetaBase64PDFSource } =>
  block.type === 'document' && block.source.type === 'base64';

const withoutPdfs = (content: ResultContent): ResultContent =>
  typeof content === 'string' ? content : content.filter((block) => !isPdf(block));

export interface ResultLimits {
  perResult: number;
  total: number;
  /** A PDF cannot be cut, so those of one message have room of their own. Default: they come out of `total`. */
  pdfs?: number | undefined;
}

/** Keeps the PDFs that fit in `tokens`, in order, and puts a note in place of each other one. */
function admitPdfs(message: Message, tokens: number): { admitted: Message; used: number } {
  let used = 0;
  const admit = (block: ResultBlock): ResultBlock => {
    if (!isPdf(block)) return block;
    if (used + estimate(block) <= tokens) {
      used += estimate(block);
      return block;
    }
    const text = `[A PDF of about ${pageCount(block.source)} pages was left out because it is too large for the context. Ask for fewer pages, or for its text.]`;
    return { type: 'text', text };
  };
  const admitted = mapBlocks(message, (block) => {
    if (!isToolResult(block) || !Array.isArray(block.content)) return block;
    const content = block.content.map(admit);
    return content.every((inner, at) => inner === block.content?.[at]) ? block : { ...block, content };
  });
  return { admitted, used };
}

const capContent = (content: ResultContent, tokens: number): ResultContent =>
  typeof content === 'string' ? capText(content, tokens) : capBlocks(content, tokens, isPdf);

/**
 * Caps each result of a message, and their total. `reply` made the calls: a result for its code is never cut. A message
 * that is within the limits is returned as it is.
 */
export function capResults(message: Message, reply: Message | undefined, limits: ResultLimits): Message {
  const { perResult, total, pdfs } = limits;
  const { admitted, used } = admitPdfs(message, pdfs ?? total);
  const isSpared = isForCode(reply);
  const sizeOf = (block: Block): number =>
    isToolResult(block) && !isSpared(block) ? estimate(withoutPdfs(block.content ?? '')) : 0;
  const sizes = admitted.content.map(sizeOf);
  const fair = fairCap(
    sizes.map((size) => Math.min(size, perResult)),
    pdfs === undefined ? total - used : total,
  );
  const cap = Math.max(SMALLEST_CAP, Math.min(perResult, fair));
  return mapBlocks(admitted, (block, at) =>
    isToolResult(block) && block.content && (sizes[at] ?? 0) > cap + 1
      ? { ...block, content: capContent(block.content, cap) }
      : block,
  );
}
