import type { BetaToolUnion } from '@anthropic-ai/sdk/resources/beta';
import type { Direction } from '../../machines/journal/entries.ts';
import type { Block, Message } from '../../machines/messages/messages.ts';
import { sameJson } from '../../machines/turn/schedule.ts';
import { indexOf } from './history-index.ts';
import { isToolChange, keyOfTool } from './tool-mentions.ts';

/*
 * A change of tools or instructions is a system message, which keeps the prompt cache and earlier thinking. Where that
 * cannot be sent, the request's own `tools` and `system` change instead.
 */

const TOOL_CHANGES_BETA = 'mid-conversation-tool-changes-2026-07-01';
const INLINE_TOOLS_BETA = 'inline-tools-2026-09-15';

/** The betas that the changes of tools in `messages` need. */
export function betasForChanges(messages: readonly Message[]): string[] {
  if (!messages.some(({ role, content }) => role === 'system' && content.some(isToolChange))) return [];
  return indexOf(messages).definedTools.size > 0 ? [TOOL_CHANGES_BETA, INLINE_TOOLS_BETA] : [TOOL_CHANGES_BETA];
}

/** Not anchored, since platforms put prefixes and versions around the id. */
const TAKES_SYSTEM_MESSAGES = /claude-(opus-(4-8|5)|fable-|(sonnet|haiku)-5-[5-9](?!\d))/;

const INSTRUCTIONS = 'Current instructions, in place of any that were given under this heading before:\n';
const NO_INSTRUCTIONS = '(none)';

const isInstructions = (block: Block): block is Block & { type: 'text' } =>
  block.type === 'text' && block.text.startsWith(INSTRUCTIONS);

export const isDirection = ({ role, content }: Message): boolean =>
  role === 'system' && content.length > 0 && content.every((block) => isInstructions(block) || isToolChange(block));

export const goesInHistory = (direction: Direction | undefined, model: string): boolean =>
  direction?.via === 'history' && TAKES_SYSTEM_MESSAGES.test(model);

export type Wish = Pick<Direction, 'tools' | 'instructions'>;

/** The loop can refuse a call only to a tool that it runs itself, so any other must leave the request. */
export function canWithhold(declared: readonly BetaToolUnion[], { tools }: Wish, model: string): boolean {
  const isKept = (tool: BetaToolUnion): boolean => 'input_schema' in tool || (tools?.includes(keyOfTool(tool)) ?? true);
  return TAKES_SYSTEM_MESSAGES.test(model) && declared.every(isKept);
}

/**
 * The system message that brings what `messages` has told the model level with `wish`, if they differ. `current` are the
 * session's tools, some of which may have come or changed since `declared` was first sent.
 */
export function directionMessage(
  messages: readonly Message[],
  declared: readonly BetaToolUnion[],
  { tools, instructions }: Wish,
  current: readonly BetaToolUnion[],
): Message | undefined {
  const { removedTools, definedTools } = indexOf(messages);
  const known = new Map(declared.map((tool) => [keyOfTool(tool), tool]));
  for (const [name, tool] of definedTools) if ('input_schema' in tool) known.set(name, tool);
  const definitions = current.filter((tool) => {
    const told = known.get(keyOfTool(tool));
    return told !== tool && tools?.includes(keyOfTool(tool)) && !sameJson(told, tool);
  });
  for (const tool of definitions) known.delete(keyOfTool(tool));
  const content = [...known.keys()].flatMap((name): Block[] => {
    if (!tools || tools.includes(name) !== removedTools.has(name)) return [];
    return [
      { type: removedTools.has(name) ? 'tool_addition' : 'tool_removal', tool: { type: 'tool_reference', name } },
    ];
  });
  for (const definition of definitions)
    content.push({ type: 'tool_addition', tool: { type: 'tool_definition', definition } });
  const told = messages.findLast(({ role, content }) => role === 'system' && content.some(isInstructions));
  const text = INSTRUCTIONS + (instructions ?? NO_INSTRUCTIONS);
  if (text !== (told?.content.findLast(isInstructions)?.text ?? INSTRUCTIONS + NO_INSTRUCTIONS))
    content.push({ type: 'text', text });
  return content.length > 0 ? { role: 'system', content } : undefined;
}
