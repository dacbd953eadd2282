import type { StandardJSONSchemaV1, StandardSchemaV1 } from '@standard-schema/spec';
import { describeError } from '../../machines/contract/failure.ts';
import { isRecord, plainCopy } from '../../machines/messages/messages.ts';
import { ConfigurationError } from './configuration-error.ts';
import { flawOfInputSchema, inputError, type JsonSchema, jsonSchemaCheck } from './json-schema.ts';

export interface ParsedSchema {
  json: JsonSchema;
  /** Resolves to the value for the host, or rejects with what is wrong. It never hands out `input` itself. */
  parse: (input: unknown) => Promise<unknown>;
}

type Standard = StandardSchemaV1 & Partial<{ '~standard': Partial<StandardJSONSchemaV1['~standard']> }>;

/** Some libraries' schemas are functions. */
const isStandard = (schema: unknown): schema is Standard =>
  (typeof schema === 'object' || typeof schema === 'function') && schema !== null && '~standard' in schema;

function describeIssue({ path = [], message }: StandardSchemaV1.Issue): string {
  return `${path.map((step) => String(typeof step === 'object' ? step.key : step)).join('.') || 'input'}: ${message}`;
}

function toJson(schema: unknown, field: string): JsonSchema {
  if (isStandard(schema) && !schema['~standard'].jsonSchema) {
    throw new ConfigurationError(
      `${field} cannot be written as JSON Schema by its library. Use a JSON Schema, or for a tool pass one as jsonSchema`,
    );
  }
  try {
    const json = plainCopy(
      isStandard(schema) ? schema['~standard'].jsonSchema?.input({ target: 'draft-2020-12' }) : schema,
    );
    if (isRecord(json)) return json;
  } catch (error) {
    throw new ConfigurationError(`${field} cannot be written as JSON Schema: ${describeError(error)}`);
  }
  throw new ConfigurationError(`${field} must be a Standard Schema or a JSON Schema`);
}

/** Converting is the costly part of defining a tool, and schemas are usually made once for all sessions. */
const converted = new WeakMap<object, JsonSchema>();

export function parseSchema(schema: unknown, field: string, jsonSchema?: JsonSchema): ParsedSchema {
  const shareable = isStandard(schema) && !jsonSchema ? schema : undefined;
  const json = (shareable && converted.get(shareable)) ?? toJson(jsonSchema ?? schema, field);
  const flaw = flawOfInputSchema(json, field);
  if (flaw) throw new ConfigurationError(flaw);
  if (shareable) converted.set(shareable, json);
  const check = jsonSchemaCheck(json);
  return {
    json,
    async parse(input) {
      const copy = structuredClone(input);
      if (!isStandard(schema)) return check(copy).then(() => copy);
      const result = await schema['~standard'].validate(copy);
      if (result.issues) throw inputError(result.issues.map(describeIssue));
      return result.value;
    },
  };
}
