import type { WriteStream } from 'node:tty';
import { stripVTControlCharacters } from 'node:util';
import { widthOf } from './wrap.ts';

export interface Frame {
  rows: string[];
  cursor: { row: number; column: number };
}

export const NO_FRAME: Frame = { rows: [''], cursor: { row: 0, column: 0 } };

const CSI = '\x1b[';
const up = (rows: number): string => (rows > 0 ? `${CSI}${rows}A` : '');

/** From the second column, because an erase from the top left corner makes tmux copy the screen to its scrollback. */
const ERASE_DOWN = `${CSI}2K${CSI}2G${CSI}J\r`;

/**
 * Rows that stay, and under them a frame that is drawn anew each time. What has scrolled away cannot be erased, so
 * all that may yet be taken back belongs in the frame, which must be no taller than `height`.
 */
export class Screen {
  readonly #output: WriteStream;
  #frame = NO_FRAME;
  #drawnColumns = 0;

  constructor(output: WriteStream) {
    this.#output = output;
  }

  /** A pty that nobody has sized reports 0. */
  get #columns(): number {
    return this.#output.columns || 80;
  }

  /** The last column stays empty, since terminals differ in where a full row leaves the cursor. */
  get width(): number {
    return this.#columns - 1;
  }

  get height(): number {
    return Math.max((this.#output.rows || 24) - 1, 1);
  }

  draw(lasting: readonly string[], frame: Frame): void {
    const { rows, cursor } = frame;
    const erase = `${up(this.#rowsAboveCursor())}${ERASE_DOWN}`;
    // With the terminal's wrapping off, a row whose width was misjudged still takes one row.
    const framed = `${CSI}?7l${rows.join('\r\n')}${CSI}?7h`;
    const place = `${up(rows.length - 1 - cursor.row)}${CSI}${cursor.column + 1}G`;
    const update = `${erase}${lasting.map((row) => `${row}\r\n`).join('')}${framed}${place}`;
    // Mode 2026 shows the update at once, without flicker.
    this.#output.write(`${CSI}?2026h${CSI}?25l${update}${CSI}?25h${CSI}?2026l`);
    this.#frame = frame;
    this.#drawnColumns = this.#columns;
  }

  /** A terminal that has become narrower has folded the rows of the frame. */
  #rowsAboveCursor(): number {
    const { rows, cursor } = this.#frame;
    const columns = this.#columns;
    if (columns >= this.#drawnColumns) return cursor.row;
    const folds = (row: string): number => Math.ceil(widthOf(stripVTControlCharacters(row)) / columns) || 1;
    return rows.slice(0, cursor.row).reduce((sum, row) => sum + folds(row), Math.floor(cursor.column / columns));
  }
}
