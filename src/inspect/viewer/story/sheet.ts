import { type Activity, isDroppable, type LaneRow, type LineRow, type Placed, type Row } from '../rows.ts';

/** Doubles can still tell today's times apart at this distance. */
const INSTANT_MS = 0.001;
/** Past this, a lane's last segment stands for the rest. */
const MAX_SEGMENTS = 100;
const ROW_BYTES = 250;

export const sizeOf = (row: Row): number => ROW_BYTES + (row.kind === 'line' ? row.text.length : 0);

/** The rows of one session. */
export class Sheet {
  readonly rows: Map<number, Row> = new Map();
  /** For each page that shows the session, the rows that it has yet to get. */
  readonly readers: Set<Set<Row>> = new Set();
  /** When what is being written happened. */
  clock = 0;
  firstKept = 0;
  /** About how many bytes the rows take. */
  size = 0;
  #latest = 0;
  #count = 0;

  tick(): number {
    this.#latest = Math.max(this.clock, this.#latest + INSTANT_MS);
    return this.#latest;
  }

  place(): Placed {
    return { id: ++this.#count, at: this.tick() };
  }

  add<T extends Row>(row: T): T {
    this.rows.set(row.id, row);
    this.#announce(row, sizeOf(row));
    return row;
  }

  change<T extends Row>(row: T, change: Partial<T>): void {
    const before = sizeOf(row);
    Object.assign(row, change);
    if (this.rows.has(row.id)) this.#announce(row, sizeOf(row) - before);
  }

  say(type: string, tone: LineRow['tone'], text: string, lane?: LaneRow): LineRow {
    return this.add<LineRow>({ kind: 'line', ...this.place(), type, tone, text, lane: lane?.id });
  }

  openLane(of: LaneRow['of'], label: string, name: Activity): LaneRow {
    const place = this.place();
    return this.add<LaneRow>({ kind: 'lane', ...place, of, label, segments: [{ name, from: place.at }] });
  }

  advance(lane: LaneRow, name: Activity, from: number = this.tick()): void {
    if (lane.segments.at(-1)?.name === name || lane.segments.length >= MAX_SEGMENTS) return;
    this.change(lane, { segments: [...lane.segments, { name, from }] });
  }

  endLane(lane: LaneRow, outcome: string): void {
    this.change(lane, { outcome, endedAt: lane.endedAt ?? this.tick() });
  }

  /** Drops the oldest rows until the rest take about this many bytes. */
  shrinkTo(size: number): void {
    for (const row of this.rows.values().filter(isDroppable)) {
      if (this.size <= size) return;
      this.rows.delete(row.id);
      for (const unsent of this.readers) unsent.delete(row);
      this.size -= sizeOf(row);
      this.firstKept = row.id + 1;
    }
  }

  #announce(row: Row, growth: number): void {
    this.size += growth;
    for (const unsent of this.readers) unsent.add(row);
  }
}
