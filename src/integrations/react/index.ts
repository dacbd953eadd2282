export { type AgentView, useAgentView } from './use-agent-view.ts';
