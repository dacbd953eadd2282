import { mkdirSync } from 'node:fs';
import { createClient } from 'agentchart';
import { sqliteStore } from 'agentchart/node';
import { shopAgent } from './agent.ts';
import { demoModel, demoShop } from './demo.ts';
import { startServer } from './server.ts';

mkdirSync('.cache', { recursive: true });
const store = sqliteStore('.cache/chats.db');
const client = process.argv.includes('--live') ? createClient() : demoModel.client;
const deskKey = crypto.randomUUID();

const { url, close } = await startServer({
  agent: shopAgent({ client, store, shop: demoShop }),
  store,
  deskKey,
  port: Number(process.env.PORT ?? 3000),
});
console.log(`Customers: ${url}\nManager:   ${url}/desk/${deskKey}`);
for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, () => void close());
