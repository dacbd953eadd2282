import type { Block } from '../index.ts';
import { resultText } from '../integration.ts';

export const MAX_TEXT_LENGTH = 2_000;

export const shorten = (text: string): string =>
  text.length > MAX_TEXT_LENGTH ? `${text.slice(0, MAX_TEXT_LENGTH).toWellFormed()}…` : text;

function blockText(block: Block): string {
  if (block.type === 'text') return block.text;
  if (block.type === 'thinking') return block.thinking;
  if (block.type === 'tool_use') return `${block.name} ${JSON.stringify(block.input)}`;
  return block.type === 'tool_result' ? resultText(block.content) : `[${block.type}]`;
}

/** What a reader wants of some content. Media, signatures and other blocks show only as their type. */
export const textOf = (content: string | readonly Block[]): string =>
  shorten(typeof content === 'string' ? content : content.map(blockText).join('\n'));
