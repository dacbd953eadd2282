import type { Observer } from 'rxjs';
import type { AgentCommand, AgentEvent, SessionStore } from '../../index.ts';
import type { OpenedJournal } from '../../integration.ts';

export type RunnerCommand =
  Exclude<AgentCommand, { type: 'configure' | 'compact' | 'close' | 'abort' }> | { type: 'abort' };

/** The input of an actor that a command has to start. */
export interface RunnerSession<TContext = unknown> {
  sessionId: string;
  owner?: string | undefined;
  context?: TContext;
}

/** Whatever runs the sessions of chat handlers: actors in this process, or workers elsewhere. */
export interface SessionRunner {
  /** The handlers read, list, rename and delete sessions in it themselves. */
  readonly store: SessionStore;
  /**
   * Starts no work, and the session need not exist. Before it resolves, `observer` has had the run that is under way,
   * from its start. It then gets all later events, whichever actor they come from, and no `result` for a handover.
   * `complete` says that nothing will go on with the run, and `error` that its events are lost.
   */
  watch(sessionId: string, observer: Observer<AgentEvent>): Promise<{ unsubscribe(): void }>;
  /** Whether a process works on the session, or is sure to. Open work without one shows as interrupted. */
  isRunning(sessionId: string): Promise<boolean>;
  /**
   * Gives the commands in order, and those behind an `abort` once the run has ended. Resolves when they have been taken,
   * so that the store shows what they changed. It need not wait for the run that a last `abort` ends. `opened` is
   * what the request has read, which may be out of date.
   */
  send(session: RunnerSession, commands: readonly RunnerCommand[], opened?: OpenedJournal): Promise<void>;
  close?(): Promise<void>;
}
