import { isRecord } from '../../machines/messages/messages.ts';
import type { JsonSchema } from './json-schema.ts';

const TYPES: unknown[] = ['object', 'array', 'string', 'number', 'integer', 'boolean', 'null'];
const SCHEMA_MAPS = ['properties', 'patternProperties', 'dependentSchemas', '$defs', 'definitions'];
const SCHEMA_LISTS = ['allOf', 'anyOf', 'oneOf', 'prefixItems'];
const SINGLE_SCHEMAS = [
  ...['items', 'contains', 'unevaluatedItems', 'not', 'if', 'then', 'else'],
  ...['additionalProperties', 'unevaluatedProperties', 'propertyNames'],
];

const isString = (value: unknown): boolean => typeof value === 'string';

/** What draft 2020-12 asks of each keyword's value. The API rejects a whole request for one that is wrong. */
const KEYWORDS: [keywords: string[], what: string, holds: (value: unknown) => boolean][] = [
  [['type'], `one of ${TYPES.join(', ')}`, (value) => [value].flat().every((name) => TYPES.includes(name))],
  [['required'], 'a list of names', (value) => Array.isArray(value) && value.every(isString)],
  [['enum', 'examples'], 'a list', Array.isArray],
  [['title', 'description', 'format', 'pattern', '$ref', '$id', '$anchor'], 'a string', isString],
  [['minimum', 'maximum', 'exclusiveMinimum', 'exclusiveMaximum'], 'a number', Number.isFinite],
  [['multipleOf'], 'a number above 0', (value) => typeof value === 'number' && value > 0],
  [
    ['minLength', 'maxLength', 'minItems', 'maxItems', 'minProperties', 'maxProperties'],
    'a whole number from 0',
    (value) => Number.isInteger(value) && Number(value) >= 0,
  ],
  [['uniqueItems', 'deprecated', 'readOnly', 'writeOnly'], 'true or false', (value) => typeof value === 'boolean'],
  [SCHEMA_MAPS, 'an object of schemas', isRecord],
  [SCHEMA_LISTS, 'a list of schemas', (value) => Array.isArray(value) && value.length > 0],
];
const RULES = new Map(KEYWORDS.flatMap(([keywords, what, holds]) => keywords.map((key) => [key, { what, holds }])));

export interface SchemaPart {
  schema: unknown;
  /** The keys that lead to it. */
  path: string[];
  /** What its references are relative to. */
  base: string;
}

/** Stands in for the address of a schema that has no `$id`. Nothing is ever fetched. */
const NO_ID = 'schema:/root';

const addressOf = (reference: unknown, base: string): string =>
  (typeof reference === 'string' && URL.parse(reference, base)?.href.split('#')[0]) || base;

/** `schema` and every schema inside it. */
export function* partsOfSchema(schema: unknown, path: string[] = [], outer: string = NO_ID): Generator<SchemaPart> {
  if (!isRecord(schema)) return yield { schema, path, base: outer };
  const base = addressOf(schema.$id, outer);
  yield { schema, path, base };
  for (const [key, value] of Object.entries(schema)) {
    if (SINGLE_SCHEMAS.includes(key)) yield* partsOfSchema(value, [...path, key], base);
    else if (SCHEMA_MAPS.includes(key) || SCHEMA_LISTS.includes(key))
      for (const [name, inner] of Object.entries(Object(value)))
        yield* partsOfSchema(inner, [...path, key, name], base);
  }
}

const stepInto = (node: unknown, step: string): unknown => {
  const key = step.replaceAll('~1', '/').replaceAll('~0', '~');
  return typeof node === 'object' && node !== null && Object.hasOwn(node, key) ? Reflect.get(node, key) : undefined;
};

/** What `$ref` names among `parts`, which are those of one whole schema. */
export function targetOf($ref: string, from: string, parts: readonly SchemaPart[]): unknown {
  const [address, fragment = ''] = $ref.split('#');
  const wanted = address ? URL.parse(address, from)?.href : from;
  if (/^[^/]/.test(fragment)) {
    const isAnchor = ({ schema, base }: SchemaPart): boolean =>
      base === wanted && isRecord(schema) && [schema.$anchor, schema.$dynamicAnchor].includes(fragment);
    return parts.find(isAnchor)?.schema;
  }
  const resource = parts.find(({ base }) => base === wanted)?.schema;
  return decodeURIComponent(fragment).split('/').slice(1).reduce(stepInto, resource);
}

function flawOfReference(start: JsonSchema, base: string, parts: readonly SchemaPart[]): string | undefined {
  const seen = new Set<unknown>();
  for (let at: unknown = start; isRecord(at) && typeof at.$ref === 'string'; ) {
    if (seen.has(at)) return 'leads back to itself';
    seen.add(at);
    const { $ref } = at;
    at = targetOf($ref, base, parts);
    if (at === undefined && seen.size === 1)
      return $ref.startsWith('#') ? 'points at nothing' : `points outside the schema, at ${JSON.stringify($ref)}`;
  }
  return undefined;
}

/** The first reason why the API, or validation, could not use `root`. */
export function flawOfSchema(root: JsonSchema, field: string): string | undefined {
  const parts = [...partsOfSchema(root)];
  for (const { schema, path, base } of parts) {
    if (typeof schema === 'boolean') continue;
    const place = [field, ...path].join('.');
    if (!isRecord(schema)) return `${place} must be a schema`;
    for (const [key, value] of Object.entries(schema)) {
      const rule = RULES.get(key);
      if (rule && !rule.holds(value)) return `${place}.${key} must be ${rule.what}`;
    }
    const flaw = flawOfReference(schema, base, parts);
    if (flaw) return `${place}.$ref ${flaw}`;
  }
  return undefined;
}
