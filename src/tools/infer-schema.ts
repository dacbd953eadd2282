import type { StandardSchemaV1 } from '@standard-schema/spec';

interface Scalars {
  string: string;
  number: number;
  integer: number;
  boolean: boolean;
  null: null;
}

type RequiredOf<S> = S extends { required: readonly (infer TName)[] } ? (string extends TName ? never : TName) : never;

type Flat<T> = { -readonly [K in keyof T]: T[K] } & {};

type ObjectOf<S> = S extends { properties: infer P }
  ? Flat<
      { [K in keyof P & RequiredOf<S>]: FromJsonSchema<P[K]> } & {
        [K in Exclude<keyof P, RequiredOf<S>>]?: FromJsonSchema<P[K]>;
      }
    >
  : Record<string, unknown>;

type OfType<TName, S> = TName extends keyof Scalars
  ? Scalars[TName]
  : TName extends 'array'
    ? (S extends { items: infer TItem } ? FromJsonSchema<TItem> : unknown)[]
    : TName extends 'object'
      ? ObjectOf<S>
      : unknown;

/** Covers what tool inputs use. Anything else, such as a `$ref`, is `unknown`. */
type FromJsonSchema<S> = S extends { const: infer TValue } | { enum: readonly (infer TValue)[] }
  ? TValue
  : S extends { anyOf: readonly (infer TBranch)[] } | { oneOf: readonly (infer TBranch)[] }
    ? FromJsonSchema<TBranch>
    : S extends { type: infer TNames }
      ? OfType<TNames extends readonly (infer TName)[] ? TName : TNames, S>
      : unknown;

/** What a schema lets through. A JSON Schema is inferred from when it is written in place or `as const`. */
export type InferSchema<TSchema> = TSchema extends StandardSchemaV1
  ? StandardSchemaV1.InferOutput<TSchema>
  : ObjectOf<TSchema>;
