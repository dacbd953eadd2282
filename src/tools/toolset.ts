import type { BetaRunnableTool } from '@anthropic-ai/sdk/lib/tools/BetaRunnableTool';
import type { BetaRunnableToolset } from '@anthropic-ai/sdk/lib/tools/BetaRunnableToolset';
import { BETA_CLIENT_TOOL_UNION_KEYS, type BetaToolUnion } from '@anthropic-ai/sdk/resources/beta/messages/messages';
import { toolKey } from '../../machines/agent/check-command.ts';
import { isRecord, plainCopy, type ToolUseBlock } from '../../machines/messages/messages.ts';
import { ConfigurationError } from './configuration-error.ts';
import { checkBehaviour } from './define-tool.ts';
import { toInputSchema } from './input-schema.ts';
import { jsonSchemaCheck } from './json-schema.ts';
import { withoutForeignPatterns } from './mend-schema.ts';
import { readJsonSchema } from './schema.ts';
import type { Tool, ToolBehaviour } from './tool.ts';
import { familyOf, fromRunnableToolset } from './toolset-family.ts';

/** A server tool has only a definition. */
export interface ToolEntry {
  definition: BetaToolUnion;
  tool?: Tool | undefined;
  /** The loop added it, so it is offered whichever tools the host names. */
  isImplied?: true;
}

/** By name, in the order in which the API is told. */
export type Toolset = ReadonlyMap<string, ToolEntry>;

type Runnable = BetaRunnableTool & ToolBehaviour<unknown>;

const API_KEYS: readonly string[] = BETA_CLIENT_TOOL_UNION_KEYS;

/** The types that Anthropic defines and the client runs. */
const CLIENT_TYPE = /^(bash|browser|computer|memory|text_editor|wait)(_toolset)?_\d{8}$/;

const isTool = (value: object): value is Tool => 'definition' in value && 'run' in value;
const isRunnable = (value: object): value is Runnable => 'run' in value;
const isRunnableToolset = (value: object): value is BetaRunnableToolset => 'run' in value && !('name' in value);
const isServerTool = (value: object): value is BetaToolUnion =>
  'type' in value && typeof value.type === 'string' && value.type !== 'custom';

function fromRunnable(runnable: Runnable): Tool {
  const { name } = runnable;
  const behaviour = checkBehaviour(runnable, name);
  const field = `Tool "${name}": input_schema`;
  const schema = 'input_schema' in runnable ? readJsonSchema(runnable.input_schema, field) : undefined;
  // Whether its own `parse` checks a pattern cannot be known here, so such a pattern is no reason to refuse it.
  const check = schema && jsonSchemaCheck(withoutForeignPatterns(schema));
  const definition = { ...runnable, ...(schema && { input_schema: toInputSchema(schema, field, runnable.strict) }) };
  for (const key of Object.keys(definition)) if (!API_KEYS.includes(key)) Reflect.deleteProperty(definition, key);
  return {
    name,
    definition: plainCopy(definition),
    ...behaviour,
    async parse(input) {
      const copy = structuredClone(input);
      const parsed = runnable.parse ? await runnable.parse(copy) : copy;
      // The SDK's `betaTool` and `mcpTool` hand the input back unchecked.
      if (parsed === copy) await check?.(copy);
      return parsed;
    },
    run: (input, { signal }, { call }) => {
      const toolUse = { type: call.type, id: call.id, name, input: structuredClone(call.input) };
      return runnable.run(input, { signal, toolUse, toolUseBlock: toolUse });
    },
    close: runnable.close?.bind(runnable),
  };
}

/** Finds deferred tools by their names, descriptions and inputs. */
const TOOL_SEARCH = { type: 'tool_search_tool_bm25_20251119', name: 'tool_search_tool_bm25' } as const;

function definitionOf({ definition, defer, name }: Tool): BetaToolUnion {
  if (!defer) return definition;
  if (!('name' in definition) || definition.type === 'wait_20261101' || definition.cache_control)
    throw new ConfigurationError(`defer of tool "${name}" cannot go with a toolset, the wait tool or cache_control`);
  return { ...definition, defer_loading: true };
}

export function toEntry(value: unknown, field: string): ToolEntry {
  if (isRecord(value)) {
    if (isTool(value)) return { definition: definitionOf(value), tool: value };
    const family = familyOf(value.type);
    if (family && isRunnableToolset(value)) return toEntry(fromRunnableToolset(value, family), field);
    if (isRunnable(value)) return toEntry(fromRunnable(value), field);
    if (typeof value.type === 'string' && CLIENT_TYPE.test(value.type)) {
      throw new ConfigurationError(`${field} is a ${value.type}, which the API does not run. Give it a run function`);
    }
    if (isServerTool(value)) return { definition: plainCopy(value) };
  }
  throw new ConfigurationError(
    `${field} must come from defineTool, be a runnable tool of the SDK, or define a server tool`,
  );
}

/** A name in `tools` picks that tool from `known`. */
export function toToolset(tools: unknown, known?: Toolset): Toolset {
  if (!Array.isArray(tools)) throw new ConfigurationError('tools must be a list, or a function that returns one');
  const toolset = new Map<string, ToolEntry>();
  for (const [at, value] of tools.entries()) {
    const entry = known && typeof value === 'string' ? known.get(value) : toEntry(value, `tools[${at}]`);
    if (!entry) {
      throw new ConfigurationError(
        `tools names "${value}", which the agent does not have. It has: ${[...(known?.keys() ?? [])].join(', ') || 'none'}`,
      );
    }
    const key = toolKey(entry.definition) ?? '';
    if (toolset.has(key)) throw new ConfigurationError(`tools has two tools named "${key}"`);
    toolset.set(key, entry);
  }
  for (const { tool } of toolset.values()) {
    if (tool?.family && toolset.has(tool.family))
      throw new ConfigurationError(`tools has both the ${tool.family} toolset and a tool named "${tool.family}"`);
  }
  const hasSearch = toolset.values().some(({ definition }) => definition.type?.startsWith('tool_search_tool_'));
  if (!hasSearch && toolset.values().some(({ tool }) => tool?.defer))
    toolset.set(TOOL_SEARCH.name, { definition: TOOL_SEARCH, isImplied: true });
  return toolset;
}

/** A toolset's member can share its name with any other tool, so a call is never matched by its name alone. */
export function toolFor(toolset: Toolset, { name, toolset_name: family }: ToolUseBlock): Tool | undefined {
  if (family) return toolset.values().find(({ tool }) => tool?.family === family)?.tool;
  const tool = toolset.get(name)?.tool;
  return tool?.family ? undefined : tool;
}
