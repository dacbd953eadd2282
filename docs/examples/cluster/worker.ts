// Start any number of these. The model is scripted, so no key is needed: leave out `client` to talk to Claude.
import { fileURLToPath } from 'node:url';
import { NativeConnection, Worker } from '@temporalio/worker';
import { createAgent, defineTool } from 'agentchart';
import { sessionActivities } from 'agentchart/temporal';
import { reply, scriptedModel, toolUse } from 'agentchart/testing';
import { address, pool, store, taskQueue } from './settings.ts';

const model = scriptedModel(({ messages }) =>
  JSON.stringify(messages.at(-1)).includes('"tool_result"')
    ? reply('Order 42 is refunded.', { deltaSize: 2, paceMs: 100 })
    : ['I will refund it.', toolUse('refund', { order: 42 })],
);

const refund = defineTool({
  name: 'refund',
  description: 'Refund an order',
  inputSchema: { type: 'object', properties: { order: { type: 'number' } }, required: ['order'] },
  run: ({ order }) => `Refunded order ${order}.`,
});

const agent = createAgent({
  model: 'claude-sonnet-5-6',
  client: model.client,
  store,
  tools: [refund],
  canUseTool: () => 'ask',
});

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
