import { computed, type ReadonlySignal, type Signal, signal } from '@preact/signals';
import type { ChartRow, Head, LaneRow, LineRow, Placed, Row, RunRow, StepRow } from '../rows.ts';
import { pick } from './address.ts';
import { listing, received } from './connection.ts';

export interface Session {
  rows: ReadonlyMap<number, Row>;
  runs: RunRow[];
  lines: LineRow[];
  lanes: LaneRow[];
  steps: StepRow[];
  charts: ChartRow[];
  /** The time of its latest row. */
  end: number;
}

export interface Moment {
  /** `Infinity` is the present. */
  at: number;
  run: RunRow | undefined;
  /** The rows of that run lie from `from` up to `to`. */
  from: number;
  to: number;
  /** The line or the lane that is picked, and the lane that it is or belongs to. */
  row: LineRow | LaneRow | undefined;
  lane: LaneRow | undefined;
}

/** Less than the distance between two rows. */
const JUST_BEFORE = 0.0005;

export const shownId: ReadonlySignal<string | undefined> = computed(() => pick.value.session ?? received.value.id);

export const head: ReadonlySignal<Head | undefined> = computed(() =>
  listing.value?.heads.find(({ id }) => id === shownId.value),
);

/** False while its rows are on their way, and once it has been deleted. */
export const hasRows: ReadonlySignal<boolean> = computed(
  () => head.value !== undefined && received.value.id === head.value.id,
);

export const session: ReadonlySignal<Session> = computed(() => {
  const rows = hasRows.value ? received.value.rows : new Map<number, Row>();
  const all = [...rows.values()].sort((a, b) => a.at - b.at);
  return {
    rows,
    runs: all.filter((row) => row.kind === 'run'),
    lines: all.filter((row) => row.kind === 'line'),
    lanes: all.filter((row) => row.kind === 'lane'),
    steps: all.filter((row) => row.kind === 'step'),
    charts: all.filter((row) => row.kind === 'chart'),
    end: all.at(-1)?.at ?? 0,
  };
});

/** A lane stands for the last instant in which it was open. */
const timeOf = (row: LineRow | LaneRow): number =>
  row.kind === 'line' ? row.at : (row.endedAt ?? Infinity) - JUST_BEFORE;

export const moment: ReadonlySignal<Moment> = computed(() => {
  const { rows, runs } = session.value;
  const picked = rows.get(pick.value.row ?? 0);
  const row = picked?.kind === 'line' || picked?.kind === 'lane' ? picked : undefined;
  const pickedRun = runs.findIndex(({ id }) => id === pick.value.run);
  const index = row ? runs.findLastIndex(({ at }) => at <= row.at) : pickedRun < 0 ? runs.length - 1 : pickedRun;
  const to = runs[Math.max(0, index) + 1]?.at ?? Infinity;
  const lane = row?.kind === 'line' ? rows.get(row.lane ?? 0) : row;
  return {
    at: Math.min(row ? timeOf(row) : Infinity, to - JUST_BEFORE),
    run: runs[Math.max(0, index)],
    from: index > 0 ? (runs[index]?.at ?? 0) : -Infinity,
    to,
    row,
    lane: lane?.kind === 'lane' ? lane : undefined,
  };
});

export const inRun = <T extends Placed>(rows: readonly T[], { from, to }: Moment): T[] =>
  rows.filter(({ at }) => at >= from && at < to);

export const search: Signal<string> = signal('');

export const searchPattern: ReadonlySignal<RegExp | undefined> = computed(() =>
  search.value.trim() ? new RegExp(RegExp.escape(search.value.trim()), 'i') : undefined,
);

const found = computed(() => {
  const pattern = searchPattern.value;
  const { lines, rows } = session.value;
  const requestIdOf = (line: LineRow): string => {
    const lane = line.type === 'error' ? rows.get(line.lane ?? 0) : undefined;
    return (lane?.kind === 'lane' && lane.error?.requestId) || '';
  };
  return (
    pattern && lines.filter((line) => [line.type, line.text, requestIdOf(line)].some((text) => pattern.test(text)))
  );
});

/** A search looks through the whole session, whatever run is picked. */
export const logLines: ReadonlySignal<LineRow[]> = computed(() => {
  const { lines } = session.value;
  return found.value ?? (pick.value.run === undefined ? lines : inRun(lines, moment.value));
});

/** A pick also holds the session, which the page would otherwise leave for a newer one. */
export function pickRow({ id, at }: Placed): void {
  const { runs } = session.value;
  const run = pick.value.run && (runs.findLast((other) => other.at <= at) ?? runs[0])?.id;
  pick.value = { session: shownId.value, run, row: id };
}

export function pickRun(run: number | undefined): void {
  pick.value = { session: shownId.value, run };
}

export function stepLine(by: 1 | -1): void {
  const { at, row } = moment.value;
  const lines = found.value ?? session.value.lines;
  const line = by > 0 ? lines.find((next) => next.at > at) : lines.findLast((last) => last.at <= at && last !== row);
  if (line) pickRow(line);
}

export function stepRun(by: 1 | -1): void {
  const { runs } = session.value;
  const run = runs[runs.findIndex((other) => other === moment.value.run) + by];
  if (run) pickRun(run.id);
}
