import { join } from 'node:path';
import { Client } from '@modelcontextprotocol/client';
import { StdioClientTransport } from '@modelcontextprotocol/client/stdio';
import { agentTool, createAgent, defineTool, memoryStore } from 'agentchart';
import { mcpTools } from 'agentchart/mcp';
import { z } from 'zod';

const server = join(import.meta.dirname, '../../../node_modules/@modelcontextprotocol/server-filesystem/dist/index.js');
// Like most such modules, it never closes the connection.
const files = new Client({ name: 'own-agent', version: '1' });
await files.connect(new StdioClientTransport({ command: process.execPath, args: [server, '.'], stderr: 'ignore' }));

const ask = (name, outputSchema) =>
  defineTool({ name, description: name, inputSchema: z.object({ question: z.string() }), outputSchema, run: 'host' });
const ship = defineTool({ name: 'ship', description: 'Ship', inputSchema: z.object({}), run: () => 'Shipped' });
const helper = createAgent({ model: 'claude-sonnet-5-6', tools: [ship] });

export default createAgent({
  model: 'claude-opus-5-6',
  system: 'You run a shop.',
  store: { ...memoryStore(), append: () => Promise.reject(new Error('This store is for production.')) },
  canUseTool: ({ name }) => (name === 'ship' ? 'ask' : 'allow'),
  tools: [
    ...(await mcpTools(files, { include: (name) => name === 'read_text_file' })),
    ask('ask_text', z.string()),
    ask('ask_count', z.number()),
    ship,
    agentTool({ name: 'helper', description: 'Helps', agent: helper }),
  ],
});
