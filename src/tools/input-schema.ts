import type { BetaTool } from '@anthropic-ai/sdk/resources/beta';
import { ConfigurationError } from './configuration-error.ts';
import type { JsonSchema } from './json-schema.ts';
import { describesObject, hasPlainRoot, withPlainRoot } from './mend-schema.ts';
import { flawOfSchema } from './schema-flaws.ts';
import { isRecursive, toStrictSchema } from './strict-schema.ts';

/** The API rejects a whole request for one input named like `filter[id]` or `$top`. */
export const refusedInputNames = ({ properties }: JsonSchema): string[] =>
  Object.keys(properties ?? {}).filter((key) => !/^[\w.-]{1,64}$/.test(key));

function strictForm(schema: JsonSchema, field: string): JsonSchema {
  if (!hasPlainRoot(schema))
    throw new ConfigurationError(`${field} cannot have a union or a $ref at its root. Put it under a property`);
  if (isRecursive(schema)) throw new ConfigurationError(`${field} cannot be recursive`);
  // At the root, no properties mean a tool without input.
  const strict = toStrictSchema({ ...schema, properties: schema.properties ?? {} }, field);
  const flaw = flawOfSchema(strict, field);
  if (flaw) throw new ConfigurationError(flaw);
  return strict;
}

/** What the API is told of any tool's input. It can let more through than `schema`, which is what checks the input. */
export function toInputSchema(schema: JsonSchema, field: string, strict: boolean | undefined): BetaTool.InputSchema {
  if (!describesObject(schema)) throw new ConfigurationError(`${field} must describe an object`);
  const told = strict ? strictForm(schema, `${field}, which is strict,`) : withPlainRoot(schema);
  const [refused] = refusedInputNames(told);
  if (refused !== undefined) {
    throw new ConfigurationError(
      `${field} has a property named ${JSON.stringify(refused)}, but the API takes only 1 to 64 letters, digits, "_", "." or "-". Rename it`,
    );
  }
  return { ...told, type: 'object' };
}
