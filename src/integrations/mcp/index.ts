export type { McpClient } from './listing.ts';
export { type McpToolsOptions, mcpTools, type SkippedTool } from './tools.ts';
