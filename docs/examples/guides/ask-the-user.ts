import { createInterface } from 'node:readline/promises';
import { createAgent, defineTool, query } from 'agentchart';
import { createActor } from 'xstate';
import { z } from 'zod';

const inputSchema = z.object({ question: z.string() });
const askUser = defineTool({
  name: 'ask_user',
  description: 'Ask the user for something that only they know',
  inputSchema,
  outputSchema: z.string(),
  run: 'host',
});

const actor = createActor(createAgent({ model: 'claude-sonnet-5-6', tools: [askUser] })).start();
using terminal = createInterface({ input: process.stdin, output: process.stdout });

for await (const event of query(actor, 'Write a complaint about my order.')) {
  if (event.type === 'tool_request') {
    const { question } = inputSchema.parse(event.input);
    actor.send({ type: 'respond', toolUseId: event.toolUseId, output: await terminal.question(`${question} `) });
  }
  if (event.type === 'result') console.log(event.error?.message ?? event.text);
}
