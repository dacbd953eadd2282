// One worker process. Its tools call back to the process that started it, which counts and holds them.
import { DefaultLogger, NativeConnection, Runtime, Worker } from '@temporalio/worker';
import pg from 'pg';
import { createAgent, createClient, defineTool } from '../../../src/index.ts';
import { postgresStore } from '../../../src/integrations/postgres/index.ts';
import { sessionActivities } from '../../../src/integrations/temporal/index.ts';

const { postgresUrl, temporalAddress, workflowBundle, name, baseURL, agent } = JSON.parse(process.argv[2] ?? '');
process.on('disconnect', () => process.exit());
Runtime.install({ logger: new DefaultLogger('ERROR'), telemetryOptions: { logging: { filter: { core: 'ERROR' } } } });

const write = async (what: unknown, signal?: AbortSignal) =>
  (await fetch(`${baseURL}/write`, { method: 'POST', body: JSON.stringify(what), signal })).text();

const writeTool = (toolName: string) =>
  defineTool({
    name: toolName,
    description: 'Changes something',
    inputSchema: { type: 'object' },
    run: (_, { context, signal }) => write(context, signal),
  });

const pool = new pg.Pool({ connectionString: postgresUrl });
let statements = 0;
pool.on('acquire', () => statements++);
process.on('message', () => process.send?.(statements));
const store = await postgresStore(pool, { schema: name });
const client = createClient({ apiKey: 'dummy', baseURL });
const AGENTS = {
  plain: async () =>
    createAgent({
      model: 'claude-sonnet-5-6',
      client,
      store,
      tools: [
        writeTool('write'),
        writeTool('guarded_write'),
        defineTool({ name: 'ask', inputSchema: { type: 'object' }, run: 'host' }),
      ],
      canUseTool: (call) => (call.name === 'guarded_write' ? 'ask' : 'allow'),
    }),
  async desk() {
    const { supportDesk } = await import('../../../docs/examples/support-desk/agent.ts');
    return supportDesk({ client, store, pay: ({ amount }) => write(`${amount}`) });
  },
  shop: async () => (await import('../../browser/chat/agent.ts')).testAgent(baseURL, store),
};
const { runAgentchartSession } = sessionActivities({
  agent: await AGENTS[agent](),
  store,
  input: (sessionId, { owner }) => ({ context: owner ? `${sessionId} of ${owner}` : sessionId }),
});

const worker = await Worker.create({
  connection: await NativeConnection.connect({ address: temporalAddress }),
  taskQueue: name,
  workflowBundle: { codePath: workflowBundle },
  activities: {
    runAgentchartSession: (key: string) =>
      runAgentchartSession(key).catch((error: unknown) => {
        process.send?.(String(error));
        throw error;
      }),
  },
  maxConcurrentActivityTaskExecutions: 1_000,
  maxHeartbeatThrottleInterval: '1 s',
  stickyQueueScheduleToStartTimeout: '2 s',
});
process.send?.('ready');
await worker.run();
process.exit();
