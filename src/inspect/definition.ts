import type { AnyStateMachine } from 'xstate';
import { nameOf } from './names.ts';

type Fields = Readonly<Record<string, unknown>>;

const fieldsOf = (value: unknown): Fields => (typeof value === 'object' ? { ...value } : {});

const each = <T>(oneOrMany: unknown, describe: (one: unknown) => T): T[] | undefined =>
  oneOrMany === undefined ? undefined : [oneOrMany].flat().map(describe);

const eachValue = <T>(record: unknown, describe: (value: unknown) => T): Record<string, T> | undefined =>
  record === undefined
    ? undefined
    : Object.fromEntries(Object.entries(fieldsOf(record)).map(([key, value]) => [key, describe(value)]));

function transition(config: unknown): Fields {
  if (typeof config === 'string') return { target: config };
  const { target, guard, actions, reenter, description } = fieldsOf(config);
  return { target, guard: guard && nameOf(guard), actions: each(actions, nameOf), reenter, description };
}

const transitions = (config: unknown): Fields[] | undefined => each(config, transition);

function invocation(config: unknown): Fields {
  const { id, src, onDone, onError } = fieldsOf(config);
  return { id, src: nameOf(src), onDone: transitions(onDone), onError: transitions(onError) };
}

function state(config: unknown): Fields {
  const { id, type, history, description, initial, entry, exit, invoke, on, after, always, onDone, states } =
    fieldsOf(config);
  return {
    id,
    type,
    history,
    description,
    initial: transition(initial).target,
    entry: each(entry, nameOf),
    exit: each(exit, nameOf),
    invoke: each(invoke, invocation),
    on: eachValue(on, transitions),
    after: eachValue(after, transitions),
    always: transitions(always),
    onDone: transitions(onDone),
    states: eachValue(states, state),
  };
}

const definitions = new WeakMap<object, string>();

/** A chart as JSON, to any depth. It leaves out `context`, `input`, `output`, `meta` and params, where data can lie. */
export function definitionOf({ config }: AnyStateMachine): string {
  const definition = definitions.get(config) ?? JSON.stringify(state(config));
  definitions.set(config, definition);
  return definition;
}
