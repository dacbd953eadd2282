import { type PageOptions, readPage } from './pages.ts';
import { type Journal, journalOf } from './read-journal.ts';
import type { SessionStore } from './store.ts';
import { latestStretch, type Stretch } from './stretches.ts';

export interface JournalOptions extends PageOptions {
  /** What `openJournal` read, so that it is not read again. */
  opened?: Stretch | undefined;
}

export interface JournalPage extends Journal {
  /** Gives the runs before these. */
  cursor: string | undefined;
}

const promptsOf = ({ runs }: Journal): string[] => runs.flatMap(({ prompt }) => prompt?.uuid ?? []);

/**
 * Reads a session, without claiming it, as the events that its actors announced. An unknown session is empty. `limit`
 * counts prompts, each with all runs up to the next. On every page, `session` and the requests are those of now.
 */
export async function loadJournal(
  store: SessionStore,
  sessionId: string,
  options: JournalOptions = {},
): Promise<JournalPage> {
  const latest = await readFor(store, sessionId, options);
  const { journal, start, end, cursor } = await readPage({ store, sessionId, latest }, options, promptsOf);
  const begins = journal.runs.flatMap(({ prompt }, at) => (prompt ? at : []));
  const placeOf = (prompt: number): number => begins[prompt] ?? journal.runs.length;
  return {
    ...(options.cursor === undefined ? journal : journalOf(latest.records)),
    seed: cursor === undefined ? journal.seed : [],
    runs: journal.runs.slice(cursor === undefined ? 0 : placeOf(start), placeOf(end)),
    withdrawn: journal.withdrawn,
    rewound: journal.rewound,
    cursor,
  };
}

/** The end of a journal for a page, and all of it in one reading otherwise. */
export async function readFor(
  store: SessionStore,
  sessionId: string,
  { limit, cursor, opened }: JournalOptions,
): Promise<Stretch> {
  return opened ?? latestStretch(store, sessionId, limit === undefined && cursor === undefined ? 0 : undefined);
}
