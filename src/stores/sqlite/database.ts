import { closeSync, mkdirSync, openSync } from 'node:fs';
import { dirname } from 'node:path';
import type { DatabaseSync, SQLInputValue, StatementSync } from 'node:sqlite';
import { setImmediate } from 'node:timers';
import { isRecord } from '../../../machines/messages/messages.ts';

/** How long a statement waits for another process's transaction. */
const BUSY_TIMEOUT_MS = 10_000;
const SQLITE_BUSY = 5;

/** A connection to a file that several processes may share. */
export class Database {
  readonly #db: DatabaseSync;
  readonly #statements = new Map<string, StatementSync>();
  /** Each makes its change, and gives what tells its caller once that is durable. */
  readonly #batch: { run: () => () => void; fail: (error: unknown) => void }[] = [];

  constructor(path: string, { readOnly = false }: { readOnly?: boolean | undefined } = {}) {
    if (!readOnly) create(path);
    // Loaded here, so that `agentchart/node` can be imported where there is no SQLite.
    const { DatabaseSync } = process.getBuiltinModule('node:sqlite');
    this.#db = new DatabaseSync(path, { readOnly, timeout: BUSY_TIMEOUT_MS });
    if (readOnly) return;
    try {
      this.#useLog();
      this.exec('PRAGMA synchronous = FULL; PRAGMA secure_delete = ON');
    } catch (error) {
      this.close();
      throw error;
    }
  }

  exec(sql: string): void {
    this.#db.exec(sql);
  }

  /** `TRow` is the caller's word for what the statement selects. */
  query<TRow>(sql: string, ...values: SQLInputValue[]): TRow[];
  query(sql: string, ...values: SQLInputValue[]): unknown[] {
    return this.#statements.getOrInsertComputed(sql, () => this.#db.prepare(sql)).all(...values);
  }

  /** Takes the write lock first, so that what `change` reads still holds when it writes. */
  transaction<T>(change: () => T): T {
    this.exec('BEGIN IMMEDIATE');
    try {
      const result = change();
      this.exec('COMMIT');
      return result;
    } finally {
      if (this.#db.isTransaction) this.exec('ROLLBACK');
    }
  }

  /** Changes of one turn of the event loop share a transaction, and so one wait for the disk. Each can fail by itself. */
  batched(change: () => void): Promise<void> {
    const { promise, resolve, reject } = Promise.withResolvers<void>();
    const run = (): (() => void) => {
      this.exec('SAVEPOINT change');
      try {
        change();
        this.exec('RELEASE change');
        return resolve;
      } catch (error) {
        // A full disk ends the whole transaction.
        if (!this.#db.isTransaction) throw error;
        this.exec('ROLLBACK TO change; RELEASE change');
        return () => reject(error);
      }
    };
    if (this.#batch.push({ run, fail: reject }) === 1) setImmediate(() => this.#commitBatch());
    return promise;
  }

  /** Deleted text is overwritten in the file, but stays in the log until that is emptied. */
  emptyLog(): void {
    this.exec('PRAGMA wal_checkpoint(TRUNCATE)');
  }

  close(): void {
    this.#commitBatch();
    if (this.#db.isOpen) this.#db.close();
  }

  #commitBatch(): void {
    const batch = this.#batch.splice(0);
    if (batch.length === 0) return;
    try {
      for (const tell of this.transaction(() => batch.map(({ run }) => run()))) tell();
    } catch (error) {
      for (const { fail } of batch) fail(error);
    }
  }

  /** When processes switch a new file to the write-ahead log at once, SQLite refuses some without waiting. */
  #useLog(): void {
    const deadline = performance.now() + BUSY_TIMEOUT_MS;
    for (;;) {
      try {
        return this.exec('PRAGMA journal_mode = WAL');
      } catch (error) {
        if (!isRecord(error) || error.errcode !== SQLITE_BUSY || performance.now() > deadline) throw error;
      }
    }
  }
}

/** SQLite would let everyone read it. A file that is there is not opened, since closing it would drop this process's locks. */
function create(path: string): void {
  mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
  try {
    closeSync(openSync(path, 'wx', 0o600));
  } catch (error) {
    if (!isRecord(error) || error.code !== 'EEXIST') throw error;
  }
}
