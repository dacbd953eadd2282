// One worker process. Its tools call back to the process that started it, which counts and holds them.
import { DefaultLogger, NativeConnection, Runtime, Worker } from '@temporalio/worker';
import pg from 'pg';
import { createAgent, createClient, defineTool } from '../../../src/index.ts';
import { postgresStore } from '../../../src/integrations/postgres/index.ts';
import { sessionActivities } from '../../../src/integrations/temporal/index.ts';

const { postgresUrl, temporalAddress, workflowBundle, name, baseURL } = JSON.parse(process.argv[2] ?? '');
process.on('disconnect', () => process.exit());
Runtime.install({ logger: new DefaultLogger('ERROR'), telemetryOptions: { logging: { filter: { core: 'ERROR' } } } });

const writeTool = (toolName: string) =>
  defineTool({
    name: toolName,
    description: 'Changes something',
    inputSchema: { type: 'object' },
    run: async (_, { context, signal }) =>
      (await fetch(`${baseURL}/write`, { method: 'POST', body: JSON.stringify(context), signal })).text(),
  });

const store = await postgresStore(new pg.Pool({ connectionString: postgresUrl }), { schema: name });
const agent = createAgent({
  model: 'claude-sonnet-5-6',
  client: createClient({ apiKey: 'dummy', baseURL }),
  store,
  tools: [
    writeTool('write'),
    writeTool('guarded_write'),
    defineTool({ name: 'ask', inputSchema: { type: 'object' }, run: 'host' }),
  ],
  canUseTool: (call) => (call.name === 'guarded_write' ? 'ask' : 'allow'),
});
const { runAgentchartSession } = sessionActivities({ agent, store, input: (sessionId) => ({ context: sessionId }) });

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
