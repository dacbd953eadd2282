import type { BetaRunnableTool } from '@anthropic-ai/sdk/lib/tools/BetaRunnableTool';
import { BETA_CLIENT_TOOL_UNION_KEYS, type BetaToolUnion } from '@anthropic-ai/sdk/resources/beta/messages/messages';
import { toolKey } from '../../machines/agent/check-command.ts';
import { isRecord, plainCopy } from '../../machines/messages/messages.ts';
import { ConfigurationError } from './configuration-error.ts';
import { checkTool } from './define-tool.ts';
import { flawOfInputSchema, jsonSchemaCheck } from './json-schema.ts';
import type { Tool, ToolBehaviour } from './tool.ts';

/** A server tool has only a definition. */
export interface ToolEntry {
  definition: BetaToolUnion;
  tool?: Tool | undefined;
}

/** By name, in the order in which the API is told. */
export type Toolset = ReadonlyMap<string, ToolEntry>;

type Runnable = BetaRunnableTool & ToolBehaviour<unknown>;

const API_KEYS: readonly string[] = BETA_CLIENT_TOOL_UNION_KEYS;

const isTool = (value: object): value is Tool => 'definition' in value && 'run' in value;
const isRunnable = (value: object): value is Runnable => 'run' in value;
const isServerTool = (value: object): value is BetaToolUnion =>
  'type' in value && typeof value.type === 'string' && value.type !== 'custom';

function fromRunnable(runnable: Runnable): Tool {
  checkTool(runnable);
  const { name, effect, concurrent, cancelsSiblings, timeoutMs } = runnable;
  const schema = 'input_schema' in runnable ? runnable.input_schema : undefined;
  const flaw = schema && flawOfInputSchema(schema, `Tool "${name}": input_schema`);
  if (flaw) throw new ConfigurationError(flaw);
  const check = schema && jsonSchemaCheck(schema);
  const definition = { ...runnable };
  for (const key of Object.keys(definition)) if (!API_KEYS.includes(key)) Reflect.deleteProperty(definition, key);
  return {
    name,
    definition: plainCopy(definition),
    effect,
    concurrent,
    cancelsSiblings,
    timeoutMs,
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

function toEntry(value: unknown, field: string): ToolEntry {
  if (isRecord(value)) {
    if (isTool(value)) return { definition: value.definition, tool: value };
    if (isRunnable(value) && !('name' in value)) {
      throw new ConfigurationError(`${field} is a browser or computer toolset, which the loop cannot run`);
    }
    if (isRunnable(value)) return toEntry(fromRunnable(value), field);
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
        `tools: this session is configured with "${value}", which the agent does not have. Add it to createAgent, or send configure again`,
      );
    }
    const key = toolKey(entry.definition) ?? '';
    if (toolset.has(key)) throw new ConfigurationError(`tools has two tools named "${key}"`);
    toolset.set(key, entry);
  }
  return toolset;
}
