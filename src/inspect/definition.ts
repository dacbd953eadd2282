import type { AnyStateMachine } from 'xstate';
import { nameOf } from './names.ts';

type Describe = (config: unknown) => unknown;

const fieldsOf = (value: unknown): Record<string, unknown> => (typeof value === 'object' ? { ...value } : {});

const asItIs: Describe = (value) => value;
const names: Describe = (oneOrMany) => [oneOrMany].flat().map(nameOf);
const parts: Describe = (oneOrMany) => [oneOrMany].flat().map(part);
const eachValue = (record: unknown, describe: Describe): object =>
  Object.fromEntries(Object.entries(fieldsOf(record)).map(([key, value]) => [key, describe(value)]));

/** The fields that are sent. It leaves out `context`, `input`, `output`, `meta` and params, where data can lie. */
const FIELDS: [string[], Describe][] = [
  [['id', 'type', 'history', 'description', 'target', 'reenter'], asItIs],
  [['initial'], (initial) => part(initial).target],
  [['guard', 'src'], nameOf],
  [['entry', 'exit', 'actions'], names],
  [['invoke', 'always', 'onDone', 'onError'], parts],
  [['on', 'after'], (record) => eachValue(record, parts)],
  [['states'], (record) => eachValue(record, part)],
];

/** A state, an invocation or a transition. */
function part(config: unknown): Record<string, unknown> {
  const fields = typeof config === 'string' ? { target: config } : fieldsOf(config);
  const described = FIELDS.flatMap(([keys, describe]) =>
    keys.filter((key) => fields[key] !== undefined).map((key) => [key, describe(fields[key])]),
  );
  return Object.fromEntries(described);
}

const definitions = new WeakMap<object, string>();

/** A chart as JSON, to any depth. */
export function definitionOf({ config }: AnyStateMachine): string {
  const definition = definitions.get(config) ?? JSON.stringify(part(config));
  definitions.set(config, definition);
  return definition;
}
