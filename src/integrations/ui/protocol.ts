// The part of the AI SDK's UI protocol (version 7) that is used here, written out so that nothing depends on `ai`.
import type { AgentEvent } from '../../index.ts';

export type PromptPart =
  { type: 'text'; text: string } | { type: 'file'; mediaType: string; url: string; filename?: string };

/** The machine's context is left out, since it can hold what the visitor may not see. */
export type PlaybookMove = Pick<AgentEvent & { type: 'playbook_move' }, 'from' | 'to' | 'cause' | 'event'>;

/** These are the same as a chunk and as a part. */
export type WholePart =
  | { type: 'source-url'; sourceId: string; url: string; title?: string }
  | { type: 'source-document'; sourceId: string; mediaType: string; title: string }
  | { type: 'steering-message'; id: string; parts: PromptPart[] }
  | { type: 'data-output'; id: string; data: unknown }
  | { type: 'data-playbook'; id: string; data: PlaybookMove };

export interface CallFields {
  toolCallId: string;
  providerExecuted?: true;
  toolMetadata?: { parentToolUseId: string };
}

export interface Approval {
  id: string;
  requestReason?: string;
}

export type Outcome = { output: unknown; preliminary?: true } | { errorText: string };

export type ToolState =
  | { state: 'input-streaming' | 'input-available' }
  | { state: 'approval-requested'; approval: Approval }
  | { state: 'approval-responded'; approval: Approval & { approved: true } }
  | { state: 'output-denied'; approval: Approval & { approved: false } }
  | { state: 'output-available'; output: unknown; preliminary?: true; approval?: Approval & { approved: true } }
  | { state: 'output-error'; errorText: string; approval?: Approval & { approved: true } };

export type ChatPart =
  | PromptPart
  | WholePart
  | { type: 'step-start' }
  | { type: 'text' | 'reasoning'; text: string; state: 'streaming' | 'done' }
  | ({ type: `tool-${string}`; input: unknown } & CallFields & ToolState);

/** A call that waits for the visitor's approval, for the visitor's output, or for someone else's answer. */
export interface Wait {
  toolCallId: string;
  for: 'approval' | 'output' | 'assignee';
}

/** How a reply stands. */
export interface ChatMetadata {
  /** `interrupted` means that its server went away, and that nothing goes on with it until it is retried. */
  status: 'queued' | 'running' | 'waiting' | 'done' | 'stopped' | 'failed' | 'interrupted';
  waiting: Wait[];
  errorText?: string;
  /** The name of the playbook's state, once it has moved. The last reply that has one has the present state. */
  playbook?: string;
}

/** Assignable to the AI SDK's `UIMessage`. */
export interface ChatMessage {
  id: string;
  role: 'user' | 'assistant';
  metadata?: ChatMetadata;
  parts: ChatPart[];
}

export type LastChunk =
  | { type: 'finish'; finishReason: 'stop' | 'length' | 'tool-calls' | 'other' }
  | { type: 'abort' }
  | { type: 'error'; errorText: string };

export type Chunk =
  | WholePart
  | LastChunk
  | { type: 'start'; messageId: string; messageMetadata: ChatMetadata }
  | { type: 'message-metadata'; messageMetadata: ChatMetadata }
  | { type: 'start-step' | 'finish-step' | 'reset-step' }
  | { type: `${'text' | 'reasoning'}-${'start' | 'end'}`; id: string }
  | { type: `${'text' | 'reasoning'}-delta`; id: string; delta: string }
  | ({ type: 'tool-input-start'; toolName: string } & CallFields)
  | { type: 'tool-input-delta'; toolCallId: string; inputTextDelta: string }
  | ({ type: 'tool-input-available'; toolName: string; input: unknown } & CallFields)
  | { type: 'tool-approval-request'; approvalId: string; toolCallId: string; reason?: string | undefined }
  | { type: 'tool-approval-response'; approvalId: string; approved: boolean }
  | { type: 'tool-output-available'; toolCallId: string; output: unknown; preliminary?: true }
  | { type: 'tool-output-error'; toolCallId: string; errorText: string }
  | { type: 'tool-output-denied'; toolCallId: string };
