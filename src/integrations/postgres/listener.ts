import { setTimeout as sleep } from 'node:timers/promises';
import type { Notification, PoolClient } from 'pg';
import type { Database } from './database.ts';

/** A notification's whole payload. It only says where to look, so its size limit never matters. */
export type Topic = `${'events' | 'commands' | 'settled'} ${string}`;

const RECONNECT_MS = 250;
const PING_MS = 5_000;

/** Shares one LISTEN connection among all watchers, and holds it only while there are any. */
export class Listener {
  readonly #db: Database;
  readonly #watchers = new Map<string, Set<() => void>>();
  #isListening = false;
  #hangUp: (() => void) | undefined;

  constructor(db: Database) {
    this.#db = db;
  }

  /** `wake` is also called whenever a notification may have been missed. The result stops the watch. */
  watch(topic: Topic, wake: () => void): () => void {
    const watchers = this.#watchers.getOrInsert(topic, new Set()).add(wake);
    if (!this.#isListening) void this.#keepListening();
    return () => {
      if (watchers.delete(wake) && watchers.size === 0) this.#watchers.delete(topic);
      if (this.#watchers.size === 0) this.#hangUp?.();
    };
  }

  async #keepListening(): Promise<void> {
    this.#isListening = true;
    while (this.#watchers.size > 0 && !this.#db.pool.ending) {
      try {
        await this.#listen(await this.#db.pool.connect());
      } catch {
        // The watchers' own queries report a database that stays away.
        this.#wakeAll();
        await sleep(RECONNECT_MS);
      }
    }
    this.#isListening = false;
  }

  async #listen(client: PoolClient): Promise<void> {
    const { promise: ended, resolve: hangUp } = Promise.withResolvers<void>();
    const { promise: failed, reject: fail } = Promise.withResolvers<never>();
    this.#hangUp = hangUp;
    const hear = ({ payload = '' }: Notification): void => this.#wake(payload);
    client.on('error', fail).on('notification', hear);
    if (this.#watchers.size === 0) hangUp();
    else client.query(`LISTEN ${this.#db.channel}`).then(() => this.#wakeAll(), fail);
    // A connection that died without a word looks like a quiet one.
    let hasAnswered = true;
    using _pings = setInterval(() => {
      if (!hasAnswered || this.#db.pool.ending) return fail(new Error('The LISTEN connection is of no more use'));
      hasAnswered = false;
      client.query('').then(() => (hasAnswered = true), fail);
    }, PING_MS);
    // A quiet server listens for each request, and a new connection costs more than all of that request's statements.
    let isSound = false;
    try {
      await Promise.race([ended, failed]);
      await Promise.race([client.query(`UNLISTEN ${this.#db.channel}`), failed]);
      client.off('error', fail).off('notification', hear);
      isSound = true;
    } finally {
      client.release(!isSound);
    }
  }

  #wake(topic: string): void {
    for (const wake of this.#watchers.get(topic) ?? []) wake();
  }

  #wakeAll(): void {
    for (const topic of this.#watchers.keys()) this.#wake(topic);
  }
}
