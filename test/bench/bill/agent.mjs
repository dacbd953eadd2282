// Default settings throughout.
import { Anthropic } from '@anthropic-ai/sdk';
import { Client, InMemoryTransport } from '@modelcontextprotocol/client';
import { createActor } from 'xstate';
import { createAgent, createClient, defineTool, query } from '../../../dist/src/index.js';
import { mcpTools } from '../../../dist/src/integrations/mcp/index.js';
import { checkResult } from '../contestants/agent.mjs';
import { MODEL } from './workloads.mjs';

async function throughMcp(tools, defer) {
  const [near, far] = InMemoryTransport.createLinkedPair();
  const serverInfo = { name: 'bench', version: '1' };
  const answers = {
    initialize: ({ protocolVersion }) => ({ protocolVersion, capabilities: { tools: {} }, serverInfo }),
    'tools/list': () => ({
      tools: tools.map(({ name, description, schema }) => ({ name, description, inputSchema: schema })),
    }),
    'tools/call': ({ name }) => ({ content: [{ type: 'text', text: tools.find((tool) => tool.name === name).run() }] }),
  };
  far.onmessage = ({ id, method, params }) =>
    id !== undefined && far.send({ jsonrpc: '2.0', id, result: answers[method](params) });
  await far.start();
  const client = new Client(serverInfo);
  await client.connect(near);
  return mcpTools(client, { defer });
}

export async function prepare(options, { system, tools, mcp, defer, webSearch }, variant) {
  const own = mcp
    ? await throughMcp(tools, defer)
    : tools.map(({ schema, ...tool }) => defineTool({ ...tool, inputSchema: schema }));
  const agent = createAgent({
    model: MODEL,
    client: variant === 'stock' ? new Anthropic(options) : createClient(options),
    system,
    tools: webSearch ? [{ type: 'web_search_20250305', name: 'web_search' }] : own,
  });
  return () => {
    const actor = createActor(agent).start();
    return {
      async ask(prompt, settings) {
        if (settings) actor.send({ type: 'configure', ...settings });
        checkResult((await Array.fromAsync(query(actor, prompt))).at(-1));
      },
      async compact() {
        const result = new Promise((resolve) => actor.on('result', resolve));
        actor.send({ type: 'compact' });
        checkResult(await result);
      },
    };
  };
}
