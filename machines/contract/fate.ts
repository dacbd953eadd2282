import type { ResultReason } from './result-reason.ts';

/** What the agent says has become of a prompt or of a `follow`, to those who listen for its uuid. */
export type Fate =
  /** That run's events answer it. */
  | { type: 'taken'; runId: string }
  | { type: 'withdrawn' }
  /** The run ahead of it was cancelled or has failed, so it will not run unless the host goes on. */
  | { type: 'held'; behind: ResultReason }
  /** The session has seen the prompt's id, and ignores the prompt. */
  | { type: 'repeated' }
  /** It shares the fate of that prompt, which has yet to run. */
  | { type: 'joined'; uuid: string }
  /** There is nothing to run: the work ended earlier, like this. */
  | { type: 'over'; reason: ResultReason; text: string; output?: unknown };

/** Asks for the fate of the prompt with this `id` or, without one, for the active or next run. Goes on with unfinished work. */
export interface FollowCommand {
  type: 'follow';
  uuid: string;
  id?: string | undefined;
}
