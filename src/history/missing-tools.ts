import type { BetaToolUnion } from '@anthropic-ai/sdk/resources/beta';
import { isPrompt, type Session } from '../../machines/journal/session.ts';
import { type Block, blocksOf, type Message, openServerCalls } from '../../machines/messages/messages.ts';
import { runsCode } from '../anthropic/container.ts';
import { indexOf } from '../anthropic/history-index.ts';
import {
  changesIn,
  isToolChange,
  keyOfChange,
  keyOfTool,
  referencesIn,
  type ToolChange,
} from '../anthropic/tool-mentions.ts';
import { mapBlocks } from './rounds.ts';

const NONE_LEFT = '[The tools that this search found are no longer available.]';

/** Newer web tools filter their results with code of their own. */
const mayRunCode = (tool: BetaToolUnion): boolean => runsCode(tool) || tool.type?.startsWith('web_') === true;

/** A toolset's members are not listed, so a search may have found any name among them. */
const hidesNames = (tool: BetaToolUnion): boolean =>
  !('name' in tool) && JSON.stringify(tool).includes('"defer_loading":true');

/** The tools of the next request. */
export interface Offer {
  tools: readonly BetaToolUnion[];
  /** `configure` has chosen them since the last request. */
  isNew: boolean;
}

export const offerTo = ({ staleThinking, config }: Session, tools: Offer['tools']): Offer => ({
  tools,
  isNew: staleThinking && config.tools !== undefined,
});

/** The tools that the history refers to, and that neither `tools` nor the history defines. */
export function missingTools(messages: readonly Message[], tools: Offer['tools']): string[] {
  const { neededTools, definedTools } = indexOf(messages);
  if (neededTools.size === 0 || tools.some(hidesNames)) return [];
  return [...neededTools.difference(definedTools).difference(new Set(tools.map(keyOfTool)))];
}

/** The server calls that wait to go on, and have just lost their tool. A gateway may run tools that no request names. */
export function strandedCalls(messages: readonly Message[], { tools, isNew }: Offer): string[] {
  if (!isNew) return [];
  const blocks = blocksOf(messages.slice(messages.findLastIndex(isPrompt) + 1));
  const open = openServerCalls(blocks);
  const canRun = (name: string): boolean =>
    tools.some((tool) => keyOfTool(tool) === name || (name.endsWith('code_execution') && mayRunCode(tool))) ||
    indexOf(messages).definedTools.has(name);
  return blocks.flatMap((block) =>
    block.type === 'server_tool_use' && open.has(block.id) && !canRun(block.name) ? block.id : [],
  );
}

function withoutMentionsIn(block: Block, names: readonly string[]): Block | undefined {
  const isGone = (name: string): boolean => names.includes(name);
  const stays = (change: ToolChange): boolean => !isGone(keyOfChange(change));
  if (!referencesIn(block).some(isGone) && changesIn(block).every(stays)) return block;
  if (isToolChange(block)) return undefined;
  if (block.type === 'compaction') return { ...block, tool_changes: changesIn(block).filter(stays) };
  if (block.type === 'tool_result' && Array.isArray(block.content)) {
    const content = block.content.filter((inner) => inner.type !== 'tool_reference' || !isGone(inner.tool_name));
    return { ...block, content: content.length > 0 ? content : NONE_LEFT };
  }
  if (block.type !== 'tool_search_tool_result' || block.content.type !== 'tool_search_tool_search_result') return block;
  const found = block.content.tool_references.filter(({ tool_name }) => !isGone(tool_name));
  return { ...block, content: { ...block.content, tool_references: found } };
}

/** Takes the tools in `names` out of search results and system messages. Calls to them are accepted, and stay. */
export const withoutMentions = (messages: readonly Message[], names: readonly string[]): Message[] =>
  messages.map((message) => mapBlocks(message, (block) => withoutMentionsIn(block, names)));
