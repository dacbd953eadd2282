import { equal } from 'node:assert';
import { createAgent, defineTool, memoryStore, query } from 'agentchart';
import { fileStore, sqliteStore } from 'agentchart/node';
import { postgresStore } from 'agentchart/postgres';
import { scriptedModel, toolUse } from 'agentchart/testing';
import pg from 'pg';
import { createActor } from 'xstate';

export const ROUNDS_A_PROMPT = 10;

export async function openStore({ kind, name, path, url }) {
  const pool = kind === 'postgres' ? new pg.Pool({ connectionString: url }) : undefined;
  const make = {
    memory: memoryStore,
    file: fileStore,
    sqlite: sqliteStore,
    postgres: () => postgresStore(pool, { schema: name }),
  };
  const store = await make[kind](path);
  return { store, [Symbol.asyncDispose]: async () => (pool ? pool.end() : store.close?.()) };
}

export async function timed(job) {
  const [start, usage] = [performance.now(), process.cpuUsage()];
  const result = await job();
  const { user, system } = process.cpuUsage(usage);
  return { result, cpu: (user + system) / 1_000, wall: performance.now() - start };
}

const read = defineTool({
  name: 'read',
  inputSchema: { type: 'object' },
  effect: 'read',
  run: ({ n, bytes }) => `${n % 10}log `.repeat(bytes / 5),
});

const WORK = {
  hi: { rounds: 0 },
  work: { rounds: ROUNDS_A_PROMPT, bytes: 2_000 },
  large: { rounds: 60, bytes: 5_000_000 },
};

/** Takes the session up with a new actor, as a server does for each message. */
export async function ask(store, sessionId, prompt) {
  const { rounds, bytes } = WORK[prompt];
  const window = sessionId === 'large' ? {} : { contextWindow: 50_000 };
  let n = 0;
  const script = (_, { isSummary }) =>
    isSummary || n === rounds ? 'Done' : [toolUse('read', { n: n++, bytes }, { id: `toolu_${crypto.randomUUID()}` })];
  const { client } = scriptedModel(script, { ...window, keepRequests: false });
  const agent = createAgent({ model: 'claude-sonnet-5-6', client, store, tools: [read], ...window });
  const actor = createActor(agent, { input: { sessionId, owner: 'ann' } }).start();
  let last;
  for await (last of query(actor, prompt));
  actor.stop();
  equal(last.reason, 'completed', last.error?.message);
  equal(n, rounds);
}
