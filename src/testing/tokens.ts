import { isRecord } from '../integration.ts';
import { type ModelRequest, promptParts } from './request.ts';

const IMAGE_TOKENS = 1600;
const UNREAD_FIELDS = new Set(['cache_control', 'signature', 'type']);

/** ASCII runs at about four characters a token, CJK and the like at about one. */
function textTokens(text: string): number {
  const ascii = text.replace(/[\u0080-\uffff]+/g, '').length;
  return ascii / 4 + (text.length - ascii);
}

function weigh(value: unknown): number {
  if (typeof value === 'string') return textTokens(value);
  if (Array.isArray(value)) return value.reduce<number>((sum, item) => sum + weigh(item), 0);
  if (!isRecord(value)) return value == null ? 0 : 1;
  if (value.type === 'image' && isRecord(value.source)) return IMAGE_TOKENS;
  let sum = 0;
  for (const key in value) if (!UNREAD_FIELDS.has(key)) sum += key.length / 4 + weigh(value[key]);
  return sum;
}

export const tokensOf = (value: unknown): number => Math.ceil(weigh(value));

/** The server ignores the messages before the last summary that it wrote. */
export function promptTokens(request: ModelRequest): number {
  const summary = request.messages.findLastIndex(
    ({ content }) => Array.isArray(content) && content.some((block) => block.type === 'compaction' && block.content),
  );
  const parts = promptParts({ ...request, messages: request.messages.slice(Math.max(summary, 0)) });
  return parts.reduce((sum, part) => sum + tokensOf(part), 0);
}
