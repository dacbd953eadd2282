import { isRecord } from '../../machines/messages/messages.ts';
import type { JsonSchema } from './json-schema.ts';

/** Keywords whose values are data, and keywords whose keys are names. Anything else holds schemas or plain values. */
const DATA = ['const', 'default', 'enum', 'example', 'examples', 'dependentRequired'];
const MAPS = ['properties', 'patternProperties', '$defs', 'definitions', 'dependentSchemas', 'dependencies'];
const COMBINATORS = ['allOf', 'anyOf', 'oneOf'];
const BOUNDS = { exclusiveMinimum: 'minimum', exclusiveMaximum: 'maximum' };
const RULE = 'inputRule';
const CURRENT_DRAFT = 'https://json-schema.org/draft/2020-12/schema';

const mapValues = (record: JsonSchema, change: (value: unknown, key: string) => unknown): JsonSchema =>
  Object.fromEntries(Object.entries(record).map(([key, value]) => [key, change(value, key)]));

/** Rebuilds a schema from its leaves up. `change` gets a copy of each part, to edit in place. */
function rewrite(root: JsonSchema, change: (schema: JsonSchema) => void): JsonSchema {
  const inner = (value: unknown): unknown => {
    if (Array.isArray(value)) return value.map(inner);
    return isRecord(value) ? rewrite(value, change) : value;
  };
  const copy = mapValues(root, (value, key) => {
    if (DATA.includes(key)) return value;
    return MAPS.includes(key) && isRecord(value) ? mapValues(value, inner) : inner(value);
  });
  change(copy);
  return copy;
}

function compiles(pattern: string): boolean {
  try {
    return Boolean(new RegExp(pattern, 'u'));
  } catch {
    return false;
  }
}

/** The first pattern of this one schema that is in another language's syntax. Checking by it would fail every input. */
export const foreignPattern = ({ pattern, patternProperties }: JsonSchema): string | undefined =>
  [pattern, ...Object.keys(patternProperties ?? {})].filter((p) => typeof p === 'string').find((p) => !compiles(p));

/** For a tool that checks its own input. */
export const withoutForeignPatterns = (root: JsonSchema): JsonSchema =>
  rewrite(root, (schema) => {
    if (foreignPattern({ pattern: schema.pattern })) delete schema.pattern;
    if (foreignPattern(schema)) {
      delete schema.patternProperties;
      delete schema.additionalProperties;
      delete schema.unevaluatedProperties;
    }
  });

/** OpenAPI's `nullable` means nothing to JSON Schema. */
function allowNull(schema: JsonSchema): void {
  if ([...COMBINATORS, '$ref', 'const', 'not'].some((keyword) => keyword in schema)) {
    const rules = Object.entries(schema).filter(([key]) => !['description', '$defs', 'definitions'].includes(key));
    for (const [key] of rules) delete schema[key];
    schema.anyOf = [Object.fromEntries(rules), { type: 'null' }];
    return;
  }
  if (schema.type !== undefined) schema.type = [...new Set([schema.type, 'null'].flat())];
  if (Array.isArray(schema.enum)) schema.enum = [...new Set([...schema.enum, null])];
}

/** Draft 3 has `required: true` on the property itself. */
function gatherRequired(schema: JsonSchema): void {
  const { properties, required = [] } = schema;
  const names: unknown[] = [];
  for (const [name, property] of Object.entries(isRecord(properties) ? properties : {})) {
    if (!isRecord(property) || typeof property.required !== 'boolean') continue;
    if (property.required) names.push(name);
    delete property.required;
  }
  if (Array.isArray(required) && required.length + names.length > 0)
    schema.required = [...new Set([...required, ...names])];
}

