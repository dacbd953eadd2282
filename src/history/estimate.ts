import {
  type Block,
  isCalledFromCode,
  isRecord,
  isToolResult,
  isToolUse,
  type Message,
} from '../../machines/messages/messages.ts';
import { pageCount } from './pdf-pages.ts';

const ASCII_PER_TOKEN = 4;
/** The API scales an image down to about this many tokens, whatever its size in bytes. */
const IMAGE_TOKENS = 1_600;
/** The API reads each page as text and as an image. */
const PAGE_TOKENS = 2_500;
/** The API takes no larger image, so one that is larger is counted as text would be, and fits no budget. */
const LARGEST_IMAGE_BASE64 = 10 * 1024 * 1024;
/** Likewise, since this is the limit of a whole request. */
const LARGEST_PDF_BASE64 = 32_000_000;

/** Outside ASCII a character can be a whole token, as in Chinese. */
export const characterTokens = (code: number): number => (code < 128 ? 1 / ASCII_PER_TOKEN : 1);

export function textTokens(text: string): number {
  const firstWide = text.search(/[^\0-\x7f]/);
  if (firstWide < 0) return text.length / ASCII_PER_TOKEN;
  let tokens = firstWide / ASCII_PER_TOKEN;
  for (let at = firstWide; at < text.length; at++) tokens += characterTokens(text.charCodeAt(at));
  return tokens;
}

/** A guess at the tokens of any JSON. Reported usage replaces it with the next reply. */
export function estimate(value: unknown): number {
  if (typeof value === 'string') return textTokens(value);
  if (Array.isArray(value)) return value.reduce<number>((sum, item) => sum + estimate(item), 0);
  if (!isRecord(value)) return 1;
  if (isRecord(value.source) && (value.type === 'image' || value.source.type === 'base64')) {
    const length = typeof value.source.data === 'string' ? value.source.data.length : 0;
    if (value.type !== 'image')
      return length > LARGEST_PDF_BASE64 ? length / ASCII_PER_TOKEN : pageCount(value.source) * PAGE_TOKENS;
    return length > LARGEST_IMAGE_BASE64 ? length / ASCII_PER_TOKEN : IMAGE_TOKENS;
  }
  let tokens = 0;
  for (const key in value) tokens += 1 + key.length / ASCII_PER_TOKEN + estimate(value[key]);
  return tokens;
}

const isCallFromCode = (block: Block): boolean => isToolUse(block) && isCalledFromCode(block);

/** Tells the results that answer code which `reply` ran. They go to that code, and never enter the context. */
export function isForCode(reply: Message | undefined): (block: Block) => boolean {
  const ids = new Set(
    reply?.content
      .filter(isCallFromCode)
      .filter(isToolUse)
      .map(({ id }) => id),
  );
  return (block) => isToolResult(block) && ids.has(block.tool_use_id);
}

const known = new WeakMap<Message, number>();

function messageTokens(message: Message, before: Message | undefined): number {
  if (before?.content.some(isCallFromCode)) {
    const isUnseen = isForCode(before);
    return estimate(message.content.filter((block) => !isUnseen(block)));
  }
  const tokens = known.get(message) ?? estimate(message);
  known.set(message, tokens);
  return tokens;
}

export function tokensFrom(messages: readonly Message[], from: number): number {
  let tokens = 0;
  for (const [at, message] of messages.slice(from).entries()) tokens += messageTokens(message, messages[from + at - 1]);
  return tokens;
}

export const historyTokens = (messages: readonly Message[]): number => tokensFrom(messages, 0);
