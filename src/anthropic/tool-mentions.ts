import type {
  BetaRequestToolAdditionBlock,
  BetaRequestToolRemovalBlock,
  BetaToolUnion,
} from '@anthropic-ai/sdk/resources/beta';
import { type Block, isRecord } from '../../machines/messages/messages.ts';

export type ToolChange = BetaRequestToolAdditionBlock | BetaRequestToolRemovalBlock;

/** A tool's name, an MCP toolset's server, or the type of a toolset that has neither. */
export const keyOfTool = (tool: BetaToolUnion): string =>
  'name' in tool ? tool.name : 'mcp_server_name' in tool ? tool.mcp_server_name : tool.type;

/** The entry of `tools` that a change is about. */
export const keyOfChange = ({ tool }: ToolChange): string =>
  tool.type === 'tool_definition' ? keyOfTool(tool.definition) : 'server_name' in tool ? tool.server_name : tool.name;

export const isToolChange = (block: Block): block is ToolChange =>
  (block.type === 'tool_addition' || block.type === 'tool_removal') &&
  isRecord(block.tool) &&
  (block.tool.type !== 'tool_definition' || isRecord(block.tool.definition));

/** The API's own summary lists the changes of the messages that it stands for. */
export const changesIn = (block: Block): ToolChange[] =>
  isToolChange(block)
    ? [block]
    : block.type === 'compaction'
      ? [block.tool_changes ?? []].flat().filter((change) => isRecord(change) && isToolChange(change))
      : [];

/** The tools that a search has loaded, whether the host's or the API's. */
export function referencesIn(block: Block): string[] {
  if (block.type === 'tool_result' && Array.isArray(block.content))
    return block.content.flatMap((inner) => (inner?.type === 'tool_reference' ? inner.tool_name : []));
  return block.type === 'tool_search_tool_result' && block.content?.type === 'tool_search_tool_search_result'
    ? [block.content.tool_references].flat().flatMap((reference) => reference?.tool_name ?? [])
    : [];
}
