import type { StandardJSONSchemaV1, StandardSchemaV1 } from '@standard-schema/spec';
import { describeError } from '../../machines/contract/failure.ts';
import { isTooDeep, TOO_DEEP } from '../../machines/messages/depth.ts';
import { isRecord, plainCopy } from '../../machines/messages/messages.ts';
import { ConfigurationError } from './configuration-error.ts';
import { inputError, type JsonSchema, jsonSchemaCheck } from './json-schema.ts';
import { foreignPattern, toCurrentDraft } from './mend-schema.ts';
import { flawOfSchema, partsOfSchema } from './schema-flaws.ts';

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

function toJson(schema: unknown, field: string): unknown {
  if (!isStandard(schema)) return schema;
  const { jsonSchema } = schema['~standard'];
  if (!jsonSchema) {
    throw new ConfigurationError(
      `${field} cannot be written as JSON Schema by its library. Use a JSON Schema, or for a tool pass one as jsonSchema`,
    );
  }
  try {
    return jsonSchema.input({ target: 'draft-2020-12' });
  } catch (error) {
    throw new ConfigurationError(`${field} cannot be written as JSON Schema: ${describeError(error)}`);
  }
}

/** A copy in draft 2020-12 that both the API and validation can use. Throws for a flaw that cannot be mended. */
export function readJsonSchema(schema: unknown, field: string): JsonSchema {
  if (!isRecord(schema)) throw new ConfigurationError(`${field} must be a Standard Schema or a JSON Schema`);
  if (isTooDeep(schema)) throw new ConfigurationError(`${field} ${TOO_DEEP}, or contains itself`);
  let flaw: string | undefined;
  try {
    const json = toCurrentDraft(plainCopy(schema));
    flaw = flawOfSchema(json, field);
    if (!flaw) return json;
  } catch (error) {
    flaw = `${field} cannot be written as JSON Schema: ${describeError(error)}`;
  }
  throw new ConfigurationError(flaw);
}

function checkPatterns(json: JsonSchema, field: string): void {
  for (const { schema, path } of partsOfSchema(json)) {
    const pattern = isRecord(schema) && foreignPattern(schema);
    if (pattern) {
      throw new ConfigurationError(
        `${[field, ...path].join('.')} has a pattern that JavaScript cannot compile with the u flag: ${JSON.stringify(pattern)}`,
      );
    }
  }
}

/** Converting is the costly part of defining a tool, and schemas are usually made once for all sessions. */
const converted = new WeakMap<object, JsonSchema>();

export function parseSchema(schema: unknown, field: string, jsonSchema?: JsonSchema): ParsedSchema {
  const shareable = isStandard(schema) && !jsonSchema ? schema : undefined;
  const json = (shareable && converted.get(shareable)) ?? readJsonSchema(toJson(jsonSchema ?? schema, field), field);
  if (!isStandard(schema)) checkPatterns(json, field);
  if (shareable) converted.set(shareable, json);
  return { json, parse: isStandard(schema) ? standardParser(schema) : jsonParser(json) };
}

const standardParser =
  (schema: Standard): ParsedSchema['parse'] =>
  async (input) => {
    const result = await schema['~standard'].validate(structuredClone(input));
    if (result.issues) throw inputError(result.issues.map(describeIssue));
    return result.value;
  };

function jsonParser(json: JsonSchema): ParsedSchema['parse'] {
  const check = jsonSchemaCheck(json);
  return async (input) => {
    const copy = structuredClone(input);
    await check(copy);
    return copy;
  };
}

/** For a schema that the API is never told. */
export const valueParser = (schema: unknown, field: string): ParsedSchema['parse'] =>
  isStandard(schema) ? standardParser(schema) : parseSchema(schema, field).parse;
