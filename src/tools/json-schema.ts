import { isRecord } from '../../machines/messages/messages.ts';

export type JsonSchema = Record<string, unknown>;

const TYPES: unknown[] = ['object', 'array', 'string', 'number', 'integer', 'boolean', 'null'];
const SCHEMA_MAPS = ['properties', 'patternProperties', '$defs', 'definitions'];
const SCHEMA_LISTS = ['allOf', 'anyOf', 'oneOf', 'prefixItems'];
const SINGLE_SCHEMAS = ['items', 'additionalProperties', 'not', 'if', 'then', 'else', 'contains', 'propertyNames'];
const MOST_PROBLEMS = 10;

function pointsAtSomething(root: JsonSchema, pointer: string): boolean {
  const steps = decodeURIComponent(pointer).split('/').slice(1);
  const follow = (node: unknown, step: string): unknown =>
    typeof node === 'object' && node !== null
      ? Reflect.get(node, step.replaceAll('~1', '/').replaceAll('~0', '~'))
      : undefined;
  return steps.reduce<unknown>(follow, root) !== undefined;
}

function* flaws(schema: unknown, path: string, root: JsonSchema): Generator<string> {
  if (typeof schema === 'boolean') return;
  if (!isRecord(schema)) return yield `${path} must be a schema`;
  const { type = [], required = [], enum: values = [], $ref } = schema;
  if (![type].flat().every((name) => TYPES.includes(name))) yield `${path}.type must be one of ${TYPES.join(', ')}`;
  if (!Array.isArray(required)) yield `${path}.required must be a list of names`;
  if (!Array.isArray(values)) yield `${path}.enum must be a list`;
  if (typeof $ref === 'string' && $ref.startsWith('#/') && !pointsAtSomething(root, $ref))
    yield `${path}.$ref points at nothing`;
  for (const key of [...SCHEMA_MAPS, ...SCHEMA_LISTS, ...SINGLE_SCHEMAS]) {
    const value = schema[key];
    if (value === undefined) continue;
    const isMany = SCHEMA_MAPS.includes(key) ? isRecord(value) : Array.isArray(value);
    if (isMany)
      for (const [name, inner] of Object.entries(value ?? {})) yield* flaws(inner, `${path}.${key}.${name}`, root);
    else if (SINGLE_SCHEMAS.includes(key)) yield* flaws(value, `${path}.${key}`, root);
    else yield `${path}.${key} must be ${SCHEMA_MAPS.includes(key) ? 'an object' : 'a list'} of schemas`;
  }
}

/** The first reason why the API, or validation, could not use `schema` for a tool's input. */
export function flawOfInputSchema(schema: JsonSchema, path: string): string | undefined {
  const combinator = ['oneOf', 'anyOf', 'allOf'].find((key) => key in schema);
  if (combinator) return `${path} cannot have ${combinator} at its root. Put it under a property`;
  if (schema.type !== 'object') return `${path} must describe an object`;
  return flaws(schema, path, schema).next().value;
}

export function inputError(problems: readonly string[]): Error {
  const more = problems.length > MOST_PROBLEMS ? [`and ${problems.length - MOST_PROBLEMS} more`] : [];
  return new Error([...problems.slice(0, MOST_PROBLEMS), ...more].map((problem) => `- ${problem}`).join('\n'));
}

let library: Promise<typeof import('@cfworker/json-schema')> | undefined;

/** The validator is loaded, and the schema indexed, on the first call. */
export function jsonSchemaCheck(schema: JsonSchema): (input: unknown) => Promise<void> {
  let validator: import('@cfworker/json-schema').Validator | undefined;
  return async (input) => {
    validator ??= new (await (library ??= import('@cfworker/json-schema'))).Validator(structuredClone(schema), {
      shortCircuit: false,
    });
    const { valid, errors } = validator.validate(input);
    if (valid) return;
    // An error is reported again by each schema above it, and the deepest says most.
    const leaves = errors.filter(
      ({ keywordLocation }, at) => !errors[at + 1]?.keywordLocation.startsWith(`${keywordLocation}/`),
    );
    throw inputError(
      leaves.map(({ instanceLocation, error }) => `${instanceLocation.replace(/^#\/?/, '') || 'input'}: ${error}`),
    );
  };
}
