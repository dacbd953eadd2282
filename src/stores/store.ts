import type { JournalEntry } from '../../machines/journal/entries.ts';

export const FORMAT_VERSION = 1;

/** One append. It is stored whole or not at all. */
export interface JournalRecord {
  /** Unique to this append, so that a retry after a lost acknowledgement is recognised. */
  id: string;
  entries: JournalEntry[];
}

export interface SessionInfo {
  sessionId: string;
  /** The time of the last append, in milliseconds since the epoch. */
  updatedAt: number;
}

/** Where journals are kept. Any string is a valid session id. */
export interface SessionStore {
  /** The session's records in order, without the first `from`. An unknown session has none. Changes nothing. */
  load(sessionId: string, from?: number): Promise<JournalRecord[]>;
  /**
   * Resolves once `record` is durable as number `position`, counted from 0. If a record with the same id is there
   * already, it does nothing. If the journal's length is otherwise not `position`, it rejects with a
   * `SessionConflictError`.
   */
  append(sessionId: string, position: number, record: JournalRecord): Promise<void>;
  /** All sessions, the most recently changed first. */
  list(): Promise<SessionInfo[]>;
  /** Deleting an unknown session does nothing. */
  delete(sessionId: string): Promise<void>;
}

export class SessionConflictError extends Error {
  override readonly name = 'SessionConflictError';

  constructor(sessionId: string) {
    super(
      `Session ${JSON.stringify(sessionId)} was changed by another actor, or deleted. Start a new actor to go on from what is stored.`,
    );
  }
}
