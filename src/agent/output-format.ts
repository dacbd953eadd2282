import { transformJSONSchema } from '@anthropic-ai/sdk/lib/transform-json-schema';
import type { BetaJSONOutputFormat } from '@anthropic-ai/sdk/resources/beta';
import { describeError } from '../../machines/contract/failure.ts';
import { isRecord } from '../../machines/messages/messages.ts';
import { ConfigurationError } from '../tools/configuration-error.ts';
import type { JsonSchema } from '../tools/json-schema.ts';

/** The API's format closes every object, so one with free keys could only ever be `{}`. */
function hasFreeKeys(schema: unknown): boolean {
  if (Array.isArray(schema)) return schema.some(hasFreeKeys);
  if (!isRecord(schema)) return false;
  return (schema.type === 'object' && !isRecord(schema.properties)) || Object.values(schema).some(hasFreeKeys);
}

/** The SDK's transform keeps `$defs`, but not draft 7's name for them. */
function withDefs({ definitions, ...schema }: JsonSchema): JsonSchema {
  if (!definitions) return schema;
  return JSON.parse(
    JSON.stringify({ ...schema, $defs: definitions }).replaceAll('"$ref":"#/definitions/', () => '"$ref":"#/$defs/'),
  );
}

export function outputFormat(schema: JsonSchema): BetaJSONOutputFormat {
  if (hasFreeKeys(schema)) {
    throw new ConfigurationError('output cannot have an object with free keys. Use a list of { key, value } instead');
  }
  try {
    return { type: 'json_schema', schema: transformJSONSchema(withDefs(schema)) };
  } catch (error) {
    throw new ConfigurationError(`output cannot be used as the API's output format: ${describeError(error)}`);
  }
}
