import pg from 'pg';
import { expect, inject, onTestFinished } from 'vitest';
import { createActor } from 'xstate';
import { createAgent, defineTool } from '../../../src/index.ts';
import { type PostgresOptions, postgresStore } from '../../../src/integrations/postgres/index.ts';
import { type Script, scriptedModel } from '../../../src/testing/index.ts';
import { never, storedView, type Watcher, watch } from './watch.ts';

export const LISTENERS = `FROM pg_stat_activity WHERE application_name = '$schema' AND query LIKE 'LISTEN%'`;

/** Two servers on one database, without Temporal: `owner` runs the actors and `other` follows. */
export async function twoServers(script: Script, options: PostgresOptions = {}, agentOptions = {}) {
  const { postgresUrl } = inject('servers');
  const schema = crypto.randomUUID();
  const pool = new pg.Pool({ connectionString: postgresUrl });
  const otherPool = new pg.Pool({ connectionString: postgresUrl, application_name: schema });
  const owner = await postgresStore(pool, { schema, flushMs: 5, ...options });
  const other = await postgresStore(otherPool, { schema });
  const model = scriptedModel(script);
  const tool = (name: string) =>
    defineTool({
      name,
      description: name,
      inputSchema: { type: 'object' },
      run: () => (name === 'stuck' ? never() : 'ok'),
    });
  const agent = createAgent({
    model: 'claude-sonnet-5-6',
    client: model.client,
    store: owner,
    tools: [tool('write'), tool('guarded'), tool('stuck')],
    canUseTool: ({ name }) => (name === 'guarded' ? 'ask' : 'allow'),
    ...agentOptions,
  });
  const running: { stop(): unknown }[] = [];
  onTestFinished(async () => {
    for (const one of running) one.stop();
    await Promise.all([pool.end(), otherPool.end()]);
  });
  const keep = <T extends { stop(): unknown }>(one: T) => (running.push(one), one);
  const startActor = (sessionId = 's') => keep(createActor(agent, { input: { sessionId } }).start());
  return {
    owner,
    other,
    pool,
    model,
    startActor,
    sql: async (text: string) => (await pool.query(text.replaceAll('$schema', schema))).rows,
    follow: async (sessionId = 's') => keep(await watch(other, sessionId)),
    open: async (sessionId = 's') => {
      const actor = startActor(sessionId);
      return { actor, publication: await owner.publish(actor) };
    },
    expectLevel: async (watcher: Watcher, results: number) => {
      await expect.poll(() => watcher.error ?? watcher.results.length).toBe(results);
      expect(watcher.view.messages).toEqual((await storedView(owner, watcher.sessionId)).messages);
      expect(watcher.view).toMatchObject({ live: undefined, runId: undefined, approvals: [] });
    },
  };
}
