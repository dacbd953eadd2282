import { type InspectColor, styleText } from 'node:util';
import type { Block, ViewMessage, ViewTool } from '../../index.ts';
import { exact, prose } from '../terminal/escape.ts';
import { clip, wrap } from '../terminal/wrap.ts';

type Call = Pick<ViewTool, 'name' | 'input'>;

/** The cells left of all text, where the marks go. */
export const MARGIN = 2;
const RESULT_ROWS = 4;

export const dim = (text: string): string => styleText('dim', text);

export const marked = (mark: string, rows: readonly string[]): string[] =>
  rows.map((row, at) => `${at === 0 ? mark : ' '} ${row}`);

export const speechRows = (kind: 'text' | 'thinking', rows: readonly string[]): string[] =>
  rows.map((row) => `  ${kind === 'text' ? row : styleText(['dim', 'italic'], row)}`);

export function noticeRows(text: string, style: InspectColor, width: number): string[] {
  const rows = wrap(prose(text), width - MARGIN).map((row) => styleText(style, row));
  return ['', ...marked(styleText(style, '!'), rows)];
}

const fieldsOf = (input: unknown): [string, unknown][] =>
  typeof input === 'object' && input !== null ? Object.entries(input) : [];

const shown = (value: unknown): string => (typeof value === 'string' ? value : JSON.stringify(value));

const SUBJECTS = ['command', 'file_path', 'pattern'];
const subjectOf = (input: unknown): [string, unknown] | undefined =>
  fieldsOf(input).find(([field]) => SUBJECTS.includes(field)) ?? fieldsOf(input)[0];

export function callRow({ name, input }: Call, style: InspectColor, width: number): string {
  const title = clip(exact(name), Math.floor(width / 2));
  const subject = shown(subjectOf(input)?.[1] ?? '').slice(0, width * 2);
  return `${styleText(style, '●')} ${styleText('bold', title)} ${clip(exact(subject), width - MARGIN - title.length - 1)}`;
}

const FIELD_LOOKS = new Map<string, { sign: string; style: InspectColor }>([
  ['command', { sign: '$', style: 'bold' }],
  ['content', { sign: '+', style: 'green' }],
  ['old_string', { sign: '-', style: 'red' }],
  ['new_string', { sign: '+', style: 'green' }],
]);

/** Every field of a call, whole. A sign marks the start of each real line, so that a folded one cannot pass for two. */
export function inputRows(input: unknown, width: number): string[] {
  return fieldsOf(input).flatMap(([field, value]) => {
    const look = FIELD_LOOKS.get(field);
    const text = look ? shown(value) : `${field}: ${shown(value)}`;
    return exact(text)
      .replace(/\n$/, field === 'content' ? '' : '\n')
      .split('\n')
      .flatMap((line) => marked(look?.sign ?? '·', wrap(line, width - 3 * MARGIN, 'anywhere')))
      .map((row) => `  ${dim('│')} ${look ? styleText(look.style, row) : row}`);
  });
}

const textOf = (content: ViewTool['result'] | readonly Block[]): string =>
  typeof content === 'string'
    ? content
    : (content ?? []).map((block) => (block.type === 'text' ? block.text : `[${block.type}]`)).join('\n');

export function resultRows({ status, result }: ViewTool, width: number): string[] {
  if (status !== 'done' && status !== 'error') return [];
  const lines = (textOf(result).trimEnd() || '(no output)').split('\n');
  const rows = lines.slice(0, RESULT_ROWS).map((line) => clip(prose(line), width - 2 * MARGIN));
  if (lines.length > RESULT_ROWS) rows.push(`… ${lines.length} lines in all`);
  const styled = rows.map((row) => (status === 'error' ? styleText('red', row) : dim(row)));
  return marked(dim('└'), styled).map((row) => `  ${row}`);
}

const STATUS_STYLES: Record<ViewTool['status'], InspectColor> = {
  pending: 'dim',
  awaitingApproval: 'yellow',
  awaitingHost: 'yellow',
  running: 'cyan',
  done: 'green',
  error: 'red',
};

export const waitingRow = (content: readonly Block[], width: number): string =>
  dim(clip(`› waiting: ${prose(textOf(content).slice(0, width * 2))}`, width));

/** An item, after the blank row that sets it apart. */
export function itemRows(item: ViewMessage, width: number): string[] {
  if (item.kind === 'tool') return ['', callRow(item, STATUS_STYLES[item.status], width), ...resultRows(item, width)];
  if (item.kind === 'block') return [];
  const text = prose(item.kind === 'prompt' ? textOf(item.content) : item.text).trimEnd();
  if (!text) return [];
  const rows = wrap(text, width - MARGIN);
  if (item.kind !== 'prompt') return ['', ...speechRows(item.kind, rows)];
  const bold = rows.map((row) => styleText('bold', row));
  return ['', ...marked(styleText('cyan', '›'), bold)];
}
