import { type ChildProcess, fork } from 'node:child_process';
import { once } from 'node:events';
import { Client, Connection } from '@temporalio/client';
import pg from 'pg';
import { postgresStore } from '../../../src/integrations/postgres/index.ts';
import { sessionClient } from '../../../src/integrations/temporal/index.ts';
import { type ModelRequest, type Script, scriptedModel } from '../../../src/testing/index.ts';
import { serve } from '../../support/loopback.ts';
import { end, type Servers } from './servers.ts';
import { type Watcher, watch } from './watch.ts';

/** The texts of a request's prompts. */
export const promptsOf = ({ messages }: ModelRequest) =>
  messages
    .filter(({ role }) => role === 'user')
    .flatMap(({ content }) => (typeof content === 'string' ? content : content.flatMap(({ text }) => text ?? [])))
    .map(String);

/** Starts a program of this folder, and waits until it is ready. It joins `children` at once, to be ended in any case. */
export async function startProgram(file: string, settings: object, children: ChildProcess[]) {
  const execArgv = ['--conditions=agentchart-source'];
  const child = fork(new URL(file, import.meta.url), [JSON.stringify(settings)], { execArgv });
  children.push(child);
  const [first] = await Promise.race([once(child, 'message'), once(child, 'exit')]);
  if (first !== 'ready') throw new Error(`${file} did not start: ${first}`);
  return child;
}

export type Cluster = Awaited<ReturnType<typeof startCluster>>;

/** A schema and a task queue of their own, with the model, the tools' far end and the followers in this process. */
export async function startCluster(servers: Servers, heartbeatTimeoutMs?: number) {
  const name = `test-${crypto.randomUUID()}`;
  const pool = new pg.Pool({ connectionString: servers.postgresUrl });
  let statements = 0;
  pool.on('acquire', () => statements++);
  const store = await postgresStore(pool, { schema: name });
  const connection = await Connection.connect({ address: servers.temporalAddress });
  const client = new Client({ connection });
  const sessions = sessionClient({ client, store, taskQueue: name, heartbeatTimeoutMs });
  const world = {
    script: (() => 'Done.') as Extract<Script, Function>,
    onWrite: (_sessionId: string): unknown => undefined,
  };
  const model = scriptedModel((request, context) => world.script(request, context), { keepRequests: false });
  const writes = new Map<string, number>();
  const server = await serve({
    async fetch(url, init) {
      if (new URL(url as string).pathname !== '/write') return model.fetch(url, init);
      const sessionId = JSON.parse(init?.body as string);
      writes.set(sessionId, (writes.get(sessionId) ?? 0) + 1);
      await world.onWrite(sessionId);
      return new Response('Written.');
    },
  });
  const workers: ChildProcess[] = [];
  const watchers: Watcher[] = [];
  const workflow = (sessionId: string) => client.workflow.getHandle(sessions.workflowId(sessionId));

  return {
    name,
    pool,
    store,
    sessions,
    send: sessions.send.bind(sessions),
    workflow,
    world,
    model,
    writes,
    /** Starts a workflow with no command for it. */
    wake: (sessionId: string) => sessions.runner.send({ sessionId }, []),
    /** Resolves once the session's workflow has ended, so that no worker has it. */
    atRest: (sessionId: string) => workflow(sessionId).result(),
    sql: async (text: string) => (await pool.query(text.replaceAll('$schema', `"${name}"`))).rows,
    /** How many statements this process and the workers have sent to Postgres. */
    async statements() {
      const counts = await Promise.all(workers.map((child) => (child.send('count'), once(child, 'message'))));
      return counts.reduce((sum, [count]) => sum + count, statements);
    },
    async watch(sessionId: string) {
      const watcher = await watch(store, sessionId);
      watchers.push(watcher);
      return watcher;
    },
    async startWorker(agent = 'plain') {
      const child = await startProgram('worker.ts', { ...servers, name, baseURL: server.baseURL, agent }, workers);
      const failures: string[] = [];
      child.on('message', (message) => typeof message === 'string' && failures.push(message));
      return { child, failures, end: (signal: NodeJS.Signals = 'SIGKILL') => end(child, signal) };
    },
    async stop() {
      for (const watcher of watchers) watcher.stop();
      await Promise.all(workers.map((child) => end(child, 'SIGKILL')));
      await Promise.all([server.close(), connection.close(), pool.end()]);
    },
  };
}
