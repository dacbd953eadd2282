import { addAbortListener } from 'node:events';
import type { AgentCommand } from '../../index.ts';
import { ownerOf } from '../../integration.ts';
import { Bell } from './bell.ts';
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

/** A session, and the user whose it is. */
export interface Address {
  sessionId: string;
  owner?: string | undefined;
}

/** Begins the id of a letter that its sender has named, which is remembered for longer. */
export const NAMED = 'named ';

/** A prompt is known by its `id`, and the uuid of a `withdraw` is that of its prompt. */
function letterId(command: AgentCommand): string {
  const isNamed = 'uuid' in command && command.type !== 'prompt' && command.type !== 'withdraw';
  return isNamed && command.uuid !== undefined ? NAMED + keyOf(command.uuid) : crypto.randomUUID();
}

/** Commands on their way from any server to the worker that has the session. */
export class Inbox {
  readonly #db: Database;
  readonly #listener: Listener;

  constructor(db: Database, listener: Listener) {
    this.#db = db;
    this.#listener = listener;
  }

  /** Stores all of the commands or none, and resolves to the ids of their letters. */
  async post({ sessionId, owner }: Address, commands: readonly AgentCommand[]): Promise<string[]> {
    const { schema, channel } = this.#db;
    const ids = commands.map(letterId);
    const allowed = await this.#db.query(
      `WITH allowed AS (
         SELECT WHERE NOT EXISTS (SELECT FROM ${schema}.sessions WHERE key = $1 AND owner_key <> $4)
           AND NOT EXISTS (SELECT FROM ${schema}.commands WHERE key = $1 AND done_at IS NULL AND session_owner <> $3)
       ), added AS (
         INSERT INTO ${schema}.commands (key, session_id, session_owner, id, command)
         SELECT $1, $2, $3, id, command FROM allowed, unnest($5::text[], $6::text[]) WITH ORDINALITY AS letter (id, command, place)
         ORDER BY place ON CONFLICT DO NOTHING
       ) SELECT pg_notify($7, 'commands ' || $1) FROM allowed`,
      [
        keyOf(sessionId),
        JSON.stringify(sessionId),
        JSON.stringify(owner),
        owner && keyOf(owner),
        ids,
        commands.map((command) => JSON.stringify(command)),
        channel,
      ],
    );
    if (allowed.length > 0) return ids;
    throw new Error(`The command was not sent: session ${JSON.stringify(sessionId)} belongs to another owner.`);
  }

  watch(key: string, wake: () => void): () => void {
    return this.#listener.watch(`commands ${key}`, wake);
  }

  /** Resolves to whether a worker took these letters, or their session was deleted, before `signal` fired. */
  async wereTaken(key: string, ids: readonly string[], signal: AbortSignal): Promise<boolean> {
    const bell = new Bell();
    using cleanUp = new DisposableStack();
    cleanUp.defer(this.#listener.watch(`settled ${key}`, bell.ring));
    cleanUp.defer(this.watch(key, bell.ring));
    cleanUp.use(addAbortListener(signal, bell.ring));
    const waiting = `SELECT FROM ${this.#db.schema}.commands WHERE key = $1 AND id = ANY ($2) AND done_at IS NULL`;
    while ((await this.#db.query(waiting, [key, ids])).length > 0) {
      if (signal.aborted) return false;
      await bell.wait();
    }
    return true;
  }

  /** The session with this key, if it has waiting commands or a run that a worker left unfinished. */
  async sessionWithWork(key: string): Promise<Address | undefined> {
    const { schema } = this.#db;
    const [row] = await this.#db.query<{ session_id: string; owner: string | null; listing: string | null }>(
      `SELECT session_id, owner, (SELECT listing FROM ${schema}.sessions WHERE key = $1) FROM (
         SELECT session_id, session_owner AS owner FROM ${schema}.commands WHERE key = $1 AND done_at IS NULL UNION ALL
         SELECT session_id, NULL FROM ${schema}.sessions JOIN ${schema}.feeds USING (key) WHERE key = $1 AND busy_from IS NOT NULL
       ) work ORDER BY owner IS NULL LIMIT 1`,
      [key],
    );
    if (!row) return undefined;
    const sessionId: string = JSON.parse(row.session_id);
    const storedOwner = row.listing === null ? undefined : ownerOf(sessionId, JSON.parse(row.listing));
    return { sessionId, owner: storedOwner ?? (row.owner === null ? undefined : JSON.parse(row.owner)) };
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
   * text, so that a `post` that is repeated after a lost acknowledgement is still recognised. `isLevel` says that the
   * actor has closed, and that followers have been told all that it stored.
   */
  async settle(
    key: string,
    owner: string,
    letters: readonly Letter[],
    busyFrom: number | null,
    isLevel = false,
  ): Promise<boolean> {
    const { schema, channel } = this.#db;
    const owned = await this.#db.query(
      `WITH owned AS (
         UPDATE ${schema}.feeds SET busy_from = $4,
           level_at = CASE WHEN $5 THEN coalesce((SELECT length FROM ${schema}.sessions WHERE key = $1), 0) END
         WHERE key = $1 AND owner = $2 RETURNING key
       ), done AS (
         UPDATE ${schema}.commands SET command = NULL, session_owner = NULL, done_at = clock_timestamp()
         WHERE key = $1 AND id = ANY ($3) AND EXISTS (SELECT FROM owned) RETURNING id
       ) SELECT (SELECT pg_notify($6, 'settled ' || $1) FROM done LIMIT 1) FROM owned`,
      [key, owner, letters.map(({ id }) => id), busyFrom, isLevel, channel],
    );
    return owned.length > 0;
  }
}
