import type { Pool } from 'pg';
import type { Observer } from 'rxjs';
import { type AgentActor, type AgentEvent, ConfigurationError, type SessionStore } from '../../index.ts';
import { LONGEST_DELAY_MS } from '../../integration.ts';
import { Database } from './database.ts';
import { Feeds } from './feeds.ts';
import { type Following, type FollowOptions, follow, type Watch, watch } from './follow.ts';
import { Inbox } from './inbox.ts';
import { journalStore } from './journal.ts';
import { Listener } from './listener.ts';
import { type Publication, Publisher } from './publisher.ts';
import { setUpSchema } from './schema.ts';

export interface PostgresOptions {
  /** Holds all tables, and is created if need be. Default: `agentchart`. */
  schema?: string | undefined;
  /** How long a statement is retried while the database is away. Default: 30,000. */
  retryForMs?: number | undefined;
  /** Whether statements are prepared once for each connection. Turn it off for a pooler that cannot keep them. Default: true. */
  prepare?: boolean | undefined;
  /** The least time between two writes of live events. Default: 50. */
  flushMs?: number | undefined;
  /** How long the live events of a finished run stay, for followers that are behind. Default: 60,000. */
  keepMs?: number | undefined;
}

export interface PostgresStore extends SessionStore {
  /** Makes a started actor the source of its session's live events. Await it before you send the actor anything. */
  publish(actor: AgentActor): Promise<Publication>;
  /** A session's transcript and its live events, from any process. The session need not exist yet. */
  follow(sessionId: string, options?: FollowOptions): Promise<Following>;
  /** The same events without the transcript. When it resolves, `observer` has had the run that is under way. */
  watch(sessionId: string, observer: Observer<AgentEvent>): Promise<Watch>;
  /** For `agentchart/temporal`. */
  readonly inbox: Inbox;
}

const LONGEST_NAME_BYTES = 63;

function check(pool: Pool, schema: string, times: Record<string, number>): void {
  if (typeof pool?.options?.max !== 'number' || pool.options.max < 2) {
    throw new ConfigurationError('pool must be a pg Pool with a max of 2 or more, since one connection listens');
  }
  // Postgres would cut a longer name silently, and two stores could end up in one schema.
  const isName = typeof schema === 'string' && /^[^\0]+$/.test(schema) && schema.isWellFormed();
  if (!isName || Buffer.byteLength(schema) > LONGEST_NAME_BYTES) {
    throw new ConfigurationError(`schema must be a name of 1 to ${LONGEST_NAME_BYTES} bytes, without NUL`);
  }
  for (const [name, ms] of Object.entries(times)) {
    if (typeof ms === 'number' && ms >= 0 && ms <= LONGEST_DELAY_MS) continue;
    throw new ConfigurationError(`${name} must be a number from 0 to ${LONGEST_DELAY_MS}`);
  }
}

/** Sets up the schema if it is missing. Make one store for each process. The pool stays the host's to end. */
export async function postgresStore(pool: Pool, options: PostgresOptions = {}): Promise<PostgresStore> {
  const { schema = 'agentchart', retryForMs = 30_000, prepare = true, flushMs = 50, keepMs = 60_000 } = options;
  check(pool, schema, { retryForMs, flushMs, keepMs });
  if (typeof prepare !== 'boolean') throw new ConfigurationError('prepare must be true or false');
  // A restart breaks idle connections. The pool replaces them, but its event would end a process that does not listen.
  if (pool.listenerCount('error') === 0) pool.on('error', () => {});
  const db = new Database(pool, schema, { retryForMs, prepare });
  await setUpSchema(db);
  const listener = new Listener(db);
  const feeds = new Feeds(db, { flushMs, keepMs });
  const store: PostgresStore = {
    ...journalStore(db),
    async publish(actor) {
      const publisher = new Publisher(actor, store, feeds);
      await publisher.flush();
      return publisher;
    },
    follow: (sessionId, page = {}) => follow(sessionId, page, { store, feeds, listener }),
    watch: (sessionId, observer) => watch(sessionId, observer, { store, feeds, listener }),
    inbox: new Inbox(db, listener),
  };
  return store;
}
