import { constants, readdirSync, statSync } from 'node:fs';
import { stat } from 'node:fs/promises';
import { join } from 'node:path';
import { describeError } from '../../../machines/contract/failure.ts';
import { type Listing, nextListing } from '../listing.ts';
import { Database } from '../sqlite/database.ts';
import { setUpSchema } from '../sqlite/schema.ts';
import { placed, SESSION_TABLE, type SessionRow, SessionTable } from '../sqlite/session-table.ts';
import type { PageQuery, PlacedSession } from '../store.ts';
import { ignoring, inTurn, withFile } from './disk.ts';
import { fileNameOf, hashIn, isJournalName } from './format.ts';
import { type Cursor, type OpenFile, START, scan, headerIn, skipUnreadable, stateOf } from './scan.ts';

/** How far a file has been read, and what it was like then. */
interface End {
  cursor: Cursor;
  head: string;
  size: number;
}

type Row = SessionRow<End>;

const timeOf = ({ mtimeMs }: { mtimeMs: number }): number => Math.floor(mtimeMs * 1_000);

/** Reads on from where `known` ends, if the file has only grown since. */
async function readRow(file: OpenFile, key: string, known: Row | undefined): Promise<Row | undefined> {
  const { size, head, mtimeMs } = await stateOf(file);
  const before = known?.end.head === head && known.end.size < size ? known : undefined;
  let listing: Listing | undefined = before?.listing;
  const cursor = await scan(file, before?.end.cursor ?? START, size, (record) => {
    listing = nextListing(listing, record);
  });
  const sessionId = before?.sessionId ?? (await headerIn(file, size))?.sessionId;
  if (!listing || sessionId === undefined) return undefined;
  return { key, sessionId, time: timeOf({ mtimeMs }), listing, end: { cursor, head, size } };
}

/**
 * The sessions of a directory by owner and time. The files stay the truth: an append updates its row afterwards, a page
 * checks its rows against their files, and an index that is missing is made again.
 */
export class FileIndex {
  readonly #root: string;
  readonly #path: string;
  #catchingUp: Promise<void> | undefined;
  #opened: { inode: number | undefined; db: Database; sessions: SessionTable<End> } | undefined;

  constructor(root: string) {
    this.#root = root;
    this.#path = join(root, '.index', 'sessions.db');
  }

  /** A directory has no index until a session has an owner, or a page is asked for. */
  get exists(): boolean {
    return this.#inode() !== undefined;
  }

  /** Brings a session's row in line with its file, or removes it if the file is gone or damaged. */
  async refresh(name: string, { isCatchingUp = false } = {}): Promise<void> {
    const key = hashIn(name);
    const known = this.#open().sessions.get(key);
    const row = await withFile(join(this.#root, name), constants.O_RDONLY, (file) => readRow(file, key, known)).catch(
      skipUnreadable,
    );
    const { db, sessions } = this.#open();
    // A power cut may lose a row's time, which its next page mends, but not whose session it is. What is lost of
    // catching up is still unread.
    const isNews = known?.listing.owner !== row?.listing.owner || !known || !row;
    db.exec(`PRAGMA synchronous = ${isNews && !isCatchingUp ? 'FULL' : 'NORMAL'}`);
    db.transaction(() => {
      if (row) sessions.put(row);
      else sessions.remove(key);
      db.query('DELETE FROM unread WHERE name = ?', name);
    });
    if (known && !row) db.emptyLog();
  }

  async page(query: PageQuery): Promise<PlacedSession[]> {
    if (!(await stat(this.#root).catch(ignoring('ENOENT')))) return [];
    await (this.#catchingUp ??= this.#catchUp().finally(() => (this.#catchingUp = undefined)));
    const checked = new Set<string>();
    for (;;) {
      const rows = this.#open().sessions.page(query);
      const unchecked = rows.filter(({ key }) => !checked.has(key));
      if (unchecked.length === 0) return rows.map(placed);
      for (const { key } of unchecked) checked.add(key);
      await Promise.all(unchecked.map((row) => this.#check(row)));
    }
  }

  /** One file at a time, so that it does not queue ahead of appends. */
  async #catchUp(): Promise<void> {
    for (const { name } of this.#open().db.query<{ name: string }>('SELECT name FROM unread')) {
      await inTurn(() => this.refresh(name, { isCatchingUp: true }));
    }
  }

  async #check({ sessionId, time, end }: Row): Promise<void> {
    const name = fileNameOf(sessionId);
    const stats = await stat(join(this.#root, name)).catch(skipUnreadable);
    if (stats?.size !== end.size || timeOf(stats) !== time) await inTurn(() => this.refresh(name));
  }

  #inode(): number | undefined {
    return statSync(this.#path, { throwIfNoEntry: false })?.ino;
  }

  #open(): { db: Database; sessions: SessionTable<End> } {
    if (this.#opened && this.#opened.inode === this.#inode()) return this.#opened;
    this.#opened?.db.close();
    this.#opened = undefined;
    try {
      const db = new Database(this.#path);
      // The file is there before the directory is read, so an append that the reading misses finds the index.
      setUpSchema(db, () => {
        db.exec(`${SESSION_TABLE}; CREATE TABLE unread (name TEXT PRIMARY KEY) STRICT`);
        for (const name of readdirSync(this.#root).filter(isJournalName))
          db.query('INSERT INTO unread VALUES (?)', name);
      });
      this.#opened = { inode: this.#inode(), db, sessions: new SessionTable(db) };
      return this.#opened;
    } catch (cause) {
      throw new Error(
        `Cannot open ${this.#path}: ${describeError(cause)}. If its folder is removed, it is made again.`,
        {
          cause,
        },
      );
    }
  }
}
