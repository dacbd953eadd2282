import { isRecord } from '../integration.ts';
import { isBlock, type ModelRequest, promptParts } from './request.ts';
import { toolsLoadedBy } from './tool-rules.ts';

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

/** The parts that the model reads, with their sizes. A deferred tool counts as part of the first block that loads it. */
export function readParts(request: ModelRequest): { part: Record<string, unknown>; tokens: number }[] {
  const deferred = new Map(
    request.tools?.filter((tool) => tool.defer_loading === true).map((tool) => [tool.name, tool]),
  );
  const tools = request.tools?.filter((tool) => tool.defer_loading !== true);
  return promptParts({ ...request, tools }).map((part) => {
    let tokens = tokensOf(part);
    for (const name of deferred.size > 0 && isBlock(part) ? toolsLoadedBy(part) : []) {
      tokens += tokensOf(deferred.get(name));
      deferred.delete(name);
    }
    return { part, tokens };
  });
}

/** The server ignores the messages before the last summary that it wrote. */
export function promptTokens(request: ModelRequest): number {
  const summary = request.messages.findLastIndex(
    ({ content }) => Array.isArray(content) && content.some((block) => block.type === 'compaction' && block.content),
  );
  const parts = readParts({ ...request, messages: request.messages.slice(Math.max(summary, 0)) });
  return parts.reduce((sum, { tokens }) => sum + tokens, 0);
}
