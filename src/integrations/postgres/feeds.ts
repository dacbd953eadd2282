import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises';
import type { AgentEvent } from '../../index.ts';
import type { Database } from './database.ts';
import { NAMED } from './inbox.ts';

export interface FeedHead {
  /** The position of the next batch. */
  length: number;
  /** The position of the first batch of the run that is under way. */
  runStart: number;
  /** The uuid of the last message before that run: empty if there is none, and `null` in a new feed. */
  anchor: string | null;
}

export interface Batch {
  key: string;
  owner: string;
  events: readonly AgentEvent[];
  /** The head once this batch is in. */
  head: FeedHead;
}

export interface FeedPage extends FeedHead {
  events: AgentEvent[];
  /** The position after the last batch that was read. */
  next: number;
  /** The batch that was asked for has been cleaned up. */
  hasGap: boolean;
}

/** A feed's head, with one of its batches if it has any. `place` says which question it answers, from 1. */
type FeedRow = FeedHead & { place: number; position: number | null; events: string | null };

interface Reading {
  places: { key: string; from: number | undefined }[];
  rows: Promise<Map<number, FeedRow[]>>;
}

const PAGE_BATCHES = 500;
const NO_FEED: FeedHead = { length: 0, runStart: 0, anchor: null };

function pageOf(rows: readonly FeedRow[], from: number | undefined): FeedPage {
  const { length, runStart, anchor } = rows[0] ?? NO_FEED;
  const start = from ?? runStart;
  const batches = rows.flatMap(({ events }) => events ?? []);
  const next = start + batches.length;
  const hasGap = batches.length > 0 ? rows.at(-1)?.position !== next - 1 : length !== start;
  const events = batches.flatMap((json): AgentEvent[] => JSON.parse(json));
  return { length, runStart, anchor, events, next, hasGap };
}

/** The tables of live events. Each session has one feed: a numbered log that only its latest owner can extend. */
export class Feeds {
  readonly #db: Database;
  readonly #flushMs: number;
  readonly #keepMs: number;
  /** The batches for the next statement, and the owners whose batches it will have stored. */
  #next: { batches: Batch[]; owners: PromiseWithResolvers<Set<string>> } | undefined;
  #reading: Reading | undefined;
  #isWriting = false;
  #lastWriteAt = 0;
  #isSweepPlanned = false;

  constructor(db: Database, { flushMs, keepMs }: { flushMs: number; keepMs: number }) {
    this.#db = db;
    this.#flushMs = flushMs;
    this.#keepMs = keepMs;
  }

