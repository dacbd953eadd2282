import { transformJSONSchema } from '@anthropic-ai/sdk/lib/transform-json-schema';
import { describeError } from '../../machines/contract/failure.ts';
import { isRecord } from '../../machines/messages/messages.ts';
import { ConfigurationError } from './configuration-error.ts';
import type { JsonSchema } from './json-schema.ts';
import { partsOfSchema, targetOf } from './schema-flaws.ts';

/** Once it is closed, such an object could only ever be `{}`. */
const hasFreeKeys = (schema: unknown): boolean =>
  isRecord(schema) &&
  [schema.type].flat().includes('object') &&
  (isRecord(schema.properties)
    ? Object.keys(schema.properties).length === 0 && Boolean(schema.additionalProperties)
    : schema.additionalProperties !== false);

/** The SDK's transform keeps `$defs`, but not draft 7's name for them. */
function withDefs({ definitions, ...schema }: JsonSchema): JsonSchema {
  if (!definitions) return schema;
  const merged = { ...schema, $defs: Object.assign({}, schema.$defs, definitions) };
  return JSON.parse(JSON.stringify(merged).replaceAll('"$ref":"#/definitions/', () => '"$ref":"#/$defs/'));
}

export function isRecursive(root: JsonSchema): boolean {
  const parts = [...partsOfSchema(root)];
  const cleared = new Set<unknown>();
  const reachesItself = (from: unknown, above: unknown[]): boolean => {
    if (above.includes(from)) return true;
    if (cleared.has(from)) return false;
    cleared.add(from);
    return partsOfSchema(from, [], parts[0]?.base).some(
      ({ schema, base }) =>
        isRecord(schema) &&
        typeof schema.$ref === 'string' &&
        reachesItself(targetOf(schema.$ref, base, parts), [...above, from]),
    );
  };
  return reachesItself(root, []);
}

/** The form that the API can enforce: objects are closed, and constraints that it lacks move to the descriptions. */
export function toStrictSchema(schema: JsonSchema, field: string): JsonSchema {
  if (partsOfSchema(schema).some((part) => hasFreeKeys(part.schema))) {
    throw new ConfigurationError(`${field} cannot have an object with free keys. Use a list of { key, value } instead`);
  }
  try {
    return transformJSONSchema(withDefs(schema));
  } catch (error) {
    throw new ConfigurationError(`${field} cannot be enforced by the API: ${describeError(error)}`);
  }
}
