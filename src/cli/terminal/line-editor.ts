import { createInterface, type Key } from 'node:readline';
import { PassThrough } from 'node:stream';
import { prose } from './escape.ts';
import type { Frame } from './screen.ts';
import { widthOf, wrap } from './wrap.ts';

/** Readline edits one line, so a line end in it is kept as a noncharacter. */
const LINE_END = '\ufdd0';

/** Readline's editing keys and history, with the drawing left to the caller. */
export class LineEditor {
  readonly #readline = createInterface({ input: new PassThrough(), terminal: true, historySize: 200 });

  constructor(onLine: (line: string) => void) {
    this.#readline.on('line', (line) => onLine(line.replaceAll(LINE_END, '\n')));
  }

  get isEmpty(): boolean {
    return this.#readline.line === '';
  }

  press(text: string | undefined, key: Key): void {
    this.#readline.write(text ?? '', key);
  }

  paste(text: string): void {
    this.#readline.write(text.replace(/\r\n|[\r\n\u2028\u2029]/g, LINE_END));
  }

  clear(): void {
    this.press('', { ctrl: true, name: 'e' });
    this.press('', { ctrl: true, name: 'u' });
  }

  /** At most `height` rows around the cursor. */
  frame(width: number, height: number): Frame {
    const { line, cursor } = this.#readline;
    const reach = width * height;
    // The start moves by whole rows, so that a long line does not shift with each key.
    const start = Math.max(0, Math.floor(cursor / width) * width - reach);
    const rowsTo = (end: number): string[] =>
      wrap(prose(line.slice(start, end).replaceAll(LINE_END, '\n')), width, 'anywhere');
    const before = rowsTo(cursor);
    const first = Math.max(0, before.length - height);
    return {
      rows: rowsTo(cursor + reach).slice(first, first + height),
      cursor: { row: before.length - 1 - first, column: widthOf(before.at(-1) ?? '') },
    };
  }
}
