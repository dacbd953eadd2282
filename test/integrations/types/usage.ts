import type { AnthropicBedrock, AnthropicBedrockMantle } from '@anthropic-ai/bedrock-sdk';
import type { AnthropicVertex } from '@anthropic-ai/vertex-sdk';
import type { Client } from '@modelcontextprotocol/client';
import { createActor } from 'xstate';
import { z } from 'zod';
import { agentTool, createAgent, query } from '../../../src/index.ts';
import { mcpTools } from '../../../src/integrations/mcp/index.ts';
import { withTracing } from '../../../src/integrations/otel/index.ts';

declare const platforms: [AnthropicBedrock, AnthropicBedrockMantle, AnthropicVertex];
declare const mcp: Client;
const model = 'claude-sonnet-5-6';

for (const client of platforms) createAgent({ model, client });
// @ts-expect-error An MCP client is not a model's client.
createAgent({ model, client: mcp });

const plain = agentTool({ name: 'plain', description: '', agent: createAgent({ model, tools: () => mcpTools(mcp) }) });
withTracing(createAgent({ model, tools: [plain] }));
const child = createAgent({
  model,
  output: z.object({ celsius: z.number() }),
  system: ({ context }: { context: { user: string } }) => context.user,
});
const weather = agentTool({
  name: 'weather',
  description: '',
  agent: withTracing(child),
  inputSchema: z.object({ city: z.string() }),
  prompt: ({ city }, { user }) => `${user.trim()} asks about ${city.trim()}`,
});
const parent = createAgent({ model, tools: [plain, weather] });
createActor(parent, { input: { context: { user: 'u1' } } });
// @ts-expect-error The child's context is required of the parent.
createActor(parent, { input: {} });

for await (const event of query(createActor(withTracing(child), { input: { context: { user: 'u1' } } }), 'Oslo')) {
  if (event.type === 'result') event.output?.celsius.toFixed();
}
