// One of the chat example's servers, which runs no session itself.
import { Client, Connection } from '@temporalio/client';
import pg from 'pg';
import { startServer } from '../../../docs/examples/use-chat/server.ts';
import { postgresStore } from '../../../src/integrations/postgres/index.ts';
import { sessionClient } from '../../../src/integrations/temporal/index.ts';
import { SERVER_OPTIONS } from '../../browser/chat/agent.ts';

const { postgresUrl, temporalAddress, name, port } = JSON.parse(process.argv[2] ?? '');
process.on('disconnect', () => process.exit());

const store = await postgresStore(new pg.Pool({ connectionString: postgresUrl }), { schema: name });
const client = new Client({ connection: await Connection.connect({ address: temporalAddress }) });
const { runner } = sessionClient({ client, store, taskQueue: name, heartbeatTimeoutMs: 3_000 });
await startServer({ ...SERVER_OPTIONS, runner, store, port });
process.send?.('ready');
