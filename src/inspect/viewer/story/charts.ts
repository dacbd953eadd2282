import { hash } from 'node:crypto';
import type { Picture } from '../charts/picture.ts';
import type { ChartRow } from '../rows.ts';
import type { Sheet } from './sheet.ts';

const ids = new WeakMap<Picture, string>();
const told = new WeakMap<Sheet, Set<string>>();

/** Gives the id of a user's chart, which the sheet then has. A machine that is made anew for each use is drawn once. */
export function chartIn(sheet: Sheet, picture: Picture): string {
  const chart = ids.getOrInsertComputed(picture, () => hash('sha256', JSON.stringify(picture)).slice(0, 12));
  const known = told.getOrInsertComputed(sheet, () => new Set());
  if (!known.has(chart)) sheet.add<ChartRow>({ kind: 'chart', ...sheet.place(), chart, picture });
  known.add(chart);
  return chart;
}
