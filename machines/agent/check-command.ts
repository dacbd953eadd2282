import type { AnswerCommand, ConfigureCommand, PromptCommand, PromptContent } from '../contract/commands.ts';
import { describeError } from '../contract/failure.ts';
import { isTooDeep, TOO_DEEP } from '../messages/depth.ts';
import { relabelMedia } from '../messages/media.ts';
import { type Block, isBlank, isBlock, isRecord, plainCopy, wellFormed } from '../messages/messages.ts';
import type { AgentChartEvent } from './contract.ts';

const DELIVERIES: unknown[] = [undefined, 'queue', 'steer', 'interrupt'];
const NOT_IN_PROMPTS: unknown[] = [
  'tool_use',
  'tool_result',
  'thinking',
  'redacted_thinking',
  'tool_addition',
  'tool_removal',
];

const isOptionalString = (value: unknown): boolean => value === undefined || typeof value === 'string';

export function promptBlocks(content: PromptContent): Block[] {
  if (typeof content === 'string') return [{ type: 'text', text: wellFormed(content) }];
  return relabelMedia(plainCopy([...content]))
    .filter((block) => !isBlank(block))
    .map((block) => (block.type === 'text' && block.citations?.length ? { ...block, citations: null } : block));
}

/** The name under which `configure` stores a tool. Toolsets have none of their own. */
export function toolKey(tool: unknown): string | undefined {
  const key = isRecord(tool) ? (tool.name ?? tool.mcp_server_name ?? tool.type) : tool;
  return typeof key === 'string' ? key : undefined;
}

function problemWithPrompt({ content, delivery, id, uuid }: PromptCommand): string | undefined {
  if (!DELIVERIES.includes(delivery)) return '"delivery" must be queue, steer or interrupt';
  if (!isOptionalString(id) || !isOptionalString(uuid)) return '"id" and "uuid" must be strings';
  const blocks = typeof content === 'string' ? [{ type: 'text', text: content }] : content;
  if (!Array.isArray(blocks) || !blocks.every(isBlock)) return '"content" must be a string or a list of content blocks';
  const misplaced = blocks.find((block) => NOT_IN_PROMPTS.includes(block.type));
  if (misplaced) return `"content" cannot hold a ${misplaced.type} block`;
  return blocks.every(isBlank) ? '"content" is blank' : undefined;
}

const SETTINGS = ['model', 'params', 'tools', 'instructions'];

/** `more` names the other keys that the caller takes. */
export function problemWithSettings(settings: object, more: readonly string[]): string | undefined {
  const { model, params, tools, instructions }: Record<string, unknown> = { ...settings };
  const unknown = Object.keys(settings).find((key) => !SETTINGS.includes(key));
  if (unknown) return `"${unknown}" is not one of ${[...SETTINGS, ...more].join(', ')}`;
  if (!isOptionalString(model) || model === '') return '"model" must be a model id';
  if (!isOptionalString(instructions)) return '"instructions" must be a string';
  if (isTooDeep(params)) return `"params" holds a cycle, or ${TOO_DEEP}`;
  return tools === undefined || Array.isArray(tools) ? undefined : '"tools" must be a list';
}

function problemWithResponse({ output, error }: Extract<AnswerCommand, { type: 'respond' }>): string | undefined {
  if (!isOptionalString(error)) return '"error" must be a string';
  return (output === undefined) === (error === undefined) ? 'it must have either "output" or "error"' : undefined;
}

function problemWithConfig(command: ConfigureCommand): string | undefined {
  const { system, tools, uuid } = command;
  if (!isOptionalString(uuid)) return '"uuid" must be a string';
  const settings = Object.fromEntries(
    Object.entries(command).filter(([key]) => !['type', 'system', 'uuid'].includes(key)),
  );
  const problem = problemWithSettings(settings, ['system']);
  if (problem) return problem;
  if (
    !isOptionalString(system) &&
    !(Array.isArray(system) && system.every((block) => isBlock(block) && block.type === 'text'))
  ) {
    return '"system" must be a string or a list of text blocks';
  }
  if (tools === undefined) return undefined;
  if (!Array.isArray(tools) || !tools.every(toolKey)) return '"tools" must be a list of tools or of their names';
  const repeated = tools.map(toolKey).find((key, at, keys) => keys.indexOf(key) < at);
  return repeated && `"tools" has two tools named "${repeated}"`;
}

/** The part of a command that is stored as the host gave it. */
function dataOf(command: AgentChartEvent): unknown {
  if (command.type === 'approve') return command.input;
  if (command.type === 'respond') return command.output;
  if (command.type === 'playbook') return command.event;
  if (command.type === 'configure') return [command.system, command.params];
  return command.type === 'prompt' ? command.content : undefined;
}

/** Commands come from host code, and a throw in an action would kill the actor. */
export function problemWith(command: AgentChartEvent): string | undefined {
  try {
    const data = dataOf(command);
    if (isTooDeep(data)) return `it holds a cycle, or ${TOO_DEEP}`;
    if (typeof data !== 'string') JSON.stringify(data);
    if (command.type === 'deny' && !isOptionalString(command.message)) return '"message" must be a string';
    if (command.type === 'respond') return problemWithResponse(command);
    if (command.type === 'note' && !(typeof command.content === 'string' && command.content.trim()))
      return '"content" must be text';
    if (command.type === 'playbook' && !(isRecord(command.event) && typeof command.event.type === 'string'))
      return '"event" must be an object with a type';
    if (command.type === 'rewind' && typeof command.before !== 'string') return '"before" must be the uuid of a prompt';
    if (command.type === 'configure') return problemWithConfig(command);
    return command.type === 'prompt' ? problemWithPrompt(command) : undefined;
  } catch (error) {
    return `it is not JSON (${describeError(error)})`;
  }
}

function isDefinable(tool: unknown): boolean {
  if (!isRecord(tool)) return true;
  const definition = isRecord(tool.definition) ? tool.definition : tool;
  return 'input_schema' in definition && !tool.defer && !definition.defer_loading && !definition.cache_control;
}

/** A system message can define each whole tool among these, so the request may go on declaring the agent's own. */
export const fitInHistory = (tools: readonly unknown[] = []): boolean => tools.every(isDefinable);
