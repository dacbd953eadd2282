import type { BetaContentBlockParam, BetaToolResultBlockParam } from '@anthropic-ai/sdk/resources/beta';

type ResultBlock = Extract<BetaToolResultBlockParam['content'], unknown[]>[number];

// These are records so that the compiler reports a type that the SDK gains.
export const MESSAGE_BLOCKS: Record<BetaContentBlockParam['type'], true> = {
  text: true,
  image: true,
  document: true,
  search_result: true,
  thinking: true,
  redacted_thinking: true,
  tool_use: true,
  tool_result: true,
  server_tool_use: true,
  web_search_tool_result: true,
  web_fetch_tool_result: true,
  advisor_tool_result: true,
  code_execution_tool_result: true,
  bash_code_execution_tool_result: true,
  text_editor_code_execution_tool_result: true,
  tool_search_tool_result: true,
  mcp_tool_use: true,
  mcp_tool_result: true,
  container_upload: true,
  compaction: true,
  tool_addition: true,
  tool_removal: true,
  mcp_tool_listing: true,
  fallback: true,
};

export const RESULT_BLOCKS: Record<ResultBlock['type'], true> = {
  text: true,
  image: true,
  document: true,
  search_result: true,
  tool_reference: true,
  browser_state: true,
};
