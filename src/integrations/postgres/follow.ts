import type { Observable } from 'rxjs';
import { type AgentEvent, loadSession, type SessionStore, type TranscriptItem } from '../../index.ts';
import { Guarded } from '../../integration.ts';
import { Bell } from './bell.ts';
import { keyOf } from './database.ts';
import type { Feeds } from './feeds.ts';
import type { Listener } from './listener.ts';
import { OpenRun } from './open-run.ts';

export interface Following {
  /** What was said before the run that is under way. `viewOf` turns it into the view to fold `events` into. */
  transcript: TranscriptItem[];
  /** That run from its start, and all later ones. It holds nothing until it is subscribed to, and never completes. */
  events: Observable<AgentEvent>;
}

export async function follow(
  sessionId: string,
  { store, feeds, listener }: { store: SessionStore; feeds: Feeds; listener: Listener },
): Promise<Following> {
  const key = keyOf(sessionId);
  // In this order, the journal is sure to hold all that came before the run.
  const start = await feeds.read(key);
  const stored = (await loadSession(store, sessionId))?.transcript ?? [];
  const { messages, outcomes } = new OpenRun(start.events);
  const runAt = stored.findIndex(({ uuid }) => messages.has(uuid) || outcomes.has(uuid));
  const transcript = runAt < 0 ? stored : stored.slice(0, runAt);
  // The journal may be ahead of the feed.
  const known = new Set(transcript.map(({ uuid }) => uuid));

  const events = new Guarded<AgentEvent>((subscriber) => {
    const bell = new Bell();
    subscriber.add(listener.watch(`events ${key}`, bell.ring));
    subscriber.add(bell.ring);
    bell.ring();
    const relay = async (): Promise<void> => {
      for (let page = start; !page.hasGap; page = await feeds.read(key, page.next)) {
        for (const event of page.events) if (!('uuid' in event && known.has(event.uuid))) subscriber.next(event);
        if (page.next >= page.length) await bell.wait();
        if (subscriber.closed) return;
      }
      throw new Error(
        `Session ${JSON.stringify(sessionId)} was deleted, or its events were cleaned up before they were read. Follow it again.`,
      );
    };
    relay().catch((error: unknown) => subscriber.error(error));
  });
  return { transcript, events };
}
