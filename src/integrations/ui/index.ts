export { approvalsAnswered } from './approvals-answered.ts';
export type { ErrorTextOptions } from './error-text.ts';
export { type ChatAccess, type ChatHandlers, type ChatOptions, chatSessionId, createChatHandlers } from './handlers.ts';
export type { ChatMessage, ChatPart } from './protocol.ts';
export { type AgentEventSource, toUIResponse, type UIResponseOptions } from './to-response.ts';
export { loadChatMessages } from './transcript.ts';