/** The API rejects a whole request for one schema that is not valid as draft 2020-12, and most are written in another. */
export const toCurrentDraft = (root: JsonSchema): JsonSchema =>
  // Input is an object, whatever the root says of null.
  rewrite({ ...root, nullable: false }, (schema) => {
    // Some languages write a keyword that is not set as null.
    for (const key of Object.keys(schema))
      if (schema[key] === null && key !== 'const' && key !== 'default') delete schema[key];
    if (schema.$schema !== CURRENT_DRAFT) delete schema.$schema;
    if (typeof schema.$id === 'string' && schema.$id.startsWith('#')) {
      if (/^#[a-z_][\w.-]*$/i.test(schema.$id)) schema.$anchor = schema.$id.slice(1);
      delete schema.$id;
    }
    if (Array.isArray(schema.items)) {
      if (schema.items.length > 0) schema.prefixItems = schema.items;
      schema.items = schema.additionalItems ?? true;
      delete schema.additionalItems;
    }
    if (typeof schema.$ref === 'string') schema.$ref = schema.$ref.replace(/\/items(?=\/\d+(\/|$))/g, '/prefixItems');
    for (const [exclusive, bound] of Object.entries(BOUNDS)) {
      if (schema[exclusive] === true && bound in schema) schema[exclusive] = schema[bound];
      if (typeof schema[exclusive] === 'boolean') delete schema[exclusive];
    }
    gatherRequired(schema);
    const { nullable } = schema;
    if (typeof nullable === 'boolean') delete schema.nullable;
    if (nullable === true) allowNull(schema);
  });

function definitionAt(root: JsonSchema, ref: unknown): unknown {
  const [, map = '', name = ''] = /^#\/(\$defs|definitions)\/([^/]+)$/.exec(String(ref)) ?? [];
  const definitions = root[map];
  return isRecord(definitions) ? definitions[name] : undefined;
}

/** `schema` and all that it combines by the given keywords or refers to, each once. */
function partsOf(root: JsonSchema, keywords: readonly string[]): JsonSchema[] {
  const parts = new Set([root]);
  for (const part of parts) {
    const inner = [definitionAt(root, part.$ref), ...keywords.flatMap((keyword) => part[keyword])];
    for (const schema of inner) if (isRecord(schema)) parts.add(schema);
  }
  return [...parts];
}

export const hasPlainRoot = (root: JsonSchema): boolean => ![...COMBINATORS, '$ref'].some((keyword) => keyword in root);

export const describesObject = (root: JsonSchema): boolean =>
  root.type === undefined
    ? partsOf(root, COMBINATORS).some(({ type, properties }) => type === 'object' || isRecord(properties))
    : [root.type].flat().includes('object');

function mergedProperties(parts: readonly JsonSchema[]): JsonSchema {
  const choices = new Map<string, Map<string, unknown>>();
  for (const [name, schema] of parts.flatMap(({ properties }) =>
    isRecord(properties) ? Object.entries(properties) : [],
  )) {
    choices.set(name, (choices.get(name) ?? new Map()).set(JSON.stringify(schema), schema));
  }
  return Object.fromEntries(
    Array.from(choices, ([name, schemas]) => [
      name,
      schemas.size > 1 ? { anyOf: [...schemas.values()] } : [...schemas.values()][0],
    ]),
  );
}

/**
 * The API takes no combinator at a schema's root. This lists the properties of all branches there, and moves the
 * combinators to a definition that the model can still read. It lets more through, so input is checked by the original.
 */
export function withPlainRoot(original: JsonSchema): JsonSchema {
  if (hasPlainRoot(original)) return original;
  const root = rewrite(original, (schema) => {
    if (typeof schema.$ref === 'string')
      schema.$ref = schema.$ref.replace(/^#(?=\/(all|any|one)Of\/)/, `#/$$defs/${RULE}`);
  });
  const { allOf, anyOf, oneOf, $ref, $defs, description, ...rest } = root;
  const required = partsOf(root, ['allOf']).flatMap((part) => part.required ?? []);
  return {
    type: 'object',
    ...rest,
    description:
      `${typeof description === 'string' ? description : ''}\nThe input must also match #/$defs/${RULE}.`.trim(),
    properties: mergedProperties(partsOf(root, COMBINATORS)),
    required: [...new Set(required)],
    $defs: { ...(isRecord($defs) && $defs), [RULE]: { allOf, anyOf, oneOf, $ref } },
  };
}
