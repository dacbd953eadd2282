import { isRecord } from '../integration.ts';

const SHOWN = 200;

/** Long values are shown from a little before `from`, where they part. */
function show(json: string, from: number): string {
  const start = json.length > SHOWN ? Math.max(0, from - SHOWN / 4) : 0;
  const end = start + SHOWN;
  return `${start > 0 ? '…' : ''}${json.slice(start, end)}${end < json.length ? '…' : ''}`.toWellFormed();
}

function describe(path: string, recorded: unknown, sent: unknown): string {
  const [was, is] = [JSON.stringify(recorded) ?? 'nothing', JSON.stringify(sent) ?? 'nothing'];
  let from = 0;
  while (from < was.length && was[from] === is[from]) from++;
  return `${path}: recorded ${show(was, from)}, but sent ${show(is, from)}`;
}

/** Where two JSON values first differ, with both values. The order of keys makes no difference. */
export function firstDifference(recorded: unknown, sent: unknown, path = ''): string | undefined {
  const alike = (isRecord(recorded) && isRecord(sent)) || (Array.isArray(recorded) && Array.isArray(sent));
  if (!alike) return recorded === sent ? undefined : describe(path, recorded, sent);
  const [was, is] = [new Map(Object.entries(recorded)), new Map(Object.entries(sent))];
  for (const key of new Set([...was.keys(), ...is.keys()])) {
    const difference = firstDifference(was.get(key), is.get(key), path ? `${path}.${key}` : key);
    if (difference) return difference;
  }
  return undefined;
}
