import type { EntryRow } from '../rows.ts';
import { byId, element, showList } from './dom.ts';

const lines = new WeakMap<EntryRow, HTMLElement>();
const clock = new Intl.DateTimeFormat('en-GB', { timeStyle: 'medium' });

function lineFor(entry: EntryRow): HTMLElement {
  const line =
    lines.get(entry) ??
    element(
      'li',
      entry.tone,
      element('time', '', clock.format(entry.at)),
      element('span', 'type', entry.type),
      element('span', 'text', entry.text),
    );
  lines.set(entry, line);
  return line;
}

export function showLog(entries: readonly EntryRow[], retracted: ReadonlySet<string | undefined>): void {
  for (const entry of entries) lineFor(entry).classList.toggle('retracted', retracted.has(entry.subject));
  showList(byId('log'), entries.map(lineFor));
}
