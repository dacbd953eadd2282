import { styleText } from 'node:util';
import { type AgentSnapshot, canContinue, getPhase, getPlaybookState, getQueue, getUsage } from '../../index.ts';
import { nameOfValue } from '../../integration.ts';
import { exact } from '../terminal/escape.ts';
import type { Frame } from '../terminal/screen.ts';
import { clip } from '../terminal/wrap.ts';
import type { Input } from './input.ts';
import { dim, MARGIN, marked, waitingRow } from './rows.ts';
import type { Transcript } from './transcript.ts';

export interface FooterState {
  snapshot: AgentSnapshot;
  input: Input;
  question: Transcript['question'];
  isAboutToLeave: boolean;
}

const INPUT_ROWS = 6;
const WAITING_ROWS = 3;
/** A blank row, the rule, the question, the answer and the status. */
const QUESTION_ROWS = 5;

const count = new Intl.NumberFormat('en', { notation: 'compact', maximumFractionDigits: 1 });

function keysFor({ snapshot, input, question, isAboutToLeave }: FooterState): string {
  if (isAboutToLeave) return 'Ctrl-C again leaves';
  if (input.isAnswering && question?.kind) return 'text or JSON, or !reason to fail it · Esc stops';
  if (input.isAnswering) return 'y or n, or say what to do instead · Esc stops';
  if (question) return 'pause, then answer';
  if (snapshot.matches('running')) return 'Enter steers · Esc stops';
  return `${canContinue(snapshot) ? 'an empty line goes on' : 'Enter sends'} · Ctrl-D leaves`;
}

function statusRow(state: FooterState, width: number): string {
  const usage = getUsage(state.snapshot);
  const read = usage.input_tokens + usage.cache_read_input_tokens + usage.cache_creation_input_tokens;
  const tokens =
    read > 0 && !state.question ? ` · ${count.format(read)} in, ${count.format(usage.output_tokens)} out` : '';
  const phase = state.question ? 'awaitingApproval' : getPhase(state.snapshot);
  const playbook = getPlaybookState(state.snapshot);
  const place = playbook && !state.question ? ` in ${exact(nameOfValue(playbook.value))}` : '';
  return dim(clip(`  ${phase}${place} · ${keysFor(state)}${tokens}`, width));
}

function questionRows({ question, input }: FooterState, width: number, height: number): string[] {
  if (!question) return [];
  const hidden = question.rows + QUESTION_ROWS > height ? ` Scroll up to read all ${question.rows} rows.` : '';
  const text = clip(
    `? ${question.kind ? 'Answer' : 'Allow'} this ${exact(question.name)} call${question.kind ? '.' : '?'}${hidden}`,
    width,
  );
  return [input.isAnswering ? styleText(['yellow', 'bold'], text) : dim(text)];
}

/** All under the transcript: waiting prompts, the question, the input line and the status. */
export function footer(state: FooterState, width: number, height: number): Frame {
  const { editor, isAnswering } = state.input;
  const line = editor.frame(width - MARGIN - 1, Math.min(INPUT_ROWS, Math.ceil(height / 4)));
  const below = [...marked(styleText(isAnswering ? 'yellow' : 'cyan', '›'), line.rows), statusRow(state, width)].slice(
    0,
    height,
  );
  const waiting = getQueue(state.snapshot).slice(-WAITING_ROWS);
  const wanted = [
    '',
    ...waiting.map(({ content }) => waitingRow(content, width)),
    dim('─'.repeat(width)),
    ...questionRows(state, width, height),
  ];
  const above = wanted.slice(Math.max(0, wanted.length + below.length - height));
  return {
    rows: [...above, ...below],
    cursor: { row: above.length + line.cursor.row, column: MARGIN + line.cursor.column },
  };
}
