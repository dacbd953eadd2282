export type { AbortReason, AgentCommand, PromptContent } from '../machines/protocol/commands.ts';
export type {
  AgentEvent,
  AgentParentEvent,
  ApprovalRequestEvent,
  AssistantEvent,
  CompactionEvent,
  ResultEvent,
  ResultReason,
  UserEvent,
} from '../machines/protocol/events.ts';
export type { Failure, FailureKind } from '../machines/protocol/failure.ts';
export type { ApprovalRequest, Delivery, JournalEntry, QueuedPrompt } from '../machines/protocol/journal.ts';
export type { Block, Message } from '../machines/protocol/messages.ts';
export type { Tokens, Usage } from '../machines/protocol/usage.ts';
export type { Effect } from '../machines/tool-call/contract.ts';
export type { ModelEvent, ModelRequest } from '../machines/turn/contract.ts';
export type { Client } from './anthropic/client.ts';
export { createClient } from './anthropic/create-client.ts';
export type { ModelSpec, RequestParams } from './anthropic/models.ts';
export type { Price, Prices } from './anthropic/prices.ts';
export type { CompactionOptions, HistoryStep, StepInfo } from './context/options.ts';
export { type Agent, type AgentActor, type AgentInput, type AgentSnapshot, createAgent } from './host/create-agent.ts';
export type { Effects } from './host/effects.ts';
export type { LiveBlock, LiveTool } from './host/live-block.ts';
export { observe } from './host/observe.ts';
export type { AgentOptions, SessionFacts } from './host/options.ts';
export { type QueryOptions, query } from './host/query.ts';
export {
  canContinue,
  getMessages,
  getPendingApprovals,
  getPhase,
  getQueue,
  getSessionId,
  getUsage,
  type Phase,
} from './host/readers.ts';
export { type AgentToolOptions, agentTool } from './host/sub-agent.ts';
export {
  emptyView,
  reduceView,
  type ToolStatus,
  type View,
  type ViewMessage,
  type ViewTool,
  viewOf,
} from './host/view.ts';
export { type ForkOptions, forkSession } from './session/fork.ts';
export { loadSession, type StoredSession, type TranscriptItem } from './session/load-session.ts';
export { memoryStore } from './session/memory-store.ts';
export { type JournalRecord, SessionConflictError, type SessionInfo, type SessionStore } from './session/store.ts';
export { ConfigurationError } from './tools/configuration-error.ts';
export { defineTool, type InferSchema, type ToolOptions } from './tools/define-tool.ts';
export type { AfterToolUse, CanUseTool, Decision, ToolCallInfo, ToolOutcome } from './tools/policy.ts';
export type { AnyTool, Tool, ToolContext } from './tools/tool.ts';
