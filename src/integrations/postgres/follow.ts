import type { Observable, Observer } from 'rxjs';
import { type AgentEvent, loadSession, type SessionStore, type TranscriptItem } from '../../index.ts';
import { Guarded } from '../../integration.ts';
import { Bell } from './bell.ts';
import { keyOf } from './database.ts';
import type { FeedPage, Feeds } from './feeds.ts';
import type { Listener } from './listener.ts';
import { OpenRun } from './open-run.ts';

export interface FollowOptions {
  /** About how many of the transcript's last items to read. Default: all. */
  limit?: number | undefined;
}

export interface Following {
  /** What was said before the run that is under way. `viewOf` turns it into the view to fold `events` into. */
  transcript: TranscriptItem[];
  /** With `limit`: gives `loadSession` the page before `transcript`, if there is one. */
  cursor: string | undefined;
  /** That run from its start, and all later ones. It holds nothing until it is subscribed to, and never completes. */
  events: Observable<AgentEvent>;
}

export interface Sources {
  store: SessionStore;
  feeds: Feeds;
  listener: Listener;
}

export interface Watch {
  unsubscribe(): void;
  /** Resolves once the observer has had all that was written before the call, or will get no more. */
  catchUp(): Promise<void>;
}

/** Passes on the events of `start` before it returns, and then all later ones. */
function relay(
  start: FeedPage,
  sessionId: string,
  { feeds, listener }: Sources,
  observer: Omit<Observer<AgentEvent>, 'complete'>,
): Watch {
  const key = keyOf(sessionId);
  const bell = new Bell();
  const stopListening = listener.watch(`events ${key}`, bell.ring);
  let isOpen = true;
  let nextRound = Promise.withResolvers<void>();
  let round = Promise.withResolvers<void>();
  function unsubscribe(): void {
    if (isOpen) stopListening();
    isOpen = false;
    for (const { resolve } of [round, nextRound]) resolve();
    bell.ring();
  }
  async function pass(): Promise<void> {
    for (let page = start; !page.hasGap; page = await feeds.read(key, page.next)) {
      for (const event of page.events) if (isOpen) observer.next(event);
      if (page.next >= page.length) {
        round.resolve();
        await bell.wait();
        if (isOpen) [round, nextRound] = [nextRound, Promise.withResolvers()];
      }
      if (!isOpen) return;
    }
    throw new Error(
      `Session ${JSON.stringify(sessionId)} was deleted, or its events were cleaned up before they were read. Follow it again.`,
    );
  }
  bell.ring();
  pass().catch((error: unknown) => {
    const wasOpen = isOpen;
    unsubscribe();
    if (wasOpen) observer.error(error);
  });
  return { unsubscribe, catchUp: () => (bell.ring(), nextRound.promise) };
}

export const watch = async (sessionId: string, observer: Observer<AgentEvent>, sources: Sources): Promise<Watch> =>
  relay(await sources.feeds.read(keyOf(sessionId)), sessionId, sources, observer);

export async function follow(sessionId: string, { limit }: FollowOptions, sources: Sources): Promise<Following> {
  if (limit !== undefined && !(Number.isInteger(limit) && limit >= 0))
    throw new TypeError('limit must be a whole number of 0 or more.');
  // In this order, the journal is sure to hold all that came before the run.
  const start = await sources.feeds.read(keyOf(sessionId));
  const { messages, outcomes } = new OpenRun(start.events);
  const page = limit === undefined ? {} : { limit: limit + messages.size + outcomes.size };
  const { transcript: stored = [], cursor } = (await loadSession(sources.store, sessionId, page)) ?? {};
  const runAt = stored.findIndex(({ uuid }) => messages.has(uuid) || outcomes.has(uuid));
  const transcript = runAt < 0 ? stored : stored.slice(0, runAt);
  // The journal may be ahead of the feed.
  const known = new Set(transcript.map(({ uuid }) => uuid));
  const events = new Guarded<AgentEvent>((subscriber) =>
    relay(start, sessionId, sources, {
      next(event) {
        if (!('uuid' in event && known.has(event.uuid))) subscriber.next(event);
      },
      error: (error) => subscriber.error(error),
    }),
  );
  return { transcript, cursor, events };
}
