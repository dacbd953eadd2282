import type { SessionInfo, SessionStore } from '../../index.ts';
import { describeError } from '../../integration.ts';
import type { Wish } from './reader.ts';
import type { Head, Listing } from './rows.ts';
import type { Sheet } from './story/sheet.ts';
import type { Story } from './story/story.ts';

/** All that the viewer does with a store. */
export type StoreReader = Pick<SessionStore, 'load' | 'list'>;

/** A journal cannot say whether its actor lives. A reply or a call takes at most this long by default. */
const LONGEST_SILENCE_MS = 10 * 60_000;
/** Beside those that pages show, so many stories are kept, so that a running session is not read whole at each change. */
const STORIES_KEPT = 20;

const idAbove = (id: string): string | undefined => (id.includes('/') ? id.slice(0, id.lastIndexOf('/')) : undefined);

interface Reading {
  story: Story;
  count: number;
  lastId: string | undefined;
}

interface Known {
  head: Head;
  /** The `updatedAt` of its last two readings. An append within the same millisecond shows only in a second one. */
  stamps: number[];
  /** The sessions that its calls would have given to sub-agents. */
  callIds: Set<string>;
}

/** Reads a store's sessions, and keeps up with them. It never writes. */
export class StoredSessions {
  readonly #store: StoreReader;
  readonly #newStory: () => Story;
  readonly #known = new Map<string, Known>();
  readonly #readings = new Map<string, Reading>();
  readonly #underWay = new Map<string, Promise<void>>();
  #listed = new Map<string, SessionInfo>();
  #problem: string | undefined;

  constructor(store: StoreReader, newStory: () => Story) {
    this.#store = store;
    this.#newStory = newStory;
  }

  /** The sessions that a page wishes for, as far as they have been read. */
  listing(wish: Wish): Omit<Listing, 'dropped'> {
    const listed = this.#wanted(wish);
    const heads = listed.map(({ sessionId: id, updatedAt: time }): Head => {
      const { head = { id, title: '', state: '' } } = this.#known.get(id) ?? {};
      const isSilent = head.state === 'running' && Date.now() - time > LONGEST_SILENCE_MS;
      return { ...head, time, parent: this.#parentOf(id), ...(isSilent && { state: 'unfinished' }) };
    });
    return { heads, more: this.#listed.size - listed.length, problem: this.#problem };
  }

  /** `undefined` until the session has been read, which this begins. */
  sheetOf(id: string): Sheet | undefined {
    if (this.#listed.has(id) && !this.#readings.has(id)) void this.#read(id);
    return this.#readings.get(id)?.story.sheet;
  }

  async list(): Promise<void> {
    try {
      this.#listed = new Map((await this.#store.list()).map((session) => [session.sessionId, session]));
      this.#problem = undefined;
    } catch (error) {
      this.#problem = describeError(error);
    }
    for (const map of [this.#known, this.#readings])
      for (const id of map.keys()) if (!this.#listed.has(id)) map.delete(id);
  }

  /** Resolves when the readings that have begun are over. */
  async settled(): Promise<void> {
    await Promise.all(this.#underWay.values());
  }

  /** Reads, for about `ms`, what has changed: first what pages show, then the rest of their lists. Says whether more is left. */
  async catchUp(wishes: readonly Wish[], ms: number, giveWay: () => Promise<void>): Promise<boolean> {
    const until = Date.now() + ms;
    const shown = this.#listed
      .values()
      .filter(({ sessionId }) => this.#readings.get(sessionId)?.story.sheet.readers.size);
    for (const { sessionId, updatedAt } of new Set([...shown, ...wishes.flatMap((wish) => this.#wanted(wish))])) {
      if (this.#known.get(sessionId)?.stamps.every((stamp) => stamp === updatedAt)) continue;
      if (Date.now() > until) return true;
      await giveWay();
      await this.#read(sessionId);
    }
    return false;
  }

  /** The latest, the one that is picked with its sub-agents, and the parents of all these. */
  #wanted({ limit, session }: Wish): SessionInfo[] {
    const wanted = new Set(
      this.#listed
        .values()
        .filter(({ sessionId: id }, at) => at < limit || id === session || (session && idAbove(id) === session)),
    );
    for (const { sessionId } of wanted) {
      const above = this.#listedAbove(sessionId);
      if (above) wanted.add(above);
    }
    return [...wanted];
  }

  #listedAbove(id: string): SessionInfo | undefined {
    const above = idAbove(id);
    return above === undefined ? undefined : this.#listed.get(above);
  }

  /** A host may choose any id, so once the session above has been read, only a call of that id makes it the parent. */
  #parentOf(id: string): string | undefined {
    const parent = this.#listedAbove(id)?.sessionId;
    if (parent === undefined) return undefined;
    return this.#known.get(parent)?.callIds.has(id.slice(parent.length + 1)) === false ? undefined : parent;
  }

  #read(id: string): Promise<void> {
    return this.#underWay.getOrInsertComputed(id, () => this.#update(id).finally(() => this.#underWay.delete(id)));
  }

  async #update(id: string): Promise<void> {
    const time = this.#listed.get(id)?.updatedAt ?? 0;
    const before = this.#known.get(id);
    const isRecent = Math.abs(Date.now() - time) < LONGEST_SILENCE_MS;
    const stamps = [time, isRecent ? (before?.stamps[0] ?? -1) : time];
    const callIds = before?.callIds ?? new Set();
    let reading = this.#readings.get(id) ?? this.#begin();
    let problem: string | undefined;
    try {
      let records = await this.#store.load(id, Math.max(0, reading.count - 1));
      // The last record that was read comes again, unless the session has been deleted and begun anew.
      if (reading.count > 0 && records.shift()?.id !== reading.lastId) {
        reading = this.#begin();
        records = await this.#store.load(id);
      }
      for (const record of records) {
        Object.assign(reading, { count: reading.count + 1, lastId: record.id });
        for (const entry of record.entries) if (entry.type === 'started') callIds.add(entry.toolUseId);
        reading.story.read(record);
      }
    } catch (error) {
      problem = describeError(error);
    }
    const head = { id, time, ...reading.story.summary, ...(problem && { state: 'unreadable', problem }) };
    this.#known.set(id, { head, stamps, callIds });
    this.#remember(id, reading);
  }

  #begin(): Reading {
    return { story: this.#newStory(), count: 0, lastId: undefined };
  }

  #remember(id: string, reading: Reading): void {
    this.#readings.delete(id);
    this.#readings.set(id, reading);
    const unseen = [...this.#readings].filter(([, { story }]) => story.sheet.readers.size === 0);
    for (const [other] of unseen.slice(0, -STORIES_KEPT)) this.#readings.delete(other);
  }
}
