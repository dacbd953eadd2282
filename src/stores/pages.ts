import { type Journal, journalOf } from './read-journal.ts';
import { checkpointIn, type Reader, type Stretch, stretchAt, stretchesBack } from './stretches.ts';

export interface PageOptions {
  /** The most to give, counted back from the end or from `cursor`. Default: all. */
  limit?: number | undefined;
  /** From the page after. */
  cursor?: string | undefined;
}

/** A key for each thing that a page counts, in order. It changes if later entries change the thing. */
type Units = (journal: Journal) => string[];

/** A page is the units from `start` up to `end` of a part of the journal. */
export interface Page {
  journal: Journal;
  start: number;
  end: number;
  /** Gives the page before. The first page has none. */
  cursor: string | undefined;
}

const LONGEST_PAGE = 1_000_000;

/** A stretch, and how many units at its end later pages have had. Records never change, so neither does that. */
const CURSOR = /^(\d{1,9})-(\d{1,9})-(\d{1,9})$/;

const recordsOf = (stretches: readonly Stretch[]): Stretch['records'] => stretches.flatMap(({ records }) => records);

export function checkLimit(limit: number, least: number, most: number): void {
  if (Number.isInteger(limit) && limit >= least && limit <= most) return;
  throw new TypeError(`limit must be a whole number from ${least} to ${most}.`);
}

const badCursor = (): TypeError => new TypeError('cursor must be one that an earlier page of this session gave.');

async function readCursor(store: Reader, sessionId: string, cursor: unknown): Promise<{ last: Stretch; skip: number }> {
  const [, from, to, skip] = (typeof cursor === 'string' && CURSOR.exec(cursor)) || [];
  const last = skip === undefined ? undefined : await stretchAt(store, sessionId, Number(from), Number(to));
  if (!last) throw badCursor();
  return { last, skip: Number(skip) };
}

/** The last of these stretches that takes back or edits something from before them all, or -1. */
function lastReachingBack(stretches: readonly Stretch[]): number {
  // Only the answer that was being given can be retracted, and only a call of the open round edited.
  const before = checkpointIn(stretches[0]?.records[0])?.session;
  const answer = new Set(before?.answer?.map(({ uuid }) => uuid));
  const calls = new Set(before?.round?.calls.map(({ call }) => call.id));
  const prompts = new Set<string>();
  let last = -1;
  for (const [at, { records }] of stretches.entries()) {
    for (const entry of records.flatMap(({ entries }) => entries)) {
      if (entry.type === 'delivered') prompts.add(entry.uuid);
      if (entry.type === 'rewound' && !prompts.has(entry.before)) last = at;
      if (entry.type === 'returned' && entry.retracted.some((uuid) => answer.has(uuid))) last = at;
      if (entry.type === 'answered' && calls.has(entry.toolUseId)) last = at;
    }
  }
  return last;
}

/** The next reading ends with the first stretch from which the units up to `start` look as they do from all. */
function cursorBefore(
  stretches: readonly Stretch[],
  units: readonly string[],
  start: number,
  unitsOf: Units,
): string | undefined {
  const first = start < units.length ? lastReachingBack(stretches) : stretches.length - 1;
  for (const [at, { from, records }] of stretches.entries()) {
    if (at < first) continue;
    const seen = at === stretches.length - 1 ? units : unitsOf(journalOf(recordsOf(stretches.slice(0, at + 1))));
    const isSame = units.slice(0, start + 1).every((key, index) => key === seen[index]);
    if (isSame) return `${from}-${from + records.length}-${seen.length - start}`;
  }
  return undefined;
}

/** Reads back from `latest`, or from the cursor, only as far as the page needs. */
export async function readPage(
  { store, sessionId, latest }: { store: Reader; sessionId: string; latest: Stretch },
  { limit, cursor }: PageOptions,
  unitsOf: Units,
): Promise<Page> {
  if (limit !== undefined) checkLimit(limit, 0, LONGEST_PAGE);
  const { last, skip } = cursor === undefined ? { last: latest, skip: 0 } : await readCursor(store, sessionId, cursor);
  const stretches: Stretch[] = [];
  let countAt = limit === undefined ? Infinity : 1;
  let journal = journalOf([]);
  for await (const stretch of stretchesBack(store, sessionId, last)) {
    if (stretches.unshift(stretch) < countAt && stretch.from > 0) continue;
    // Each count reads all that has been loaded, so they grow rarer.
    countAt = stretches.length * 1.5;
    journal = journalOf(recordsOf(stretches));
    if (unitsOf(journal).length >= skip + (limit ?? Infinity)) break;
  }
  const units = unitsOf(journal);
  const end = units.length - skip;
  if (end < 0) throw badCursor();
  const start = Math.max(0, end - (limit ?? Infinity));
  const hasMore = start > 0 || stretches[0]?.from !== 0;
  return { journal, start, end, cursor: hasMore ? cursorBefore(stretches, units, start, unitsOf) : undefined };
}
