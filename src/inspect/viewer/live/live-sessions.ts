import type { PriceList } from '../../../integration.ts';
import { Story } from '../story/story.ts';
import { LiveSession } from './live-session.ts';

export const MAX_SESSIONS = 200;
const MAX_BYTES = 128 * 2 ** 20;

/** The least wanted go first: those at rest, then those under way, and last those that a page shows. */
function worth({ story, hasActor }: LiveSession): number {
  if (story.sheet.readers.size > 0) return 2;
  return hasActor && ['running', 'waiting'].includes(story.summary.state) ? 1 : 0;
}

/** The sessions of this process that the viewer keeps. One that is dropped returns whole if its actor goes on. */
export class LiveSessions {
  readonly byId: Map<string, LiveSession> = new Map();
  dropped = 0;
  readonly #price: PriceList;
  readonly #gone = new WeakSet<LiveSession>();

  constructor(price: PriceList) {
    this.#price = price;
  }

  /** An actor goes on with the session of one that has ended. Two at once, with one id, are kept apart. */
  open(sessionId: string, parent: string | undefined): { session: LiveSession; isNew: boolean } {
    const known = this.byId.get(sessionId);
    if (known && !known.hasActor) return { session: Object.assign(known, { hasActor: true }), isNew: false };
    let id = sessionId;
    for (let count = 2; this.byId.has(id); count++) id = `${sessionId} (${count})`;
    const session = new LiveSession(new Story(this.#price), id, parent);
    this.keep(session);
    return { session, isNew: true };
  }

  /** Makes it the last to be dropped among its like. */
  keep(session: LiveSession): void {
    if (this.#gone.delete(session)) this.dropped--;
    this.byId.delete(session.id);
    this.byId.set(session.id, session);
    let size = this.byId.values().reduce((sum, { story }) => sum + story.sheet.size, 0);
    const fits = (): boolean => this.byId.size <= MAX_SESSIONS && size <= MAX_BYTES;
    if (fits()) return;
    const others = [...this.byId.values()].filter((other) => other !== session);
    for (const other of others.sort((a, b) => worth(a) - worth(b))) {
      if (fits()) return;
      size -= other.story.sheet.size;
      this.byId.delete(other.id);
      this.#gone.add(other);
      this.dropped++;
    }
  }
}
