import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { setImmediate } from 'node:timers/promises';
import { type AnyStateMachine, type InspectionEvent, initialTransition } from 'xstate';
import { priceList } from '../../integration.ts';
import { Feed } from './feed.ts';
import { LiveSessions } from './live/live-sessions.ts';
import { watchAgents } from './live/watch.ts';
import { serve } from './serve.ts';
import { StoredSessions, type StoreReader } from './stored-sessions.ts';
import { Story } from './story/story.ts';

export interface ViewerOptions {
  /** Default: any free one. */
  port?: number | undefined;
  /** Also shows the sessions of this store, and follows those that are running. It is only read. */
  store?: StoreReader | undefined;
  /** The playbook of the store's sessions, to draw it whole. A journal has only the moves that were made. */
  playbook?: { machine: AnyStateMachine } | undefined;
}

export interface Viewer {
  /** For `createActor`. Any number of actors can share it. */
  readonly inspect: (event: InspectionEvent) => void;
  /** The part after the `#` is the key to the conversation. */
  readonly url: string;
  /** Until then, the viewer keeps the process alive. An open page keeps what it shows. */
  close(this: void): Promise<void>;
}

/** Serves a view of running agents and stored sessions on 127.0.0.1. */
export async function startViewer({ port = 0, store, playbook }: ViewerOptions = {}): Promise<Viewer> {
  // Node would take a string for the path of a socket.
  if (!Number.isInteger(port) || port < 0 || port > 65_535) {
    throw new RangeError(`The viewer's port must be a whole number from 0 to 65535, not ${JSON.stringify(port)}.`);
  }
  if (store !== undefined && (typeof store?.load !== 'function' || typeof store.list !== 'function')) {
    throw new TypeError("The viewer's store must be a SessionStore, such as fileStore(folder).");
  }
  const price = priceList();
  const machine = playbook && { root: playbook.machine.root, initial: initialTransition(playbook.machine)[0].value };
  const live = new LiveSessions(price);
  const feed = new Feed(live, store && new StoredSessions(store, () => new Story(price, machine)));
  const key = randomBytes(12).toString('hex');
  const server = createServer(serve(feed, key)).listen(port, '127.0.0.1');
  await once(server, 'listening').catch((cause: Error) => {
    throw new Error(`The viewer cannot use port ${port} (${cause.message}). Choose another, or give none.`, { cause });
  });
  const address = server.address();

  async function close(): Promise<void> {
    feed.end();
    const closed = once(server.close(), 'close');
    await Promise.all([closed, setImmediate().then(() => server.closeAllConnections())]);
  }

  let closing: Promise<void> | undefined;
  return {
    inspect: watchAgents(live, () => !closing),
    url: `http://127.0.0.1:${typeof address === 'object' ? address?.port : port}/#${key}`,
    close: () => (closing ??= close()),
  };
}
