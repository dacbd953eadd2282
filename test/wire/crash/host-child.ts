import { appendFileSync, existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { createActor, sendTo, setup, toPromise } from 'xstate';
import { createAgent, createClient, defineTool } from '../../../src/index.ts';
import { fileStore } from '../../../src/node.ts';

/** A host machine that goes on from its saved snapshot, if it has one. It saves one at `saveAt`, and is killed at `killAt`. */
const { dir, baseURL, hasStore, saveAt, killAt } = JSON.parse(process.argv[2]);
const saved = join(dir, 'snapshot.json');

function step(name) {
  if (name === saveAt) writeFileSync(saved, JSON.stringify(host.getPersistedSnapshot()));
  if (name === killAt) process.kill(process.pid, 'SIGKILL');
}

const pay = defineTool({
  name: 'pay',
  effect: 'write',
  inputSchema: { type: 'object' },
  async run(_, { context }) {
    appendFileSync(join(dir, 'effects'), `${context.tenant}\n`);
    await Promise.resolve();
    step('writing');
    return 'ok';
  },
});

const agent = createAgent({
  model: 'm',
  client: createClient({ apiKey: 'dummy-key-for-tests', baseURL }),
  store: hasStore ? fileStore(join(dir, 'sessions')) : undefined,
  context: ({ sessionId }) => ({ tenant: `tenant of ${sessionId}` }),
  tools: [pay],
  canUseTool: () => 'ask',
});

const machine = setup({ actors: { agent } }).createMachine({
  initial: 'working',
  states: {
    working: {
      invoke: { id: 'agent', src: 'agent', input: { sessionId: 's' } },
      entry: sendTo('agent', { type: 'prompt', content: 'Go' }),
      on: { 'agent.result': 'done' },
    },
    done: { type: 'final', output: ({ event }) => event },
  },
  output: ({ event }) => event.output,
});

const host = createActor(machine, existsSync(saved) ? { snapshot: JSON.parse(readFileSync(saved, 'utf8')) } : {});
const child = host.getSnapshot().children.agent;
child.on('stream_event', ({ event }) => event.type === 'content_block_delta' && step('streaming'));
child.on('result', () => step('finished'));
child.on('approval_request', ({ toolUseId }) =>
  setImmediate(() => {
    step('waiting');
    child.send({ type: 'approve', toolUseId });
  }),
);
process.stdout.write(JSON.stringify(await toPromise(host.start())));
