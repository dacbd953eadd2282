import type { BetaJSONOutputFormat } from '@anthropic-ai/sdk/resources/beta';
import { ConfigurationError } from '../tools/configuration-error.ts';
import type { JsonSchema } from '../tools/json-schema.ts';
import { toStrictSchema } from '../tools/strict-schema.ts';

export function outputFormat(schema: JsonSchema): BetaJSONOutputFormat {
  if (schema.type !== 'object' || ['oneOf', 'anyOf', 'allOf'].some((key) => key in schema))
    throw new ConfigurationError('output must describe an object. Put a list or a union under a property');
  return { type: 'json_schema', schema: toStrictSchema(schema, 'output') };
}
