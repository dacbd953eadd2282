import { batch, computed, effect, type Signal, signal } from '@preact/signals';
import { type Batch, isDroppable, type Listing, type Row, SESSIONS_A_PAGE } from '../rows.ts';
import { KEY, pick } from './address.ts';

export type Status = 'connecting' | 'connected' | 'disconnected' | 'wrong key';

export interface Received {
  id: string | undefined;
  rows: Map<number, Row>;
  hasDropped: boolean;
}

const TICK_MS = 100;

export const status: Signal<Status> = signal('connecting');
export const listing: Signal<Listing | undefined> = signal();
export const received: Signal<Received> = signal({ id: undefined, rows: new Map(), hasDropped: false });
export const limit: Signal<number> = signal(SESSIONS_A_PAGE);
/** The server's time, which differs from this one's when the port is forwarded. */
export const now: Signal<number> = signal(Date.now());

/** The session that the server is asked for. A pick of the one that it sends already needs no new request. */
const asked = signal(pick.peek().session);

let skew = 0;
/** It is shown once it is whole. */
let arriving = received.peek();
let firstKept = 0;

function take(news: Batch): void {
  skew = news.now - Date.now();
  now.value = news.now;
  if (news.listing) listing.value = news.listing;
  const { session } = pick.value;
  if (session !== undefined && (news.opens ?? session) !== session) return void (asked.value = session);
  if (news.opens !== undefined) arriving = { id: news.opens, rows: new Map(), hasDropped: false };
  const { rows } = arriving;
  for (const row of news.rows) rows.set(row.id, row);
  if (news.firstKept > firstKept)
    for (const row of rows.values()) if (row.id < news.firstKept && isDroppable(row)) rows.delete(row.id);
  firstKept = news.firstKept;
  const isNews = news.opens !== undefined || news.rows.length > 0;
  if (isNews && !news.isPartial) received.value = { ...arriving, hasDropped: firstKept > 0 };
}

export function connect(): void {
  effect(() => {
    const { session } = pick.value;
    if (session !== arriving.id || asked.peek() !== undefined) asked.value = session;
  });
  const query = computed(() => {
    const session = asked.value;
    return `${new URLSearchParams({ key: KEY, limit: `${limit.value}`, ...(session !== undefined && { session }) })}`;
  });
  effect(() => {
    const source = new EventSource(`/events?${query.value}`);
    source.onopen = () => (status.value = 'connected');
    source.onerror = () => (status.value = source.readyState === EventSource.CLOSED ? 'wrong key' : 'disconnected');
    source.onmessage = ({ data }) => batch(() => take(JSON.parse(data)));
    return () => source.close();
  });
  setInterval(() => (now.value = Date.now() + skew), TICK_MS);
}
