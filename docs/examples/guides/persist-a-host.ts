import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { createAgent, defineTool } from 'agentchart';
import { fileStore } from 'agentchart/node';
import { createActor, log, sendTo, setup } from 'xstate';

const refund = defineTool({ name: 'refund', inputSchema: { type: 'object' }, run: () => console.log('Refunded.') });

const store = fileStore('sessions');
const agent = createAgent({ model: 'claude-sonnet-5-6', tools: [refund], canUseTool: () => 'ask', store });
const ticket = setup({ actors: { agent } }).createMachine({
  invoke: { id: 'agent', src: 'agent', input: { sessionId: 'ticket-7' } },
  entry: sendTo('agent', { type: 'prompt', id: 'complaint', content: 'My mug came broken.' }),
  on: {
    'agent.approval_request': { actions: log(({ event }) => `Waiting for approval: ${event.toolUseId}`) },
    approve: { actions: sendTo('agent', ({ event }) => event) },
    'agent.result': { actions: log(({ event }) => event.error?.message ?? event.text) },
  },
});

const snapshot = existsSync('ticket.json') ? JSON.parse(readFileSync('ticket.json', 'utf8')) : undefined;
const host = createActor(ticket, { snapshot });
host.subscribe(() => writeFileSync('ticket.json', JSON.stringify(host.getPersistedSnapshot())));
host.start();
if (process.argv[2]) host.send({ type: 'approve', toolUseId: process.argv[2] });
