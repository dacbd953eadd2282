export type { AgentMessage, MessageMetadata } from './messages.ts';
export type { ServerOptions } from './server.ts';
export { type AgentChatHelpers, type AgentChatOptions, useAgentChat } from './use-agent-chat.ts';
export { type ChatListHelpers, useChatList } from './use-chat-list.ts';
