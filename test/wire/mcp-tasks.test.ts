import { Client, StreamableHTTPClientTransport } from '@modelcontextprotocol/client';
import { TASKS_EXTENSION_ID, TasksClientExtension } from '@modelcontextprotocol/client/ext/tasks';
import { expect, it, onTestFinished, vi } from 'vitest';
import { mcpTools } from '../../src/integrations/mcp/index.ts';
import { toolUse } from '../../src/testing/index.ts';
import { serve } from '../support/loopback.ts';
import { ofType, open, resultsIn } from '../support/session.ts';

const object = (properties = {}) => ({ type: 'object', properties });
const header = (name, type = 'string') => ({ type, 'x-mcp-header': name });
const TIME = '2026-01-01T00:00:00Z';
const TASK = { taskId: 'job', createdAt: TIME, lastUpdatedAt: TIME, ttlMs: null, pollIntervalMs: 1 };
const WORKING = { status: 'working', statusMessage: 'Half way' };

/** A server of protocol 2026-07-28 whose calls become a task that goes through `states`, and stays in the last. */
async function connect(tools, states = []) {
  const requests = [];
  const listing = { ttlMs: 0, cacheScope: 'private' };
  const capabilities = { tools: {}, extensions: { [TASKS_EXTENSION_ID]: {} } };
  const answers = {
    'server/discover': () => ({ ...listing, supportedVersions: ['2026-07-28'], capabilities }),
    'tools/list': () => ({ ...listing, tools }),
    'tools/call': () => ({ ...TASK, resultType: 'task', status: 'working' }),
    'tasks/get': () => ({ ...TASK, ...(states.length > 1 ? states.shift() : states[0]) }),
    'tasks/cancel': () => ({}),
  };
  const server = await serve({
    async fetch(_, { body, headers }) {
      const { id, method } = JSON.parse(body);
      requests.push({ method, region: new Headers(headers).get('mcp-param-region') });
      if (id === undefined) return new Response(null, { status: 202 });
      return Response.json({ jsonrpc: '2.0', id, result: { resultType: 'complete', ...answers[method]() } });
    },
  });
  const options = { versionNegotiation: { mode: 'auto' }, extensions: [new TasksClientExtension()] };
  const client = new Client({ name: 'test', version: '1' }, options);
  await client.connect(new StreamableHTTPClientTransport(new URL(server.baseURL)));
  onTestFinished(() => client.close().then(() => server.close()));
  return { client, sent: (method) => requests.filter((request) => request.method === method) };
}

async function runTask(states, onEvent?) {
  const { client, sent } = await connect([{ name: 'job', inputSchema: object({ region: header('Region') }) }], states);
  const { ask, actor } = await open([[toolUse('job', { region: 'eu' })], 'Done'], { tools: await mcpTools(client) });
  const events = await ask('Go', { onEvent: (event) => onEvent?.(event, actor) });
  return { sent, events, result: resultsIn(events)[0] };
}

it('follows a task to its result, with its messages as progress', async () => {
  const content = [{ type: 'text', text: 'Built' }];
  const { sent, events, result } = await runTask([WORKING, WORKING, { status: 'completed', result: { content } }]);
  expect([result.content, result.is_error]).toEqual([content, undefined]);
  expect(ofType(events, 'progress').map(({ data }) => data.message)).toEqual(['Half way']);
  expect(sent('tools/call')).toMatchObject([{ region: 'eu' }]);
});

it.each([
  [{ status: 'failed', error: { code: -32603, message: 'Disk full' } }, /task failed: Disk full/],
  [{ status: 'cancelled' }, /cancelled the task/],
  [{ status: 'completed', result: { isError: true, content: [{ type: 'text', text: 'No' }] } }, /No/],
  [{ status: 'input_required', inputRequests: {} }, /asks for input.*may still take effect/],
])('gives an error result for a task that ends as %j', async (state, problem) => {
  const { result } = await runTask([state]);
  expect([result.is_error, JSON.stringify(result.content)]).toEqual([true, expect.stringMatching(problem)]);
});

it('cancels the task on an abort', async () => {
  const { sent } = await runTask([WORKING], ({ type }, actor) => type === 'progress' && actor.send({ type: 'abort' }));
  await vi.waitFor(() => expect(sent('tasks/cancel')).toHaveLength(1));
});

it('leaves out each tool whose headers are declared wrongly', async () => {
  const schemas = {
    good: object({ at: object({ region: header('Region') }) }),
    name: object({ a: header('Two words') }),
    type: object({ a: header('A', 'number') }),
    twice: object({ a: header('A'), b: header('a') }),
    place: object({ list: { type: 'array', items: header('A') } }),
  };
  const { client } = await connect(Object.entries(schemas).map(([name, inputSchema]) => ({ name, inputSchema })));
  const skipped = [];
  const tools = await mcpTools(client, { onSkip: ({ name }) => skipped.push(name) });
  expect([tools.map(({ name }) => name), skipped]).toEqual([['good'], ['name', 'type', 'twice', 'place']]);
});
