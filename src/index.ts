export type { AbortReason, AgentCommand, PromptContent, TurnSettings } from '../machines/contract/commands.ts';
export type {
  AgentEvent,
  AgentParentEvent,
  ApprovalRequestEvent,
  AssistantEvent,
  CacheLossCause,
  CompactionEvent,
  PlaybookMoveEvent,
  ResultEvent,
  ResultReason,
  ToolRequestEvent,
  UserEvent,
  WaitCause,
} from '../machines/contract/events.ts';
export type { Plan as TurnPlan } from '../machines/agent/contract.ts';
export type { Phase } from '../machines/contract/phase.ts';
export type { Failure, FailureKind } from '../machines/contract/failure.ts';
export type { ApprovalRequest, Delivery, JournalEntry, QueuedPrompt } from '../machines/journal/entries.ts';
export type { Block, Message } from '../machines/messages/messages.ts';
export type { Tokens, Usage } from '../machines/messages/usage.ts';
export type { Effect } from '../machines/tool-call/contract.ts';
export type { ModelEvent, ModelRequest } from '../machines/turn/contract.ts';
export type { Client } from './anthropic/client.ts';
export { createClient } from './anthropic/create-client.ts';
export type { ModelSpec, RequestParams } from './anthropic/models.ts';
export type { Price, Prices } from './anthropic/prices.ts';
export type { CompactionOptions, HistoryStep, StepInfo } from './history/options.ts';
export { type Agent, type AgentActor, type AgentInput, type AgentSnapshot, createAgent } from './agent/create-agent.ts';
export type { Effects } from './agent/effects.ts';
export type { LiveBlock, LiveTool } from './view/live-block.ts';
export { observe } from './agent/observe.ts';
export type { AgentOptions, AnswerInfo, Retry, SessionFacts, TurnInfo } from './agent/options.ts';
export type { PlaybookState } from '../machines/contract/playbook.ts';
export type { PlaybookMeta } from './playbook/meta.ts';
export { definePlaybook, type Playbook } from './playbook/playbook.ts';
export type { PlaybookEvent, PlaybookOptions, PlaybookTypes, ToolName } from './playbook/types.ts';
export { type QueryOptions, query } from './query/query.ts';
export {
  canContinue,
  getMessages,
  getPendingApprovals,
  getPendingRequests,
  getPhase,
  getPlaybookState,
  getQueue,
  getSessionId,
  getState,
  getUsage,
} from './agent/readers.ts';
export { type AgentToolOptions, agentTool } from './sub-agents/agent-tool.ts';
export {
  emptyView,
  reduceView,
  type ToolStatus,
  type View,
  type ViewMessage,
  type ViewTool,
  viewOf,
} from './view/view.ts';
export { type ForkOptions, forkSession } from './stores/fork.ts';
export { type ListOptions, listSessions, type SessionPage } from './stores/list-sessions.ts';
export { loadSession, type StoredSession, type TranscriptItem } from './stores/load-session.ts';
export { memoryStore } from './stores/memory-store.ts';
export type { PageOptions } from './stores/pages.ts';
export { renameSession } from './stores/rename.ts';
export {
  type JournalRecord,
  SessionConflictError,
  type SessionInfo,
  type SessionStore,
  type SessionSummary,
  UnknownSessionError,
} from './stores/store.ts';
export { ConfigurationError } from './tools/configuration-error.ts';
export { defineTool, getToolContext, type InferSchema, type ToolOptions } from './tools/define-tool.ts';
export type { Hook, HostLogic } from './tools/hook.ts';
export type { AfterToolUse, CanUseTool, Decision, ToolCallInfo, ToolOutcome } from './tools/policy.ts';
export type { AnyTool, Tool, ToolContext } from './tools/tool.ts';
