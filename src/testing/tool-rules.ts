import { isRecord } from '../integration.ts';
import { innerBlocks, isBlock, type ModelRequest, type PlacedBlock, type WireBlock } from './request.ts';

type Tool = Record<string, unknown>;
type Schema = Record<string, unknown>;

const TOOL_NAME = /^[a-zA-Z0-9_-]{1,128}$/;
const PROPERTY_NAME = /^[a-zA-Z0-9_.-]{1,64}$/;
const JSON_TYPES: unknown[] = ['object', 'array', 'string', 'number', 'integer', 'boolean', 'null'];

const SCHEMA_MAPS = ['properties', 'patternProperties', '$defs', 'definitions', 'dependentSchemas'];
const SCHEMA_PLACES = [
  ...['items', 'prefixItems', 'contains', 'additionalProperties', 'propertyNames'],
  ...['anyOf', 'oneOf', 'allOf', 'not', 'if', 'then', 'else'],
];

/** The schema and all below it. Values such as a `default` or an `enum` are data, however they look. */
function* schemasIn(schema: unknown): Generator<Schema> {
  if (!isRecord(schema)) return;
  yield schema;
  const named = SCHEMA_MAPS.map((key) => schema[key]).filter(isRecord);
  for (const inner of [...named.flatMap(Object.values), ...SCHEMA_PLACES.flatMap((key) => schema[key])]) {
    yield* schemasIn(inner);
  }
}

const typesOf = ({ type }: Schema): unknown[] => (type === undefined ? [] : [type].flat());

/** The forms that older drafts and OpenAPI allow. */
const breaksDraft = (schema: Schema): boolean =>
  typesOf(schema).some((type) => !JSON_TYPES.includes(type)) ||
  Array.isArray(schema.items) ||
  [schema.required, schema.exclusiveMinimum, schema.exclusiveMaximum].some((value) => typeof value === 'boolean');

const isOpenObject = (schema: Schema): boolean =>
  typesOf(schema).includes('object') && schema.additionalProperties !== false;

function brokenSchema({ input_schema: root, strict }: Tool): string | undefined {
  if (!isRecord(root) || root.type !== 'object') return 'its type must be "object"';
  if (root.oneOf || root.anyOf || root.allOf) return 'oneOf, anyOf and allOf are not supported at the top level';
  const key = Object.keys(isRecord(root.properties) ? root.properties : {}).find((name) => !PROPERTY_NAME.test(name));
  if (key !== undefined) return `property keys must match ${PROPERTY_NAME.source}: ${key}`;
  if (schemasIn(root).some(breaksDraft)) return 'it must match JSON Schema draft 2020-12';
  return strict === true && schemasIn(root).some(isOpenObject)
    ? 'every object of a strict tool must set `additionalProperties` to false'
    : undefined;
}

/** The rest of the message after the tool's path. */
function brokenDefinition(tool: Tool): string | undefined {
  const { name, type } = tool;
  const isCustom = type == null || type === 'custom';
  if (tool.defer_loading === true && tool.cache_control != null) return ': a deferred tool cannot have cache_control';
  if (!isCustom && name === undefined) return undefined;
  if (typeof name !== 'string' || !TOOL_NAME.test(name)) return `.name: must match ${TOOL_NAME.source}`;
  const problem = isCustom ? brokenSchema(tool) : undefined;
  return problem && `.input_schema: ${problem}`;
}

export function brokenTool({ tools = [], tool_choice }: ModelRequest): string | undefined {
  if (tool_choice != null && tools.length === 0) return 'tool_choice: may only be given together with tools';
  const names = new Set<unknown>();
  for (const [t, tool] of tools.entries()) {
    const problem = brokenDefinition(tool);
    if (problem) return `tools.${t}${problem}`;
    if (typeof tool.name !== 'string') continue;
    if (names.has(tool.name)) return `tools.${t}.name: tool names must be unique: ${tool.name}`;
    names.add(tool.name);
  }
  return undefined;
}

/** The additions and removals that a block makes. A compaction carries those of the range that it replaced. */
function changesIn(block: WireBlock): WireBlock[] {
  if (block.type === 'compaction') return Array.isArray(block.tool_changes) ? block.tool_changes.filter(isBlock) : [];
  return block.type === 'tool_addition' || block.type === 'tool_removal' ? [block] : [];
}

const definedBy = ({ type, tool }: WireBlock): Tool[] =>
  type === 'tool_addition' && isRecord(tool) && isRecord(tool.definition) ? [tool.definition] : [];

const INLINE_TOOLS_BETA = 'inline-tools-2026-09-15';

/** For a block that changes the tools: the betas of which the request needs one. */
export function betasFor(block: WireBlock): string[] | undefined {
  if (block.type !== 'tool_addition' && block.type !== 'tool_removal') return undefined;
  return [...(definedBy(block).length > 0 ? [] : ['mid-conversation-tool-changes-2026-07-01']), INLINE_TOOLS_BETA];
}

/** Those of `tools`, and those that the history defines. */
export const allTools = ({ tools = [] }: ModelRequest, blocks: readonly PlacedBlock[]): Tool[] => [
  ...tools,
  ...blocks.flatMap(({ block }) => changesIn(block).flatMap(definedBy)),
];

/** The names that a client's or the server's tool search has found. */
function foundIn(block: WireBlock): unknown[] {
  const listed = block.type === 'tool_search_tool_result' && isRecord(block.content) && block.content.tool_references;
  const references = Array.isArray(listed) ? listed.filter(isBlock) : innerBlocks(block);
  return references.filter(({ type }) => type === 'tool_reference').map(({ tool_name }) => tool_name);
}

/** The names of the declared tools that a block shows to the model. */
export const toolsLoadedBy = (block: WireBlock): unknown[] =>
  block.type === 'tool_addition' && isRecord(block.tool) ? [block.tool.name] : foundIn(block);

const notFound = (path: string, name: unknown): string =>
  `${path}: Tool reference '${String(name)}' not found in available tools`;

export function brokenToolReference(request: ModelRequest, blocks: readonly PlacedBlock[]): string | undefined {
  const names = new Set<unknown>();
  const servers = new Set<unknown>();
  // Only the server knows the members of a toolset.
  let hasToolset = false;
  const declare = ({ name, mcp_server_name: server }: Tool): void => {
    if (name === undefined) hasToolset = true;
    else names.add(name);
    if (server !== undefined) servers.add(server);
  };
  request.tools?.forEach(declare);
  for (const { block, path } of blocks) {
    for (const change of changesIn(block)) {
      const { tool } = change;
      const [definition] = definedBy(change);
      const problem = definition && brokenDefinition(definition);
      if (problem) return `${path}.tool.definition${problem}`;
      if (definition) declare(definition);
      else if (!isBlock(tool) || !tool.type.endsWith('_reference')) return `${path}.tool: must refer to a tool`;
      else if (tool.type === 'tool_reference' ? !names.has(tool.name) : !servers.has(tool.server_name))
        return notFound(path, tool.name ?? tool.server_name);
    }
    const gone = hasToolset ? undefined : foundIn(block).find((name) => !names.has(name));
    if (gone !== undefined) return notFound(path, gone);
  }
  const { tool_choice: choice } = request;
  return isRecord(choice) && choice.type === 'tool' && !hasToolset && !names.has(choice.name)
    ? `tool_choice: Tool '${String(choice.name)}' not found in provided tools`
    : undefined;
}
