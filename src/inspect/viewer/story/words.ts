import type { Block, Failure } from '../../../index.ts';
import { blockText } from '../../../integration.ts';

const UNREADABLE = /^(type|tool_use_id|signature|data|encrypted_\w+|cache_control)$/;

/** What a reader wants of a block. A server tool's result is its JSON, without what only the API can read. */
export function describeBlock(block: Block): string {
  if ('input' in block && 'name' in block) return `${block.name} ${blockText(block)}`;
  if (['text', 'thinking', 'tool_result', 'image', 'document'].includes(block.type)) return blockText(block);
  return JSON.stringify(block, (key, value: unknown) => (UNREADABLE.test(key) ? undefined : value));
}

export const describeContent = (content: readonly Block[]): string => content.map(describeBlock).join('\n');

export const describeFailure = ({ kind, message }: Failure): string => `${kind}: ${message}`;

const TITLE_LENGTH = 100;

export function titleFrom(text: string): string {
  const words = text
    .slice(0, 10 * TITLE_LENGTH)
    .replace(/\s+/g, ' ')
    .trim();
  return words.length > TITLE_LENGTH ? `${words.slice(0, TITLE_LENGTH).toWellFormed()}…` : words;
}
