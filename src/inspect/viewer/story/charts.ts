import { hash } from 'node:crypto';
import type { Picture } from '../charts/picture.ts';
import type { ChartRow } from '../rows.ts';
import type { Sheet } from './sheet.ts';

const digests = new WeakMap<Picture, string>();

/** The user's machines that a session has shown. */
export class Charts {
  readonly #sheet: Sheet;
  readonly #rows = new Map<string, ChartRow>();

  constructor(sheet: Sheet) {
    this.#sheet = sheet;
  }

  /** Gives the chart's id. By default that follows from the picture, so a machine that is made for each use is drawn once. */
  show(picture: Picture, id?: string): string {
    const chart =
      id ?? digests.getOrInsertComputed(picture, () => hash('sha256', JSON.stringify(picture)).slice(0, 12));
    const row = this.#rows.getOrInsertComputed(chart, () =>
      this.#sheet.add<ChartRow>({ kind: 'chart', ...this.#sheet.place(), chart, picture }),
    );
    if (id !== undefined && row.picture !== picture) this.#sheet.change(row, { picture });
    return chart;
  }
}
