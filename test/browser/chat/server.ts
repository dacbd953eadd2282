// The example's server as a process of its own: server.ts BACKEND_URL DATABASE PORT
import { sqliteStore } from 'agentchart/node';
import { startServer } from '../../../docs/examples/use-chat/server.ts';
import { SERVER_OPTIONS, testAgent } from './agent.ts';

const [backendUrl, database, port] = process.argv.slice(2);
const store = sqliteStore(database);
const { url } = await startServer({
  ...SERVER_OPTIONS,
  agent: testAgent(backendUrl, store),
  store,
  port: Number(port),
});
console.log(url);
