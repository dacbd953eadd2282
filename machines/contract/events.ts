import type { BetaUsage } from '@anthropic-ai/sdk/resources/beta';
import type { Failure } from './failure.ts';
import type { ApprovalRequest } from '../journal/entries.ts';
import type { Block, StreamEvent } from '../messages/messages.ts';
import type { LateOutcome } from '../journal/mail.ts';
import type { Phase } from './phase.ts';
import type { Move, PlaybookState } from './playbook.ts';
import type { ResultReason } from './result-reason.ts';
import type { Usage } from '../messages/usage.ts';

/** A reply's usage as the API reported it. */
export type ApiUsage = Partial<BetaUsage>;

export type { ResultReason };

export type CompactionStepName = 'budget' | 'snip' | 'microcompact' | 'collapse' | 'autocompact' | 'truncate';
export type CompactionTrigger = 'threshold' | 'overflow' | 'manual';

/** A rate limit is near or reached, or another request is writing the same prefix to the cache. */
export type WaitCause = 'rate_limit' | 'cache_write';

/** What differs from the session's last request, so that the cache cannot serve all of that again. */
export type CacheLossCause = 'model' | 'tools' | 'system' | 'params' | 'compaction' | 'repair';

export interface OfRun {
  /** Empty for what happens between runs: a rewind, or a host's move of the playbook. */
  runId: string;
}

export interface AssistantEvent extends OfRun {
  type: 'assistant';
  uuid: string;
  message: { id: string; model: string; role: 'assistant'; content: [Block] };
}

export interface UserEvent extends OfRun {
  type: 'user';
  uuid: string;
  message: { role: 'user'; content: Block[] };
  /** Marks a note that the loop wrote to the model. A chat need not show it. */
  synthetic?: true;
}

export interface ApprovalRequestEvent extends OfRun, Omit<ApprovalRequest, 'kind'> {
  type: 'approval_request';
}

export interface ToolRequestEvent extends OfRun, Omit<ApprovalRequest, 'kind' | 'message'> {
  type: 'tool_request';
}

export interface CompactionEvent extends OfRun {
  type: 'compaction';
  step: CompactionStepName;
  trigger: CompactionTrigger;
  tokensBefore: number;
  tokensAfter: number;
  /** Why the step left the history alone. */
  error?: string;
}

export interface PlaybookMoveEvent extends OfRun, Omit<Move, 'state'> {
  type: 'playbook_move';
  from: PlaybookState['value'];
  to: PlaybookState['value'];
  context: unknown;
}

export interface ResultEvent<TOutput = unknown> extends OfRun {
  type: 'result';
  reason: ResultReason;
  /** The text of the last reply, with the parts that it continues. */
  text: string;
  usage: Usage;
  turnCount: number;
  /** With the `output` option, the validated final answer of a completed run. */
  output?: TOutput;
  error?: Failure;
  /** For the reason `stopped`: what `beforeTurn` gave as its `stop`. */
  stop?: string;
}

export type AgentEvent<TOutput = unknown> =
  | AssistantEvent
  | UserEvent
  | ApprovalRequestEvent
  | ToolRequestEvent
  | CompactionEvent
  | PlaybookMoveEvent
  | ResultEvent<TOutput>
  | (OfRun & { type: 'stream_request_start'; model: string; streamed: boolean })
  | (OfRun & { type: 'stream_event'; event: StreamEvent; ttftMs?: number })
  | (OfRun & { type: 'reply'; model: string; stopReason: string; usage: ApiUsage })
  | (OfRun & { type: 'progress'; toolUseId: string; data: unknown })
  | (OfRun & { type: 'tombstone'; message: AssistantEvent | UserEvent })
  | (OfRun & {
      type: 'approval_resolved';
      toolUseId: string;
      outcome: 'approved' | 'denied' | 'withdrawn' /** The edit that it was approved with. */;
      input?: unknown;
    })
  | (OfRun & { type: 'tool_request_resolved'; toolUseId: string; outcome: 'answered' | 'withdrawn' })
  | (OfRun & { type: 'late_outcome'; uuid: string } & LateOutcome)
  | (OfRun & { type: 'capacity_wait'; model: string; cause: WaitCause })
  | (OfRun & { type: 'cache_lost'; model: string; cause: CacheLossCause })
  | (OfRun & { type: 'retry'; attempt: number; delayMs: number; error: Failure })
  | (OfRun & { type: 'fallback'; kind: 'streaming' | 'model'; from: string; to: string; error: Failure })
  | (OfRun & { type: 'rewound'; before: string })
  | (OfRun & { type: 'repair'; changes: string[] });

/** What an invoked agent sends to its parent, since emitted events do not bubble. */
export type AgentParentEvent<TOutput = unknown> = { sessionId: string } & (
  | (Omit<ResultEvent<TOutput>, 'type'> & { type: 'agent.result' })
  | (Omit<ApprovalRequestEvent, 'type'> & { type: 'agent.approval_request' })
  | (Omit<ToolRequestEvent, 'type'> & { type: 'agent.tool_request' })
  | { type: 'agent.invalid_answer'; error: Failure }
  | { type: 'agent.phase'; phase: Phase }
);
