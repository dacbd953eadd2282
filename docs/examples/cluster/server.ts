// Start any number of these, each on a PORT of its own. It is the chat example's server, with a runner in place of the agent.
import { Client, Connection } from '@temporalio/client';
import { sessionClient } from 'agentchart/temporal';
import { startServer } from '../use-chat/server.ts';
import { address, pool, store, taskQueue } from './settings.ts';

const connection = await Connection.connect({ address });
const { runner } = sessionClient({ client: new Client({ connection }), store, taskQueue });
const deskKey = process.env.DESK_KEY ?? crypto.randomUUID();

const { url, close } = await startServer({ runner, store, deskKey, port: Number(process.env.PORT ?? 3001) });
console.log(`Customers: ${url}\nManager:   ${url}/desk/${deskKey}`);

await new Promise((stop) => process.once('SIGINT', stop).once('SIGTERM', stop));
await close();
await Promise.all([connection.close(), pool.end()]);
