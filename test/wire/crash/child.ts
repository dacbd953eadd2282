import { appendFileSync, existsSync, writeSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { createActor, waitFor } from 'xstate';
import { createAgent, createClient, defineTool, getPhase, query } from '../../../src/index.ts';
import { fileStore } from '../../../src/node.ts';

/** A host that finishes what is stored, then sends its prompts. It kills itself at step `killAt`. */
const { dir, baseURL, prompts, killAt, waitsFor } = JSON.parse(process.argv[2]);

const report = (line) => writeSync(1, `${JSON.stringify(line)}\n`);

let steps = 0;
function step(name) {
  report({ step: name });
  if (++steps === killAt) process.kill(process.pid, 'SIGKILL');
}

const files = fileStore(join(dir, 'sessions'));
const store = {
  ...files,
  async load(sessionId) {
    const records = await files.load(sessionId);
    if (!waitsFor) return records;
    // Both racers read the journal before either appends to it.
    appendFileSync(join(dir, prompts[0]), '');
    while (!existsSync(join(dir, waitsFor))) await setTimeout(1);
    return records;
  },
  async append(sessionId, position, record) {
    const types = record.entries.map(({ type }) => type).join(', ');
    step(`before appending ${types}`);
    await files.append(sessionId, position, record);
    step(`after appending ${types}`);
  },
};

const tool = (name, effect) =>
  defineTool({
    name,
    effect,
    inputSchema: { type: 'object' },
    run() {
      step(`before the effect of ${name}`);
      appendFileSync(join(dir, 'effects'), `${name}\n`);
      step(`after the effect of ${name}`);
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
