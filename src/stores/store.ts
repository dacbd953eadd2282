import type { JournalEntry } from '../../machines/journal/entries.ts';
import { isRecord } from '../../machines/messages/messages.ts';

export const FORMAT_VERSION = 2;

/** One append. It is stored whole or not at all. */
export interface JournalRecord {
  /** Unique to this append, so that a retry after a lost acknowledgement is recognised. */
  id: string;
  /** When it was made, in milliseconds since the epoch. Records of format 1 have none. */
  time?: number;
  entries: JournalEntry[];
}

export const newRecord = (entries: JournalEntry[]): JournalRecord => ({
  id: crypto.randomUUID(),
  time: Date.now(),
  entries,
});

export interface SessionInfo {
  sessionId: string;
  /** The time of the last append, in milliseconds since the epoch. */
  updatedAt: number;
}

export interface SessionSummary extends SessionInfo {
  /** From `renameSession`, or else the start of the first prompt. Empty if there is neither. */
  title: string;
  /** A call waits for `approve`, `deny` or `respond`. */
  waiting: boolean;
}

/** Where a session stands in a list. Lists fall by `time`, and then by `key`. */
export interface Place {
  /** A safe integer that rises with each change, in any unit. */
  time: number;
  /** Up to 64 lower-case hex digits, which tell apart sessions of one time. */
  key: string;
}

export interface PlacedSession extends SessionSummary {
  place: Place;
}

export interface PageQuery {
  /** `undefined` asks for everyone's sessions. */
  owner: string | undefined;
  limit: number;
  /** The page begins after this place, which may be no session's by now. */
  after: Place | undefined;
}

/** Where journals are kept. Any string is a valid session id. */
export interface SessionStore {
  /**
   * The session's records in order, without the first `from`. Those from the position `to` on are not needed, and may be
   * left out. An unknown session has none. Changes nothing.
   */
  load(sessionId: string, from?: number, to?: number): Promise<JournalRecord[]>;
  /**
   * Resolves once `record` is durable as number `position`, counted from 0. If a record with the same id is there
   * already, it does nothing. If the journal's length is otherwise not `position`, it rejects with a
   * `SessionConflictError`, as it does if `generation` is given and is no longer the id's.
   */
  append(sessionId: string, position: number, record: JournalRecord, generation?: number): Promise<void>;
  /** All sessions, the most recently changed first. */
  list(): Promise<SessionInfo[]>;
  /** Removes the session, if there is one, and its sub-agents, and raises the generation of each. */
  delete(sessionId: string): Promise<void>;
  /**
   * A number that rises when the id is deleted, and at no other time. An actor reads it before the journal and gives it
   * with each append. Without it, an actor that had stored nothing when its session was deleted can still create it.
   */
  generation?(sessionId: string): Promise<number>;
  /**
   * The position of the last record that is a checkpoint, or 0. With it, actors store checkpoints and read from the last.
   * Without it, they read the whole journal.
   */
  lastCheckpoint?(sessionId: string): Promise<number>;
  /** The index behind `listSessions`, which otherwise reads journals until its page is full. It leaves out sub-agents. */
  page?(query: PageQuery): Promise<PlacedSession[]>;
}

export class SessionConflictError extends Error {
  override readonly name = 'SessionConflictError';

  constructor(sessionId: string) {
    super(
      `Session ${JSON.stringify(sessionId)} was changed by another actor, or deleted. Start a new actor to go on from what is stored.`,
    );
  }
}

/** By name, since a store may have been built on another copy of the package. */
export const isConflict = (error: unknown): boolean => isRecord(error) && error.name === 'SessionConflictError';

export class UnknownSessionError extends Error {
  override readonly name = 'UnknownSessionError';

  constructor(sessionId: string, purpose: string) {
    super(`There is no session ${JSON.stringify(sessionId)} to ${purpose}.`);
  }
}
