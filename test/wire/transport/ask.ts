// Run as a child process, because Node reads NODE_EXTRA_CA_CERTS only as it starts.
import { Anthropic } from '@anthropic-ai/sdk';
import { createClient } from '../../../src/anthropic/create-client.ts';

const [kind, baseURL] = process.argv.slice(2);
const options = { apiKey: 'test-key', baseURL, maxRetries: 0 };
const client = kind === 'stock' ? new Anthropic(options) : createClient(options);
const events = [];
const params = { model: 'claude-test', max_tokens: 16, messages: [] };
for await (const event of await client.beta.messages.create({ ...params, stream: true })) events.push(event);
await new Promise((resolve) => setImmediate(resolve));
const holding = process.getActiveResourcesInfo().filter((name) => /TCP|Timeout/.test(name));
console.log(JSON.stringify({ events, holding }));
