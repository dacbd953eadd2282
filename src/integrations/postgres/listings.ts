import type { JournalRecord } from '../../index.ts';
import {
  DamagedRecordError,
  isListed,
  isQuiet,
  type Listing,
  nextListing,
  ownerOf,
  type PageQuery,
  type PlacedSession,
  summaryOf,
} from '../../integration.ts';
import { type Database, keyOf } from './database.ts';

type Read = (sessionId: string, from: number, to: number) => Promise<JournalRecord[]>;

const RECORDS_AT_ONCE = 200;

/** The values of `listing`, `owner_key`, `is_listed` and `is_quiet`. */
export function columnsOf(sessionId: string, listing: Listing): unknown[] {
  const owner = ownerOf(sessionId, listing);
  return [
    JSON.stringify(listing),
    owner === undefined ? null : keyOf(owner),
    isListed(sessionId, listing),
    isQuiet(listing),
  ];
}

/** What the table `sessions` keeps for `listSessions`. */
export class Listings {
  readonly #db: Database;
  readonly #read: Read;
  #filled: Promise<void> | undefined;

  constructor(db: Database, read: Read) {
    this.#db = db;
    this.#read = read;
  }

  /** The listing of a session, if its journal has this length. */
  async at(sessionId: string, length: number): Promise<Listing | undefined> {
    const [row] = await this.#db.query<{ listing: string | null }>(
      `SELECT listing FROM ${this.#db.schema}.sessions WHERE key = $1 AND length = $2`,
      [keyOf(sessionId), length],
    );
    return row && (row.listing === null ? this.#fold(sessionId, length) : JSON.parse(row.listing));
  }

  async page({
    owner,
    limit,
    after = { time: Number.MAX_SAFE_INTEGER, key: '' },
  }: PageQuery): Promise<PlacedSession[]> {
    this.#filled ??= this.#fill().catch((error: unknown) => {
      this.#filled = undefined;
      throw error;
    });
    await this.#filled;
    const rows = await this.#db.query<{ key: string; session_id: string; listing: string; time: string }>(
      `SELECT key, session_id, listing, (extract(epoch FROM updated_at) * 1000000)::bigint::text AS time
       FROM ${this.#db.schema}.sessions
       WHERE is_listed AND (updated_at, key) < (timestamptz 'epoch' + $1::interval, $2) ${owner === undefined ? '' : 'AND owner_key = $4'}
       ORDER BY updated_at DESC, key DESC LIMIT $3`,
      [`${after.time} microseconds`, after.key, limit, ...(owner === undefined ? [] : [keyOf(owner)])],
    );
    return rows.map(({ key, session_id, listing, time }) => ({
      ...summaryOf(JSON.parse(session_id), JSON.parse(listing), Math.floor(Number(time) / 1_000)),
      place: { time: Number(time), key },
    }));
  }

  /** Reads the sessions that an earlier schema stored. One that is appended to meanwhile gets its listing from that. */
  async #fill(): Promise<void> {
    const { schema } = this.#db;
    const rows = await this.#db.query<{ key: string; session_id: string; length: number }>(
      `SELECT key, session_id, length FROM ${schema}.sessions WHERE listing IS NULL`,
    );
    for (const { key, session_id, length } of rows) {
      const sessionId: string = JSON.parse(session_id);
      const listing = await this.#fold(sessionId, length).catch(skipDamaged);
      if (!listing) continue;
      await this.#db.query(
        `UPDATE ${schema}.sessions SET listing = $2, owner_key = $3, is_listed = $4, is_quiet = $5 WHERE key = $1 AND listing IS NULL`,
        [key, ...columnsOf(sessionId, listing)],
      );
    }
  }

  async #fold(sessionId: string, length: number): Promise<Listing | undefined> {
    let listing: Listing | undefined;
    for (let from = 0; from < length; from += RECORDS_AT_ONCE) {
      const records = await this.#read(sessionId, from, Math.min(length, from + RECORDS_AT_ONCE));
      for (const record of records) listing = nextListing(listing, record);
    }
    return listing;
  }
}

/** One damaged journal must not hide the others from a list. */
function skipDamaged(error: unknown): undefined {
  if (!(error instanceof DamagedRecordError)) throw error;
}