  /** `isLevel` says that followers are known to have been told all that the journal holds, and nothing else. */
  async take(key: string, owner: string): Promise<FeedHead & { isLevel: boolean }> {
    const { schema } = this.#db;
    const [head] = await this.#db.query<FeedHead & { isLevel: boolean }>(
      `WITH journal AS (SELECT coalesce((SELECT length FROM ${schema}.sessions WHERE key = $1), 0) AS size)
       INSERT INTO ${schema}.feeds (key, owner, anchor, level_at)
       SELECT $1, $2, CASE size WHEN 0 THEN '' END, 0 FROM journal ON CONFLICT (key) DO UPDATE SET owner = $2
       RETURNING length, run_start AS "runStart", anchor, level_at IS NOT DISTINCT FROM (SELECT size FROM journal) AS "isLevel"`,
      [key, owner],
    );
    return head ?? { ...NO_FEED, isLevel: false };
  }

  /** A page from position `from` or, without one, all of the run that is under way. */
  async read(key: string, from?: number): Promise<FeedPage> {
    const { places, rows } = (this.#reading ??= this.#planReading());
    const place = places.push({ key, from });
    return pageOf((await rows).get(place) ?? [], from);
  }

  /** One write wakes the followers of many sessions at once, so they share a statement too. */
  #planReading(): Reading {
    const { schema } = this.#db;
    const places: Reading['places'] = [];
    const rows = nextTurn().then(async () => {
      this.#reading = undefined;
      const all = await this.#db.query<FeedRow>(
        `SELECT place::integer, feed.* FROM unnest($1::text[], $2::integer[]) WITH ORDINALITY AS asked (key, start, place), LATERAL (
           SELECT length, run_start AS "runStart", anchor, position, events FROM ${schema}.feeds head LEFT JOIN LATERAL (
             SELECT position, events FROM ${schema}.batches WHERE key = head.key AND position >= coalesce(start, run_start)
             ORDER BY position LIMIT CASE WHEN start IS NOT NULL THEN ${PAGE_BATCHES} END
           ) page ON true WHERE head.key = asked.key OFFSET 0
         ) feed ORDER BY place, position`,
        [places.map(({ key }) => key), places.map(({ from }) => from)],
      );
      return Map.groupBy(all, ({ place }) => place);
    });
    return { places, rows };
  }

  /** Resolves to whether the feed is still this owner's. */
  async write(batch: Batch): Promise<boolean> {
    const { batches, owners } = (this.#next ??= { batches: [], owners: Promise.withResolvers() });
    batches.push(batch);
    if (!this.#isWriting) void this.#keepWriting();
    return (await owners.promise).has(batch.owner);
  }

  /** All sessions of a process share a statement, because commits that NOTIFY take turns at one lock in Postgres. */
  async #keepWriting(): Promise<void> {
    this.#isWriting = true;
    while (this.#next) {
      const { batches, owners } = this.#next;
      this.#next = undefined;
      const pause = sleep(this.#flushMs);
      await this.#insert(batches).then(owners.resolve, owners.reject);
      this.#lastWriteAt = performance.now();
      this.#planSweep();
      await pause;
    }
    this.#isWriting = false;
  }

  async #insert(batches: readonly Batch[]): Promise<Set<string>> {
    const { schema, channel } = this.#db;
    const rows = await this.#db.query<{ owner: string }>(
      `WITH moved AS (
         UPDATE ${schema}.feeds feed SET length = batch.length, run_start = batch.run_start, anchor = batch.anchor, level_at = NULL
         FROM unnest($2::text[], $3::text[], $4::integer[], $5::integer[], $6::text[], $7::text[])
           AS batch (key, owner, length, run_start, anchor, events)
         WHERE feed.key = batch.key AND feed.owner = batch.owner AND feed.length <= batch.length
         RETURNING batch.*
       ), added AS (INSERT INTO ${schema}.batches SELECT key, length - 1, events FROM moved ON CONFLICT DO NOTHING)
       SELECT owner, pg_notify($1, 'events ' || key) FROM moved`,
      [
        channel,
        batches.map(({ key }) => key),
        batches.map(({ owner }) => owner),
        batches.map(({ head }) => head.length),
        batches.map(({ head }) => head.runStart),
        batches.map(({ head }) => head.anchor),
        batches.map(({ events }) => JSON.stringify(events)),
      ],
    );
    return new Set(rows.map(({ owner }) => owner));
  }

  #planSweep(): void {
    if (this.#isSweepPlanned) return;
    this.#isSweepPlanned = true;
    setTimeout(() => void this.#sweep(), this.#keepMs).unref();
  }

  /** Covers every session, so that what a dead process left goes too. */
  async #sweep(): Promise<void> {
    const { schema, pool } = this.#db;
    const startedAt = performance.now();
    const old = `clock_timestamp() - $1 * interval '1 millisecond'`;
    const failed = await pool
      .query(
        `WITH done AS (DELETE FROM ${schema}.commands WHERE done_at < ${old}
           AND (NOT starts_with(id, '${NAMED}') OR done_at < clock_timestamp() - interval '1 day'))
         DELETE FROM ${schema}.batches batch USING ${schema}.feeds feed
         WHERE batch.key = feed.key AND position < run_start AND created_at < ${old}`,
        [this.#keepMs],
      )
      .then(
        () => false,
        () => true,
      );
    this.#isSweepPlanned = false;
    const mayHaveLeftSome = failed || this.#lastWriteAt > startedAt - 2 * this.#keepMs;
    if (mayHaveLeftSome && !pool.ending) this.#planSweep();
  }
}
