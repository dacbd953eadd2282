const TAB = '    ';
const NO_WIDTH = /[\p{Mn}\p{Me}\p{Cf}]/u;
const WIDE =
  /[\p{Emoji_Presentation}\u1100-\u115f\u2e80-\u303e\u3041-\ua4cf\uac00-\ud7a3\uf900-\ufaff\ufe30-\ufe6f\uff01-\uff60\uffe0-\uffe6\u{20000}-\u{3fffd}]/u;

/** Marks take no cell, so without this limit a row of them could grow for ever. */
const MAX_UNITS_PER_CELL = 8;

function cellsOf(character: string): number {
  if (character < '\u0300') return 1;
  if (NO_WIDTH.test(character)) return 0;
  return WIDE.test(character) ? 2 : 1;
}

/** The terminal cells that escaped text takes. Terminals disagree about some emoji, so this is an estimate. */
export function widthOf(text: string): number {
  let cells = 0;
  for (const character of text) cells += cellsOf(character);
  return cells;
}

/** Breaks escaped text into rows as it arrives. Each piece costs only its own length, and no character is dropped. */
export class Wrapper {
  readonly #width: number;
  readonly #breakAt: 'words' | 'anywhere';
  readonly #rows: string[] = [];
  #row = '';
  #cells = 0;

  constructor(width: number, breakAt: 'words' | 'anywhere' = 'words') {
    this.#width = Math.max(width, 2);
    this.#breakAt = breakAt;
  }

  push(text: string): this {
    for (const character of text.replaceAll('\t', TAB)) {
      if (character === '\n') {
        this.#breakRow(this.#row.length);
        continue;
      }
      const cells = cellsOf(character);
      while (this.#cells + cells > this.#width || this.#row.length > this.#width * MAX_UNITS_PER_CELL) {
        const afterSpace = this.#breakAt === 'words' ? this.#row.lastIndexOf(' ') + 1 : 0;
        this.#breakRow(afterSpace || this.#row.length);
      }
      this.#row += character;
      this.#cells += cells;
    }
    return this;
  }

  /** The last `count` rows. */
  rows(count = Infinity): string[] {
    return [...this.#rows.slice(Math.max(0, this.#rows.length + 1 - count)), this.#row];
  }

  #breakRow(at: number): void {
    this.#rows.push(this.#row.slice(0, at));
    this.#row = this.#row.slice(at);
    this.#cells = widthOf(this.#row);
  }
}

export const wrap = (text: string, width: number, breakAt?: 'words' | 'anywhere'): string[] =>
  new Wrapper(width, breakAt).push(text).rows();

/** One row, which ends in an ellipsis if there was more. */
export function clip(text: string, width: number): string {
  const [first = '', ...rest] = wrap(text.slice(0, width * MAX_UNITS_PER_CELL * 2), width - 1, 'anywhere');
  return rest.length > 0 ? `${first}…` : first;
}
