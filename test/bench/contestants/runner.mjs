import { Anthropic } from '@anthropic-ai/sdk';
import { betaTool } from '@anthropic-ai/sdk/helpers/beta/json-schema';
import { MODEL, SCHEMA } from '../workloads.mjs';

export function prepare(baseURL, { run, onText }) {
  const client = new Anthropic({ baseURL, apiKey: 'dummy' });
  const tools = ['read', 'write'].map((name) => betaTool({ name, description: name, inputSchema: SCHEMA, run }));
  return async () => {
    const messages = [{ role: 'user', content: 'Go' }];
    const params = {
      model: MODEL,
      max_tokens: 32_000,
      messages,
      tools,
      stream: true,
      runToolsEagerly: true,
      thread: false,
    };
    for await (const stream of client.beta.messages.toolRunner(params)) {
      for await (const event of stream) onText(event.delta?.text ?? '');
    }
  };
}
