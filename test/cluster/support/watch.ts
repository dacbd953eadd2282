import { type AgentEvent, loadSession, type ResultEvent, reduceView, type View, viewOf } from '../../../src/index.ts';
import type { PostgresStore } from '../../../src/integrations/postgres/index.ts';

export type Watcher = Awaited<ReturnType<typeof watch>>;

/** Follows a session as a chat would. */
export async function watch(store: PostgresStore, sessionId: string) {
  const { transcript, events } = await store.follow(sessionId);
  const seen = {
    sessionId,
    view: viewOf(transcript),
    events: [] as AgentEvent[],
    results: [] as ResultEvent[],
    error: undefined as unknown,
    stop: () => subscription.unsubscribe(),
  };
  const subscription = events.subscribe({
    next(event) {
      seen.view = reduceView(seen.view, event);
      seen.events.push(event);
      if (event.type === 'result') seen.results.push(event);
    },
    error: (error) => (seen.error = error),
  });
  return seen;
}

export const storedView = async (store: PostgresStore, sessionId: string) =>
  viewOf((await loadSession(store, sessionId))?.transcript ?? []);

export const lines = ({ messages }: View) =>
  messages.map((item) => {
    if (item.kind === 'prompt') return `> ${item.content.map((block) => ('text' in block ? block.text : '')).join('')}`;
    return item.kind === 'tool' ? `${item.name}: ${item.status}` : 'text' in item ? item.text : item.kind;
  });

/** A point at which a script or a tool waits until the test opens it. */
export function gate() {
  let open = () => {};
  const opened = new Promise<void>((resolve) => (open = resolve));
  const state = {
    arrivals: 0,
    open,
    pass: () => {
      state.arrivals++;
      return opened;
    },
  };
  return state;
}

export const never = () => new Promise<void>(() => {});
