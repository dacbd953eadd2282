import type { BetaTool } from '@anthropic-ai/sdk/resources/beta';
import type { StandardSchemaV1 } from '@standard-schema/spec';
import { plainCopy } from '../../machines/messages/messages.ts';
import { ConfigurationError } from './configuration-error.ts';
import type { InferSchema } from './infer-schema.ts';
import { toInputSchema } from './input-schema.ts';
import type { JsonSchema } from './json-schema.ts';
import { parseSchema } from './schema.ts';
import type { Tool, ToolBehaviour, ToolContext } from './tool.ts';

export type { InferSchema };

export interface ToolOptions<TSchema, TContext> extends ToolBehaviour<InferSchema<TSchema>> {
  name: string;
  description?: string | undefined;
  /** A Standard Schema or a JSON Schema. Either way, input is validated. */
  inputSchema: TSchema;
  /** What to tell the API, for a Standard Schema whose library cannot write JSON Schema. */
  jsonSchema?: JsonSchema | undefined;
  /** More fields of the API's tool definition, such as `strict` or `eager_input_streaming`. */
  params?: Omit<BetaTool, 'name' | 'description' | 'input_schema'> | undefined;
  /** Returns text, content blocks or JSON. A throw becomes an error result. */
  run(input: InferSchema<TSchema>, context: ToolContext<TContext>): unknown;
  /** Called when the actor ends, if a `tools` factory made this tool. */
  close?(): unknown;
}

const EFFECTS: unknown[] = ['read', 'idempotent', 'write'];

export const isEffect = (value: unknown): value is 'read' | 'idempotent' | 'write' => EFFECTS.includes(value);

/** Returns the fields of `ToolBehaviour`, and no others. */
export function checkBehaviour(tool: ToolBehaviour<unknown> & { run: unknown }, name: unknown): ToolBehaviour<unknown> {
  const { effect, concurrent, cancelsSiblings, timeoutMs, polls, run } = tool;
  if (typeof name !== 'string' || !/^[\w-]{1,64}$/.test(name)) {
    throw new ConfigurationError(
      `A tool's name must be 1 to 64 letters, digits, "_" or "-", and ${JSON.stringify(name)} is not`,
    );
  }
  const field = (key: string): string => `${key} of tool "${name}"`;
  if (typeof run !== 'function') throw new ConfigurationError(`${field('run')} must be a function`);
  if (effect !== undefined && typeof effect !== 'function' && !isEffect(effect)) {
    throw new ConfigurationError(`${field('effect')} must be read, idempotent, write or a function`);
  }
  if (timeoutMs !== undefined && !(timeoutMs > 0))
    throw new ConfigurationError(`${field('timeoutMs')} must be above 0`);
  const flags = { concurrent, cancelsSiblings, polls };
  for (const [key, flag] of Object.entries(flags)) {
    if (flag !== undefined && typeof flag !== 'boolean')
      throw new ConfigurationError(`${field(key)} must be true or false`);
  }
  return { effect, timeoutMs, ...flags };
}

export function defineTool<const TSchema extends object, TContext = unknown>(
  options: ToolOptions<TSchema, TContext>,
): Tool<TContext>;
export function defineTool(
  options: Omit<ToolOptions<StandardSchemaV1, unknown>, 'inputSchema'> & { inputSchema: unknown },
): Tool {
  const { name, description, params } = options;
  const behaviour = checkBehaviour(options, name);
  const field = `Tool "${name}": inputSchema`;
  const { json, parse } = parseSchema(options.inputSchema, field, options.jsonSchema);
  return {
    name,
    definition: {
      ...plainCopy({ name, description, ...params }),
      input_schema: toInputSchema(json, field, params?.strict),
    },
    ...behaviour,
    parse,
    run: (input, context) => options.run(input, context),
    close: options.close?.bind(options),
  };
}
