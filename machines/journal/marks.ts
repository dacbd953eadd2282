import type { AgentEvent } from '../contract/events.ts';
import type { Failure } from '../contract/failure.ts';

type Without<TField extends string, TType, TEvent = AgentEvent> = TEvent extends { type: TType }
  ? Omit<TEvent, TField>
  : never;

/** What happened, where no other entry says it. */
export type Happening =
  | { type: 'request'; model: string; purpose?: 'summary' | 'probe'; streamed?: false }
  /** With neither `stopReason` nor `error`, it was aborted. `partial` is the text of a block that never closed. */
  | { type: 'response'; ttftMs?: number; stopReason?: string; error?: Failure; partial?: string }
  | { type: 'tool_start' | 'tool_end'; toolUseId: string }
  /** A block that was announced and then tombstoned, and so is in no other entry. */
  | { type: 'retracted'; uuid: string; block: string; text: string; toolUseId?: string; name?: string }
  /** Its error is that of the response before it. */
  | Without<'runId' | 'error', 'retry' | 'fallback'>
  | Without<'runId', 'capacity_wait' | 'cache_lost' | 'compaction' | 'repair'>;

/** For a reader who wants to know why a run went as it did. No agent reads it back. `at` is in milliseconds since the epoch. */
export type Mark = Happening & { at: number };
