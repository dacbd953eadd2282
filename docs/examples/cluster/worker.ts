// Start any number of these. The model is scripted, so no key is needed. With --live, it is Claude.
import { fileURLToPath } from 'node:url';
import { NativeConnection, Worker } from '@temporalio/worker';
import { createClient } from 'agentchart';
import { sessionActivities } from 'agentchart/temporal';
import { shopAgent } from '../use-chat/agent.ts';
import { demoModel, demoShop } from '../use-chat/demo.ts';
import { address, pool, store, taskQueue } from './settings.ts';

const client = process.argv.includes('--live') ? createClient() : demoModel.client;
const agent = shopAgent({ client, store, shop: demoShop });

const connection = await NativeConnection.connect({ address });
const worker = await Worker.create({
  connection,
  taskQueue,
  workflowsPath: fileURLToPath(import.meta.resolve('agentchart/temporal/workflow')),
  activities: sessionActivities({ agent, store }),
  maxConcurrentActivityTaskExecutions: 500,
  maxHeartbeatThrottleInterval: '1 s',
  stickyQueueScheduleToStartTimeout: '2 s',
  shutdownGraceTime: '20 s',
});
await worker.run();
await Promise.all([connection.close(), pool.end()]);
