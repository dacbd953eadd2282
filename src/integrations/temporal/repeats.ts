import { isDeepStrictEqual } from 'node:util';
import type { JournalEntry, SessionStore } from '../../index.ts';
import type { Session } from '../../integration.ts';
import type { Letter } from '../postgres/inbox.ts';

/** Tells the letters that have had their effect, of those that an actor would carry out a second time. */
export class Repeats {
  readonly #entriesFrom: (position: number) => Promise<JournalEntry[]>;
  /** The uuids of the session's notes, read when the first one comes. */
  #notes: Set<string | undefined> | undefined;

  constructor(store: SessionStore, sessionId: string) {
    this.#entriesFrom = async (position) => (await store.load(sessionId, position)).flatMap(({ entries }) => entries);
  }

  /** The caller must deliver what it gets. */
  async without(group: readonly Letter[], session: Session): Promise<Letter[]> {
    const fresh: Letter[] = [];
    for (const letter of group) if (!(await this.#isRepeat(letter, session))) fresh.push(letter);
    return fresh;
  }

  async #isRepeat({ command, takenAt }: Letter, { config }: Session): Promise<boolean> {
    if (command.type === 'configure') {
      const { type: _type, ...settings } = command;
      return isDeepStrictEqual({ ...config, ...settings }, config);
    }
    if (command.type === 'compact' && takenAt !== null) {
      const entries = await this.#entriesFrom(takenAt);
      return entries.some((entry) => entry.type === 'edited' && entry.edit.tokens !== undefined);
    }
    if (command.type !== 'note') return false;
    this.#notes ??= new Set(
      (await this.#entriesFrom(0)).flatMap((entry) => (entry.type === 'posted' ? entry.mail.uuid : [])),
    );
    const isKnown = this.#notes.has(command.uuid);
    this.#notes.add(command.uuid);
    return isKnown;
  }
}
