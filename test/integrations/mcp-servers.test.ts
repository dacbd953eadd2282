import { mkdtemp, readFile, realpath, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Client } from '@modelcontextprotocol/client';
import { StdioClientTransport } from '@modelcontextprotocol/client/stdio';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { mcpTools } from '../../src/integrations/mcp/index.ts';
import { toolUse } from '../../src/testing/index.ts';
import { ofType, open, resultsIn } from '../support/session.ts';

async function connect(server, ...args) {
  const script = join(import.meta.dirname, '../../node_modules/@modelcontextprotocol', server, 'dist/index.js');
  const client = new Client({ name: 'agentchart-test', version: '1' });
  await client.connect(
    new StdioClientTransport({ command: process.execPath, args: [script, ...args], stderr: 'ignore' }),
  );
  return client;
}

async function call(tools, ...calls) {
  const events = await (await open([calls, 'Done'], { tools })).ask('Go');
  expect(events.result.reason).toBe('completed');
  return resultsIn(events);
}

describe('server-everything over stdio', () => {
  let client;
  let tools;
  const skipped = [];
  beforeAll(async () => {
    client = await connect('server-everything', 'stdio');
    tools = await mcpTools(client, { onSkip: (tool) => skipped.push(tool) });
  });
  afterAll(() => client.close());

  it('offers every tool but the one that must run as a task', async () => {
    expect(skipped).toEqual([{ name: 'simulate-research-query', reason: expect.stringContaining('MCP task') }]);
    expect(tools).toHaveLength((await client.listTools()).tools.length - 1);
    expect(new Set(tools.map(({ effect }) => effect))).toEqual(new Set(['write']));
  });

  it('returns text, an image, data, links and resources in requests that the API takes', async () => {
    const [sum, image, data, links, blob, invalid] = await call(
      tools,
      toolUse('get-sum', { a: 2, b: 3 }),
      toolUse('get-tiny-image', {}),
      toolUse('get-structured-content', { location: 'Chicago' }),
      toolUse('get-resource-links', { count: 2 }),
      toolUse('get-resource-reference', { resourceType: 'Blob', resourceId: 1 }),
      toolUse('get-sum', { a: 'two' }),
    );
    expect(sum.content[0].text).toContain('5');
    expect(image.content.find(({ type }) => type === 'image').source).toMatchObject({ media_type: 'image/png' });
    expect(data.content.map(({ text }) => JSON.parse(text))).toMatchObject([{ temperature: expect.any(Number) }]);
    expect(links.content.filter(({ text }) => text.startsWith('Resource link: demo://'))).toHaveLength(2);
    expect(JSON.stringify(blob.content)).toContain('Resource 1: This is a base64 blob');
    expect(invalid).toMatchObject({ is_error: true, content: expect.stringContaining('Invalid input') });
  });

  it('reports progress, stops at an abort, and serves the next call', async () => {
    const script = [[toolUse('trigger-long-running-operation', { duration: 60, steps: 1200 })]];
    const { actor, ask } = await open(script, { tools });
    const events = await ask('Go', { onEvent: ({ type }) => type === 'progress' && actor.send({ type: 'abort' }) });
    expect(ofType(events, 'progress')[0].data).toMatchObject({ progress: 1, total: 1200 });
    expect(events.result.reason).toBe('aborted_tools');
    expect((await call(tools, toolUse('echo', { message: 'still here' })))[0].content[0].text).toContain('still here');
  });
});

describe('server-filesystem over stdio', () => {
  let client;
  let tools;
  let root;
  const skipped = [];
  beforeAll(async () => {
    root = await realpath(await mkdtemp(join(tmpdir(), 'agentchart-mcp-')));
    client = await connect('server-filesystem', root);
    tools = await mcpTools(client, { prefix: 'fs', trusted: true, onSkip: (tool) => skipped.push(tool) });
  });
  afterAll(async () => {
    await client.close();
    await rm(root, { recursive: true });
  });

  it('offers every tool, with the effect that it hints at', () => {
    expect(skipped).toEqual([]);
    expect(Object.fromEntries(tools.map(({ name, effect }) => [name, effect]))).toMatchObject({
      fs__read_text_file: 'read',
      fs__write_file: 'idempotent',
      fs__edit_file: 'write',
    });
  });

  it('writes, edits and reads a file in order, and reports one that is missing', async () => {
    const path = join(root, 'note.txt');
    const [, , read, missing] = await call(
      tools,
      toolUse('fs__write_file', { path, content: 'héllo' }),
      toolUse('fs__edit_file', { path, edits: [{ oldText: 'héllo', newText: 'wörld' }] }),
      toolUse('fs__read_text_file', { path }),
      toolUse('fs__read_text_file', { path: join(root, 'missing.txt') }),
    );
    expect(read.content).toEqual([{ type: 'text', text: 'wörld' }]);
    expect(await readFile(path, 'utf8')).toBe('wörld');
    expect(missing).toMatchObject({ is_error: true, content: [{ text: expect.stringContaining('ENOENT') }] });
  });

  it('returns an image once, as an image', async () => {
    const path = join(root, 'dot.png');
    await writeFile(path, 'AAAA', 'base64');
    const [{ content }] = await call(tools, toolUse('fs__read_media_file', { path }));
    expect(content).toEqual([{ type: 'image', source: { type: 'base64', media_type: 'image/png', data: 'AAAA' } }]);
  });
});
