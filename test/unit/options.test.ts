import { expect, it } from 'vitest';
import { z } from 'zod';
import { ConfigurationError, createAgent, defineTool } from '../../src/index.ts';

const run = () => 'ok';
const withSchema = (inputSchema) => () => defineTool({ name: 'grep', inputSchema, run });
const withOptions = (options) => () => createAgent({ model: 'm', ...options });
const forcing = (name) => ({ tool_choice: { type: 'tool', name } });
const budget = (budget_tokens) => ({ thinking: { type: 'enabled', budget_tokens } });
const grep = withSchema({ type: 'object' })();

it.each([
  [() => createAgent(), 'options must be an object.'],
  [() => createAgent({}), /^model must be a model id/],
  [withOptions({ tools: [grep, grep] }), 'tools has two tools named "grep".'],
  [
    withOptions({ tools: [{ name: 'bare', input_schema: { type: 'object' } }] }),
    /^tools\[0\] must come from defineTool/,
  ],
  [withOptions({ thinking: { type: 'adaptive' } }), 'thinking is not an option. Request parameters go in params.'],
  [withOptions({ params: { max_tokens: 5 } }), 'params.max_tokens is set by the loop. Use maxTokens.'],
  [withOptions({ tools: [grep], params: forcing('gerp') }), /^params\.tool_choice names "gerp".*It has: grep/],
  [withOptions({ params: forcing('grep') }), /names "grep".*It has: none/],
  [withOptions({ tools: [grep], fallbackModel: { model: 'b', params: forcing('gerp') } }), /names "gerp"/],
  [withOptions({ params: budget(32_000) }), /budget_tokens \(32000\) must be below maxTokens \(32000\) for m/],
  [withOptions({ params: budget(4_000), fallbackModel: { model: 'b', maxTokens: 2_000 } }), /\(2000\) for b/],
  [
    withOptions({ compaction: { summaryModel: { model: 's', maxTokens: 2_000, params: budget(4_000) } } }),
    /\(2000\) for s/,
  ],
  [withOptions({ maxTurns: 0 }), 'maxTurns must be a whole number from 1.'],
  [withOptions({ maxCostUsd: Number.NaN }), 'maxCostUsd must be a number above 0.'],
  [withOptions({ fallbackModel: ['a', { maxTokens: 5 }] }), /^fallbackModel\[1\]\.model must be a model id/],
  [withOptions({ prices: { m: { input: 1 } } }), 'prices[m].output must be a number from 0.'],
  [withOptions({ compaction: { snip: true } }), 'compaction.snip must be a function or false.'],
  [withOptions({ client: { apiKey: 'secret' } }), 'client must be an Anthropic SDK client.'],
  [
    withOptions({ output: z.object({ tags: z.record(z.string(), z.number()) }) }),
    /^output cannot have an object with free keys/,
  ],
  [withOptions({ output: z.object({ anything: z.any() }) }), /^output cannot be enforced by the API/],
  [withOptions({ output: z.string() }), 'output must describe an object.'],
  [() => defineTool({ name: 'no spaces', inputSchema: {}, run }), /name must be 1 to 64 letters/],
  [() => defineTool({ name: 'grep', inputSchema: {}, effect: 'readonly', run }), /^effect of tool "grep" must be/],
  [withSchema(undefined), /"grep": inputSchema must be a Standard Schema or a JSON Schema/],
  [withSchema(z.union([z.string(), z.number()])), /inputSchema must describe an object/],
  [withSchema(z.object({ when: z.date() })), /inputSchema cannot be written as JSON Schema/],
  [
    withSchema({ type: 'object', properties: { a: { type: 'strng' } } }),
    /inputSchema\.properties\.a\.type must be one of/,
  ],
  [withSchema({ type: 'object', properties: { a: 'string' } }), /inputSchema\.properties\.a must be a schema/],
  [withSchema({ type: 'object', properties: { a: { $ref: '#/$defs/b' } } }), /\$ref points at nothing/],
  [withSchema({ type: 'object', required: 'a' }), /inputSchema\.required must be a list/],
])('throws for bad configuration number %#, and names the field', (make, message) => {
  expect(make).toThrow(ConfigurationError);
  expect(make).toThrow(message);
});

it.each([
  ["a forced tool of a factory's", { tools: () => [grep], params: forcing('grep') }],
  [
    'a forced member of a toolset',
    { tools: [{ type: 'mcp_toolset', mcp_server_name: 'wiki' }], params: forcing('find') },
  ],
  ['a budget just below maxTokens', { maxTokens: 2_000, params: budget(1_999) }],
  ['a budget for a whole turn', { params: { ...budget(64_000), betas: ['interleaved-thinking-2025-05-14'] } }],
  [
    'a budget that the summary model does not get',
    { params: budget(4_000), compaction: { summaryModel: { model: 's', maxTokens: 2_000 } } },
  ],
])('takes %s', (_, options) => {
  expect(withOptions(options)).not.toThrow();
});

it('validates with references, older drafts and formats that it does not know', async () => {
  const { parse } = withSchema({
    $schema: 'http://json-schema.org/draft-07/schema#',
    type: 'object',
    properties: { at: { $ref: '#/definitions/point' }, id: { type: 'string', format: 'ticket' } },
    definitions: { point: { type: 'array', items: [{ type: 'number' }, { type: 'number' }] } },
  })();
  await expect(parse({ at: [1, 2], id: 'x' })).resolves.toEqual({ at: [1, 2], id: 'x' });
  await expect(parse({ at: [1, 'two'] })).rejects.toThrow(/^- at\/1: .*number/);
});
