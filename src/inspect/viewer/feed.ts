import type { ServerResponse } from 'node:http';
import { setImmediate, setTimeout as sleep } from 'node:timers/promises';
import type { LiveSessions } from './live/live-sessions.ts';
import { Reader, type Wish } from './reader.ts';
import type { Listing } from './rows.ts';
import type { StoredSessions } from './stored-sessions.ts';

const FLUSH_MS = 40;
const OPENING_CHECK_MS = 10;
const POLL_MS = 500;
/** A store that is slow to list is asked less often, so that the viewer takes at most this share of its time. */
const SHARE_OF_STORE = 0.2;

/** Keeps the open pages up to date. With none open, it does nothing and leaves the store alone. */
export class Feed {
  readonly #live: LiveSessions;
  readonly #stored: StoredSessions | undefined;
  readonly #readers = new Set<Reader>();
  #timer: NodeJS.Timeout | undefined;
  #isPolling = false;
  #hasListed = false;

  constructor(live: LiveSessions, stored: StoredSessions | undefined) {
    this.#live = live;
    this.#stored = stored;
  }

  join(page: ServerResponse, wish: Wish): void {
    const reader = new Reader(page, wish);
    this.#readers.add(reader);
    page.on('drain', () => this.#update(reader));
    page.on('close', () => {
      this.#readers.delete(reader);
      reader.leave();
    });
    this.#timer ??= setInterval(() => this.#readers.forEach((open) => this.#update(open)), FLUSH_MS);
    if (this.#stored && !this.#isPolling) void this.#poll(this.#stored);
    page.flushHeaders();
    this.#update(reader);
  }

  /** Sends what is left, so that an open page shows how the run ended. */
  end(): void {
    clearInterval(this.#timer);
    for (const reader of this.#readers) {
      this.#update(reader);
      reader.page.end();
    }
    this.#readers.clear();
  }

  #update(reader: Reader): void {
    if (this.#stored && !this.#hasListed) return;
    const listing = this.#listing(reader.wish);
    const id = reader.choose(listing);
    const sheet = id === undefined ? undefined : (this.#live.byId.get(id)?.story.sheet ?? this.#stored?.sheetOf(id));
    reader.update(listing, id, sheet);
  }

  /** A live session tells more than its journal, and takes its place. */
  #listing(wish: Wish): Listing {
    const { byId, dropped } = this.#live;
    const stored = this.#stored?.listing(wish) ?? { heads: [], more: 0 };
    const live = [...byId.values()].map(({ head }) => head).reverse();
    const heads = [...live, ...stored.heads.filter(({ id }) => !byId.has(id))];
    return { ...stored, dropped, heads: heads.sort((a, b) => b.time - a.time) };
  }

  /** Reading a long session holds the thread, so pages get the ones that they show first. */
  async #giveWay(stored: StoredSessions): Promise<void> {
    await setImmediate();
    await stored.settled();
    this.#readers.forEach((reader) => this.#update(reader));
    while (this.#readers.values().some(({ isOpening }) => isOpening)) await sleep(OPENING_CHECK_MS);
  }

  async #poll(stored: StoredSessions): Promise<void> {
    this.#isPolling = true;
    while (this.#readers.size > 0) {
      const began = Date.now();
      await stored.list();
      const listMs = Date.now() - began;
      const pause = Math.max(POLL_MS, listMs / SHARE_OF_STORE);
      this.#hasListed = true;
      // What a page shows is read before the rest of the list.
      this.#readers.forEach((reader) => this.#update(reader));
      const wishes = [...this.#readers].map(({ wish }) => wish);
      if (!(await stored.catchUp(wishes, pause, () => this.#giveWay(stored))))
        await sleep(pause, undefined, { ref: false });
    }
    this.#isPolling = false;
  }
}
