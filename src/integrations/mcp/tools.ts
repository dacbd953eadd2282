import { ToolError } from '@anthropic-ai/sdk/lib/tools/ToolError';
import type { Tool as McpTool } from '@modelcontextprotocol/client';
import { ConfigurationError, defineTool, type Effect, type Tool } from '../../index.ts';
import {
  describeError,
  isRecord,
  isTooDeep,
  type JsonSchema,
  jsonSchemaCheck,
  readJsonSchema,
  resultText,
  TOO_DEEP,
  withoutForeignPatterns,
  withPlainRoot,
} from '../../integration.ts';
import { callTool } from './call.ts';
import { followTools, type Listed } from './follow.ts';
import { checkHeaders } from './headers.ts';
import { listTools, type McpClient } from './listing.ts';
import { checkPrefix, safeName, withSafeInputNames } from './names.ts';
import { toContent } from './result.ts';

export interface SkippedTool {
  /** The server's name for it. */
  name: string;
  reason: string;
}

export interface McpToolsOptions {
  /** Names become `prefix__name`, which keeps servers apart. Default: none. */
  prefix?: string | undefined;
  /** Believe the server's `readOnlyHint` and `idempotentHint`. Default: false, and every tool is a write. */
  trusted?: boolean | undefined;
  /** Picks tools by the server's names for them. Default: all. */
  include?: ((name: string) => boolean) | undefined;
  /** The model is shown a tool only once the API's tool search has found it. Default: false. */
  defer?: boolean | undefined;
  /** Sessions take up the changes that the server announces. It sets the client's handler of them. Default: false. */
  follow?: boolean | undefined;
  /** For one call. Default: the agent's `toolTimeoutMs`. */
  timeoutMs?: number | undefined;
  /** Told of each tool that cannot be offered to the model. Default: a warning on the console. */
  onSkip?: ((skipped: SkippedTool) => void) | undefined;
  /** Aborts the listing. */
  signal?: AbortSignal | undefined;
}

const warn = ({ name, reason }: SkippedTool): void =>
  console.warn(`The MCP tool ${JSON.stringify(name)} was left out: ${JSON.stringify(reason)}`);

const isNamed = (entry: unknown): entry is McpTool =>
  isRecord(entry) && typeof entry.name === 'string' && entry.name !== '';

function effectOf({ annotations }: McpTool, trusted: boolean | undefined): Effect {
  if (trusted !== true) return 'write';
  if (annotations?.readOnlyHint === true) return 'read';
  return annotations?.idempotentHint === true ? 'idempotent' : 'write';
}

/** A pattern that JavaScript cannot compile is left to the server. */
function checkable(schema: JsonSchema, field: string): JsonSchema {
  return withoutForeignPatterns(readJsonSchema({ ...schema, $schema: undefined }, field));
}

async function toTool(
  client: McpClient,
  own: McpTool,
  name: string,
  { trusted, timeoutMs, defer }: McpToolsOptions,
): Promise<Tool> {
  if (own.execution?.taskSupport === 'required')
    throw new Error('It can be called only as an MCP task of protocol 2025-11-25, which the client does not run.');
  if (!isRecord(own.inputSchema)) throw new Error('It has no input schema.');
  if (client.getProtocolEra?.() === 'modern') checkHeaders(own.inputSchema);
  const exact = checkable(Object.assign({ type: 'object' }, own.inputSchema), 'inputSchema');
  // The client's own check would drop the result, and the model could not tell that the tool had run.
  const { outputSchema, ...definition } = own;
  const checkOutput = isRecord(outputSchema) ? jsonSchemaCheck(checkable(outputSchema, 'outputSchema')) : undefined;
  const { schema: inputSchema, restore } = await withSafeInputNames(withPlainRoot(exact));
  const check = jsonSchemaCheck(exact);
  const tool = defineTool({
    name,
    description: [own.description, own.title].find((words) => typeof words === 'string'),
    inputSchema,
    effect: effectOf(own, trusted),
    timeoutMs,
    defer,
    async run(input, context) {
      const result = await callTool(client, { name: own.name, arguments: input }, definition, context);
      const content = toContent(result);
      if (result.isError) throw new ToolError(content);
      await checkOutput?.(result.structuredContent ?? null).catch((error) => {
        const text = `The tool ran, but the result below does not fit its output schema:\n${describeError(error)}`;
        throw new ToolError(`${text}\n\n${resultText(content)}`);
      });
      return content;
    },
  });
  return {
    ...tool,
    async parse(input) {
      const restored = restore(structuredClone(input));
      await check(restored);
      return restored;
    },
  };
}

/** Sorted by name, so that a new order of listing does not cost the prompt cache. */
async function readTools(client: McpClient, options: McpToolsOptions): Promise<Listed[]> {
  const { prefix, include = (): boolean => true, onSkip = warn, signal } = options;
  const claims = new Map<string, Map<string, McpTool>>();
  for (const entry of await listTools(client, signal)) {
    if (!isNamed(entry)) onSkip({ name: '', reason: 'It has no name.' });
    else if (!include(entry.name)) continue;
    else if (isTooDeep(entry)) onSkip({ name: entry.name, reason: `Its definition ${TOO_DEEP}.` });
    else {
      const name = await safeName(entry.name, prefix);
      claims.set(name, (claims.get(name) ?? new Map()).set(JSON.stringify(entry), entry));
    }
  }
  const tools: Listed[] = [];
  for (const [name, claimants] of claims) {
    for (const [json, own] of claimants) {
      try {
        if (claimants.size > 1) throw new Error(`Another tool of this server would also be named "${name}".`);
        tools.push({ tool: await toTool(client, own, name, options), json });
      } catch (error) {
        onSkip({ name: own.name, reason: describeError(error) });
      }
    }
  }
  return tools.sort((a, b) => (a.tool.name < b.tool.name ? -1 : 1));
}

/** The tools of a connected client's server. */
export async function mcpTools(client: McpClient, options: McpToolsOptions = {}): Promise<Tool[]> {
  const { prefix, onSkip = warn, signal, timeoutMs, defer, follow } = options;
  checkPrefix(prefix);
  // Left to `defineTool`, these would pass for a flaw of each of the server's tools.
  if (timeoutMs !== undefined && !(timeoutMs > 0)) throw new ConfigurationError('timeoutMs must be above 0');
  for (const [name, flag] of Object.entries({ defer, follow })) {
    if (flag !== undefined && typeof flag !== 'boolean') throw new ConfigurationError(`${name} must be true or false`);
  }
  if (!follow || !client.getServerCapabilities()?.tools?.listChanged)
    return (await readTools(client, options)).map(({ tool }) => tool);
  return followTools(
    client,
    (isFirst) => readTools(client, { ...options, signal: isFirst ? signal : undefined }),
    (error) =>
      onSkip({
        name: '',
        reason: `The changed list could not be read, so the last one holds: ${describeError(error)}`,
      }),
  );
}
