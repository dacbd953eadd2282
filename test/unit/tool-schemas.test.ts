import { betaTool } from '@anthropic-ai/sdk/helpers/beta/json-schema';
import { describe, expect, it } from 'vitest';
import { z } from 'zod';
import { defineTool } from '../../src/index.ts';
import { toToolset } from '../../src/tools/toolset.ts';

const run = () => 'ok';
const object = (properties, more = {}) => ({ type: 'object', properties, ...more });
const own = (inputSchema, params = {}, more = {}) => defineTool({ name: 't', inputSchema, params, run, ...more });
const runnable = (inputSchema, params = {}, more = {}) =>
  toToolset([{ ...betaTool({ name: 't', description: 'd', inputSchema, run, ...params }), ...more }]).get('t').tool;
const accepts = (tool, inputs) =>
  Promise.all(
    inputs.map((input) =>
      tool.parse(input).then(
        () => true,
        () => false,
      ),
    ),
  );
const deep = (levels) => Array.from({ length: levels }).reduce((inner) => object({ inner }), {});

describe.each([
  ['defineTool', own],
  ['a runnable tool', runnable],
])('%s', (_, make) => {
  it('mends older drafts and OpenAPI, and checks input by the result', async () => {
    const properties = {
      pair: { type: 'array', items: [{ type: 'number' }], description: null },
      size: { type: 'number', minimum: 0, exclusiveMinimum: true, required: true },
      mode: { type: 'string', enum: ['a'], nullable: true },
      nullable: { $ref: '#word', nullable: true },
    };
    const definitions = { word: { $id: '#word', type: 'string' } };
    const tool = make(object(properties, { $schema: 'http://json-schema.org/draft-04/schema#', definitions }));
    expect(tool.definition.input_schema).toEqual({
      type: 'object',
      required: ['size'],
      definitions: { word: { $anchor: 'word', type: 'string' } },
      properties: {
        pair: { type: 'array', prefixItems: [{ type: 'number' }], items: true },
        size: { type: 'number', minimum: 0, exclusiveMinimum: 0 },
        mode: { type: ['string', 'null'], enum: ['a', null] },
        nullable: { anyOf: [{ $ref: '#word' }, { type: 'null' }] },
      },
    });
    const inputs = [{ size: 1, mode: null, nullable: null }, { size: 0 }, {}, { size: 1, nullable: 1 }];
    expect(await accepts(tool, inputs)).toEqual([true, false, false, false]);
  });

  it('flattens a union at the root, and still checks it', async () => {
    const tool = make({ type: 'object', oneOf: ['a', 'b'].map((key) => object({ [key]: {} }, { required: [key] })) });
    expect(tool.definition.input_schema).not.toHaveProperty('oneOf');
    expect(await accepts(tool, [{ a: 1 }, { a: 1, b: 1 }])).toEqual([true, false]);
  });

  it('follows a reference by an $id of the same schema', async () => {
    const $defs = { n: { $id: 'n.json', type: 'number' } };
    const tool = make(object({ a: { $ref: 'n.json' } }, { $id: 'https://example.com/t.json', $defs }));
    expect(await accepts(tool, [{ a: 1 }, { a: 'one' }])).toEqual([true, false]);
  });

  it('closes every object of a strict tool, and checks the limits that the API cannot', async () => {
    const rows = { type: 'array', items: object({ n: { type: 'integer', minimum: 1 } }) };
    const tool = make(object({ rows }), { strict: true });
    const closed = { additionalProperties: false };
    const n = { type: 'integer', description: '{minimum: 1}' };
    expect(tool.definition.input_schema).toEqual(object({ rows: { ...rows, items: object({ n }, closed) } }, closed));
    expect(await accepts(tool, [{ rows: [{ n: 1 }] }, { rows: [{ n: 0 }] }])).toEqual([true, false]);
    expect(make({ type: 'object' }, { strict: true }).definition.input_schema).toEqual(object({}, closed));
  });

  it.each(
    [
      [/property named "filter\[id\]"/, object({ 'filter[id]': {} })],
      [/property named "\$top"/, { type: 'object', anyOf: [object({ $top: {} })] }],
      [/a\.\$ref points outside the schema/, object({ a: { $ref: 'other.json#/Foo' } })],
      [/a\.\$ref points at nothing/, object({ a: { $ref: '#missing' } })],
      [/a\.\$ref leads back to itself/, object({ a: { $ref: '#/properties/a' } })],
      [/a\.maxLength must be a whole number/, object({ a: { maxLength: '5' } })],
      [/nested more than 128 levels/, deep(20_000)],
      [/strict, cannot have an object with free keys/, object({ a: { type: 'object' } }), { strict: true }],
      [/strict, cannot be recursive/, object({ a: { type: 'array', items: { $ref: '#' } } }), { strict: true }],
      [/strict, cannot have a union/, { type: 'object', anyOf: [object({})] }, { strict: true }],
    ].map(([problem, schema, params]) => [problem, () => make(schema, params)]),
  )('refuses with %s', (problem, define) => {
    expect(define).toThrow(problem);
  });

  it('carries polls, which must be a boolean', () => {
    expect(make(object({}), {}, { polls: true }).polls).toBe(true);
    expect(() => make(object({}), {}, { polls: 'yes' })).toThrow(/polls of tool "t" must be true or false/);
  });
});

it('takes a union of Zod objects, and a strict Zod object', async () => {
  const union = own(z.union([z.object({ a: z.string() }), z.object({ b: z.number() })]));
  expect(Object.keys(union.definition.input_schema.properties)).toEqual(['a', 'b']);
  expect(await accepts(union, [{ b: 1 }, { b: 'one' }])).toEqual([true, false]);
  const strict = own(z.object({ at: z.object({ city: z.string() }).nullable() }), { strict: true });
  expect(JSON.stringify(strict.definition).match(/"additionalProperties":false/g)).toHaveLength(2);
});

it('refuses a pattern that would fail every input, unless the tool may check it itself', async () => {
  const schema = object({ a: { type: 'string', pattern: '(?P<w>a)' } });
  expect(() => own(schema)).toThrow(/properties\.a has a pattern that JavaScript cannot compile/);
  expect(await accepts(runnable(schema), [{ a: 'a' }])).toEqual([true]);
});
