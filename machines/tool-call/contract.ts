import type { Failure } from '../contract/failure.ts';
import type { Listing, Signal } from '../contract/playbook.ts';
import type { ApprovalAnswer, ApprovalRequest, JournalEntry } from '../journal/entries.ts';
import type { ResultContent, ToolResultBlock, ToolUseBlock } from '../messages/messages.ts';
import type { CancelCause } from '../messages/results.ts';
import type { StoredCall } from '../journal/round.ts';
import type { RunInput } from '../contract/settings.ts';
import type { Spend } from '../messages/usage.ts';

export type Effect = 'read' | 'idempotent' | 'write';

/** What scheduling needs to know about a call. */
export interface Traits extends Listing {
  effect: Effect;
  exclusive: boolean;
  timeoutMs: number;
  /** Who gives the result, if it is not the tool within the turn. */
  answeredBy?: 'host' | 'background' | undefined;
}

export interface CallInput extends RunInput {
  /** The id of this actor within its turn. */
  key: string;
  call: ToolUseBlock;
  /** What an earlier actor recorded about this call. */
  started?: StoredCall['started'];
  asked?: boolean | undefined;
  requested?: boolean | undefined;
  /** For a background call that its turn has handed to the agent: all that is left is to run it. */
  ready?: Pick<CallContext, 'parsed' | 'traits' | 'approval'> | undefined;
}

export interface ValidationInput extends RunInput {
  call: ToolUseBlock;
  input: unknown;
}

export type Validation = { cancelsSiblings: boolean } & (
  | { ok: true; parsed: unknown; traits: Traits }
  | { ok: false; problem: string }
);

/** A call with its validated input, for the policy and for the tool. */
export interface ValidCall extends RunInput {
  call: ToolUseBlock;
  parsed: unknown;
  traits: Traits;
  /** For a host's tool: what the host answered. */
  response?: ApprovalAnswer | undefined;
}

export interface Verdict {
  decision: 'allow' | 'deny' | 'ask';
  message?: string | undefined;
  /** Who is to give the approval, or a host tool's output, if not the person in the conversation. */
  assignee?: string | undefined;
}

export interface AnswerEvent {
  type: 'answer';
  request: ApprovalRequest;
  answer: ApprovalAnswer;
}

export interface CancelEvent {
  type: 'cancel';
  cause: CancelCause;
}

export interface Clearance {
  type: 'cleared';
  /** The result of an equal read from a discarded attempt. */
  reuse?: ResultContent | undefined;
}

/** What the `runTool` actor receives. */
export type RunToolCommand = CancelEvent | AnswerEvent | Clearance;

/** For the playbook: the tool's own value, if it ran to its end without an error. */
export interface Returned {
  output: unknown;
}

/** What the `runTool` actor sends. The last two come from sub-agents. */
export type RunToolEvent =
  | { type: 'tool.finished'; content: ResultContent; isError: boolean; state?: unknown; returned?: Returned }
  | { type: 'tool.updating' }
  | { type: 'tool.progress'; data: unknown }
  | { type: 'tool.spent'; spend: Spend }
  | { type: 'tool.asking'; request: ApprovalRequest };

export type CallEvent = Clearance | CancelEvent | AnswerEvent | RunToolEvent;

export interface Outcome {
  /** Absent when the call is left open for another actor. */
  result?: ToolResultBlock;
  /** The session's state after the tool's updates, if it made any. */
  state?: unknown;
  /** The result only says that the call runs, and this is the call. */
  background?: Omit<CallInput, 'key'>;
  /** The tool ran to a result of its own, on the model's input. */
  genuine?: boolean;
  cancels?: 'siblings' | 'later' | undefined;
  /** The run cannot go on after this round. */
  failure?: Failure;
  signal?: Signal | undefined;
}

/** What a call tells its turn. */
export type CallReport = { key: string } & (
  | { type: 'call.queued'; traits: Traits; needsReply: boolean }
  | { type: 'call.entry'; entry: JournalEntry | undefined; signal?: Signal | undefined }
  | { type: 'call.asking'; request: ApprovalRequest }
  | { type: 'call.progress'; toolUseId: string; data: unknown }
  | { type: 'call.settled'; outcome: Outcome }
);

export interface CallContext extends CallInput {
  parsed: unknown;
  traits: Traits;
  cancelsSiblings: boolean;
  reuse: Clearance['reuse'];
  verdict: Verdict | undefined;
  approval: { input?: unknown } | undefined;
  response: ApprovalAnswer | undefined;
  cause: CancelCause | undefined;
  outcome: Outcome;
}
