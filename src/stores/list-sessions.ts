import { isRecord } from '../../machines/messages/messages.ts';
import { isListed, listingOf, ownerOf, summaryOf } from './listing.ts';
import { checkOwner } from './owner.ts';
import { checkLimit } from './pages.ts';
import type { PageQuery, Place, PlacedSession, SessionStore, SessionSummary } from './store.ts';

export interface ListOptions {
  /** Whose sessions to list. Leave it out for everyone's. `undefined` is refused, so that a missing user sees nothing. */
  owner?: string;
  /** The most sessions to give, from 1 to 1,000. Default: 20. */
  limit?: number | undefined;
  /** From the page before. */
  cursor?: string | undefined;
}

export interface SessionPage {
  sessions: SessionSummary[];
  /** Gives the next page. The last page has none. */
  cursor: string | undefined;
}

const LONGEST_PAGE = 1_000;
const CURSOR = /^(\d{1,16})-([\da-f]{0,64})-[\da-f]{16}$/;

async function digestOf(value: unknown): Promise<string> {
  const bytes = new TextEncoder().encode(JSON.stringify(value));
  return new Uint8Array(await crypto.subtle.digest('SHA-256', bytes)).toHex();
}

/** The digest is no secret. It shows up a damaged cursor or another list's, and the store filters by owner anyway. */
const cursorAt = async ({ time, key }: Place, owner: string | undefined): Promise<string> =>
  `${time}-${key}-${(await digestOf([time, key, owner])).slice(0, 16)}`;

async function placeOf(cursor: unknown, owner: string | undefined): Promise<Place> {
  const [, time = '', key = ''] = (typeof cursor === 'string' && CURSOR.exec(cursor)) || [];
  const place = { time: Number(time), key };
  if (cursor === (await cursorAt(place, owner))) return place;
  throw new TypeError('cursor must be one that listSessions gave for the same owner.');
}

/** For a store without `page`: reads journals, newest first, until the page is full. */
async function scanPage(store: SessionStore, { owner, limit, after }: PageQuery): Promise<PlacedSession[]> {
  const byTime = Map.groupBy(await store.list(), ({ updatedAt }) => Math.floor(updatedAt));
  const times = [...byTime.keys()].filter((time) => !after || time <= after.time).sort((a, b) => b - a);
  const page: PlacedSession[] = [];
  for (const time of times) {
    const ties = (byTime.get(time) ?? []).map(async (info) => ({ ...info, key: await digestOf(info.sessionId) }));
    for (const { sessionId, updatedAt, key } of (await Promise.all(ties)).sort((a, b) => (a.key < b.key ? 1 : -1))) {
      if (time === after?.time && key >= after.key) continue;
      const listing = listingOf(await store.load(sessionId));
      if (!listing || !isListed(sessionId, listing)) continue;
      if (owner !== undefined && owner !== ownerOf(sessionId, listing)) continue;
      if (page.push({ ...summaryOf(sessionId, listing, updatedAt), place: { time, key } }) === limit) return page;
    }
  }
  return page;
}

/** A page of sessions, the most recently changed first, without sub-agents. */
export async function listSessions(store: SessionStore, options: ListOptions = {}): Promise<SessionPage> {
  const { owner, limit = 20, cursor } = options;
  if (!isRecord(options)) throw new TypeError('The options of listSessions must be an object, such as { owner }.');
  if ('owner' in options) checkOwner(owner, 'owner');
  checkLimit(limit, 1, LONGEST_PAGE);
  const query = { owner, limit: limit + 1, after: cursor === undefined ? undefined : await placeOf(cursor, owner) };
  const found = await (store.page ? store.page(query) : scanPage(store, query));
  const last = found.length > limit ? found[limit - 1] : undefined;
  return {
    sessions: found.slice(0, limit).map(({ place: _place, ...summary }) => summary),
    cursor: last && (await cursorAt(last.place, owner)),
  };
}
