import { createActor, waitFor } from 'xstate';
import { createAgent, createClient, defineTool, getPhase, query } from '../../../src/index.ts';
import { report, settings, step, store, takeEffect } from './steps.ts';

/** A host that finishes what is stored, then sends its prompts. */
const { baseURL, prompts } = settings;

const tool = (name, effect) =>
  defineTool({
    name,
    effect,
    inputSchema: { type: 'object' },
    run() {
      takeEffect(name);
      return 'ok';
    },
  });

const agent = createAgent({
  model: 'm',
  client: createClient({ apiKey: 'dummy', baseURL }),
  store,
  tools: [
    tool('look', 'read'),
    tool('put', 'idempotent'),
    ...['send', 'pay', 'log'].map((name) => tool(name, 'write')),
  ],
  canUseTool: ({ name }) => (name === 'pay' ? 'ask' : 'allow'),
});

const actor = createActor(agent, { input: { sessionId: 'session' } });
actor.on('*', (event) => {
  report({ event });
  if (event.type === 'assistant' || event.type === 'approval_request') step(`at ${event.type}`);
  if (event.type === 'approval_request') actor.send({ type: 'approve', toolUseId: event.toolUseId });
});
actor.start();

async function finish(events) {
  for await (const event of events) if (event.type === 'result') return event.reason;
}

const unfinished = await finish(query(actor));
const asked = await Promise.all(prompts.map((prompt) => finish(query(actor, prompt, { id: prompt }))));
await waitFor(actor, (snapshot) => ['idle', 'failed'].includes(getPhase(snapshot)));
report({ reasons: [unfinished, ...asked] });
actor.send({ type: 'close' });
