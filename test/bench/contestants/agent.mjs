import { Anthropic } from '@anthropic-ai/sdk';
import { createActor } from 'xstate';
import { createAgent, createClient, defineTool, query } from '../../../dist/src/index.js';
import { MODEL, SCHEMA } from '../workloads.mjs';

export function agentFor(baseURL, { run }, { stock, ...options } = {}) {
  const clientOptions = { baseURL, apiKey: 'dummy' };
  const client = stock ? new Anthropic(clientOptions) : createClient(clientOptions);
  const tools = ['read', 'write'].map((name) =>
    defineTool({ name, description: name, inputSchema: SCHEMA, effect: name, run }),
  );
  return createAgent({ model: MODEL, client, tools, ...options });
}

export const textOf = (event) => (event.type === 'stream_event' && event.event.delta?.text) || '';

export function checkResult({ reason, error }) {
  if (reason !== 'completed') throw new Error(`${reason}: ${error?.message}`);
}

export async function throughQuery(actor, onText) {
  for await (const event of query(actor, 'Go')) {
    if (event.type === 'result') checkResult(event);
    else onText(textOf(event));
  }
  actor.stop();
}

export function prepare(baseURL, job, variant) {
  const agent = agentFor(baseURL, job, { stock: variant === 'stock' });
  return () => throughQuery(createActor(agent).start(), job.onText);
}
