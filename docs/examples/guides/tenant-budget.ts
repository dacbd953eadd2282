import { createAgent, query } from 'agentchart';
import { createActor } from 'xstate';

type Tenant = { name: string; creditUsd: number };

const agent = createAgent<Tenant>({
  model: 'claude-sonnet-5-6',
  maxCostUsd: 5, // a cap for any one run, which also turns on costUsd
  beforeTurn: ({ context, usage }) =>
    (usage.costUsd ?? 0) >= context.creditUsd ? { stop: `${context.name} is out of credit.` } : undefined,
});

const tenant: Tenant = { name: 'Example Ltd', creditUsd: 0.01 };

for (const prompt of ['Write a long poem.', 'And another.']) {
  for await (const event of query(createActor(agent, { input: { context: tenant } }).start(), prompt)) {
    if (event.type !== 'result') continue;
    tenant.creditUsd -= event.usage.costUsd ?? 0;
    console.log(event.stop ?? event.error?.message ?? event.text);
  }
}
