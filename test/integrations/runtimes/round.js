import { Anthropic } from '@anthropic-ai/sdk';
import { createAgent, createClient, defineTool, query } from 'agentchart';
import { createActor } from 'xstate';

const add = defineTool({
  name: 'add',
  description: 'Add two numbers',
  inputSchema: { type: 'object', properties: { a: { type: 'number' }, b: { type: 'number' } }, required: ['a', 'b'] },
  effect: 'read',
  run: ({ a, b }) => String(a + b),
});

async function ask(client) {
  const actor = createActor(createAgent({ model: 'm', client, tools: [add] })).start();
  const events = await Array.fromAsync(query(actor, 'Add them'));
  actor.stop();
  const { reason, text, error } = events.at(-1);
  return { reason, text, error, streamed: events.map(({ event }) => event?.delta?.text ?? '').join('') };
}

/** Prints what each kind of client makes of one tool round. */
export async function printRounds(baseURL) {
  const options = { apiKey: 'dummy', baseURL };
  console.log(JSON.stringify({ own: await ask(createClient(options)), stock: await ask(new Anthropic(options)) }));
}
