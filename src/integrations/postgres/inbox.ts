import type { AgentCommand } from '../../index.ts';
import { type Database, keyOf } from './database.ts';
import type { Listener } from './listener.ts';

export interface Letter {
  id: string;
  command: AgentCommand;
  /** The position in the journal that `markTaken` gave it. */
  takenAt: number | null;
}

export interface Mail {
  /** The commands that no worker has yet made durable, in order. */
  letters: Letter[];
  /** A position in the journal before the end of the work in hand, or `null` if a worker left the session at rest. */
  busyFrom: number | null;
  /** The journal's length. */
  length: number;
  /** Who holds the feed. A deleted session has none. */
  owner: string | undefined;
}

/** Commands on their way from any server to the worker that has the session. */
export class Inbox {
  readonly #db: Database;
  readonly #listener: Listener;

  constructor(db: Database, listener: Listener) {
    this.#db = db;
    this.#listener = listener;
  }

  async post(sessionId: string, command: AgentCommand): Promise<void> {
    await this.#db.query(
      `WITH added AS (
         INSERT INTO ${this.#db.schema}.commands (key, id, session_id, command) VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING
       ) SELECT pg_notify($5, 'commands ' || $1)`,
      [keyOf(sessionId), crypto.randomUUID(), JSON.stringify(sessionId), JSON.stringify(command), this.#db.channel],
    );
  }

  watch(key: string, wake: () => void): () => void {
    return this.#listener.watch(`commands ${key}`, wake);
  }

  /** The id of the session with this key, if it has waiting commands or a run that a worker left unfinished. */
  async sessionWithWork(key: string): Promise<string | undefined> {
    const { schema } = this.#db;
    const [row] = await this.#db.query<{ session_id: string }>(
      `SELECT session_id FROM ${schema}.commands WHERE key = $1 AND done_at IS NULL UNION ALL
       SELECT session_id FROM ${schema}.sessions JOIN ${schema}.feeds USING (key) WHERE key = $1 AND busy_from IS NOT NULL
       LIMIT 1`,
      [key],
    );
    return row && JSON.parse(row.session_id);
  }

  async read(key: string): Promise<Mail> {
    const { schema } = this.#db;
    const rows = await this.#db.query<
      Omit<Mail, 'letters'> & { id: string | null; command: string; takenAt: number | null }
    >(
      `SELECT busy_from AS "busyFrom", coalesce(session.length, 0) AS length, owner, id, command, taken_at AS "takenAt"
       FROM ${schema}.feeds feed
       LEFT JOIN ${schema}.sessions session ON session.key = feed.key
       LEFT JOIN ${schema}.commands letter ON letter.key = feed.key AND done_at IS NULL
       WHERE feed.key = $1 ORDER BY serial`,
      [key],
    );
    return {
      letters: rows.flatMap(({ id, command, takenAt }) =>
        id === null ? [] : { id, command: JSON.parse(command), takenAt },
      ),
      busyFrom: rows[0]?.busyFrom ?? null,
      length: rows[0]?.length ?? 0,
      owner: rows[0]?.owner,
    };
  }

  /** Notes where in the journal these letters begin to act, or with `null` that they have not. Only the feed's owner can. */
  async markTaken(key: string, owner: string, letters: readonly Letter[], position: number | null): Promise<void> {
    if (letters.length === 0) return;
    const { schema } = this.#db;
    await this.#db.query(
      `UPDATE ${schema}.commands SET taken_at = $4
       WHERE key IN (SELECT key FROM ${schema}.feeds WHERE key = $1 AND owner = $2) AND id = ANY ($3)`,
      [key, owner, letters.map(({ id }) => id), position],
    );
  }

  /**
   * Resolves to false, and changes nothing, if the feed has another owner. The rows stay for a while without their
   * text, so that a `post` that is repeated after a lost acknowledgement is still recognised.
   */
  async settle(key: string, owner: string, letters: readonly Letter[], busyFrom: number | null): Promise<boolean> {
    const { schema } = this.#db;
    const owned = await this.#db.query(
      `WITH owned AS (
         UPDATE ${schema}.feeds SET busy_from = $4 WHERE key = $1 AND owner = $2 RETURNING key
       ), done AS (
         UPDATE ${schema}.commands SET command = NULL, done_at = clock_timestamp()
         WHERE key IN (SELECT key FROM owned) AND id = ANY ($3)
       ) SELECT FROM owned`,
      [key, owner, letters.map(({ id }) => id), busyFrom],
    );
    return owned.length > 0;
  }
}
