import { isRecord, type JsonSchema } from '../../integration.ts';

/** Keywords whose values are data, and keywords whose keys are names. Anything else holds schemas or plain values. */
const DATA = ['const', 'default', 'enum', 'examples'];
const MAPS = ['properties', 'patternProperties', '$defs', 'definitions', 'dependentSchemas', 'dependencies'];
const COMBINATORS = ['allOf', 'anyOf', 'oneOf'];
const BOUNDS = { exclusiveMinimum: 'minimum', exclusiveMaximum: 'maximum' };
const RULE = 'inputRule';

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

/** Most servers write draft-07, and the API rejects a whole request for one schema that is not valid as draft 2020-12. */
export const toCurrentDraft = (root: JsonSchema): JsonSchema =>
  rewrite(root, (schema) => {
    delete schema.$schema;
    if (Array.isArray(schema.items)) {
      Object.assign(schema, { prefixItems: schema.items, items: schema.additionalItems ?? true });
      delete schema.additionalItems;
    }
    if (typeof schema.$ref === 'string') schema.$ref = schema.$ref.replace(/\/items(?=\/\d+(\/|$))/g, '/prefixItems');
    for (const [exclusive, bound] of Object.entries(BOUNDS)) {
      if (schema[exclusive] === true && bound in schema) schema[exclusive] = schema[bound];
      if (typeof schema[exclusive] === 'boolean') delete schema[exclusive];
    }
    // A pattern in another language's syntax would fail every input here. The server still checks it.
    if (typeof schema.pattern === 'string' && !compiles(schema.pattern)) delete schema.pattern;
    if (isRecord(schema.patternProperties) && !Object.keys(schema.patternProperties).every(compiles)) {
      delete schema.patternProperties;
      delete schema.additionalProperties;
      delete schema.unevaluatedProperties;
    }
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
  if (![...COMBINATORS, '$ref'].some((keyword) => keyword in original)) return { type: 'object', ...original };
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
