import pg from 'pg';
import { expect, inject, it, onTestFinished } from 'vitest';
import { postgresStore } from '../../src/integrations/postgres/index.ts';
import { pause, reply, toolUse, unclosed } from '../../src/testing/index.ts';
import { type Cluster, promptsOf, startCluster } from './support/cluster.ts';
import { startPostgres } from './support/servers.ts';
import { gate, lines, never, storedView, type Watcher } from './support/watch.ts';

async function newCluster(servers = {}, heartbeatTimeoutMs?: number) {
  const cluster = await startCluster({ ...inject('servers'), ...servers }, heartbeatTimeoutMs);
  onTestFinished(() => cluster.stop());
  return cluster;
}

/** Each session's prompt is its id. */
const begin = (cluster: Cluster, ids: string[]) =>
  Promise.all(
    ids.map(async (id) => {
      const watcher = await cluster.watch(id);
      await cluster.send(id, { type: 'prompt', content: id });
      return watcher;
    }),
  );

async function expectAllDone(cluster: Cluster, watchers: Watcher[]) {
  const unfinished = () => watchers.filter(({ results }) => results.length === 0).map(({ sessionId }) => sessionId);
  await expect.poll(unfinished).toEqual([]);
  await Promise.all(watchers.map(({ sessionId }) => cluster.atRest(sessionId)));
  for (const { sessionId, results, view, error } of watchers) {
    expect({ error, results }).toMatchObject({ error: undefined, results: [{ reason: 'completed', text: 'Done.' }] });
    expect(view.messages).toEqual((await storedView(cluster.store, sessionId)).messages);
    expect(view).toMatchObject({ live: undefined, approvals: [] });
    if (lines(view).some((line) => line.endsWith('write: done'))) expect(cluster.writes.get(sessionId)).toBe(1);
  }
  expect([...cluster.writes].filter(([, count]) => count > 1)).toEqual([]);
  expect(cluster.model.rejected).toEqual([]);
}

it('finishes 200 sessions whose workers are killed in mid-stream, in mid-write and during an approval', async () => {
  const cluster = await newCluster();
  const workers = await Promise.all([cluster.startWorker(), cluster.startWorker()]);
  let isBeforeKill = true;
  cluster.world.onWrite = () => isBeforeKill && never();
  cluster.world.script = (request, { results }) => {
    const [id = ''] = promptsOf(request);
    if (results.length > 0) return reply('Done.', { deltaSize: 1, paceMs: 100 });
    if (id.startsWith('stream') && isBeforeKill) return ['Lost.', unclosed('Lo'), pause(never)];
    return ['Writing.', toolUse(id.startsWith('approval') ? 'guarded_write' : 'write', {}, { id: 'call' })];
  };
  const ids = Array.from({ length: 200 }, (_, at) => `${['stream', 'write', 'approval'][at % 3]}-${at}`);
  const watchers = await begin(cluster, ids);
  const group = (name: string) => watchers.filter(({ sessionId }) => sessionId.startsWith(name));
  await expect.poll(() => group('stream').every(({ view }) => lines(view).includes('Lost.'))).toBe(true);
  await expect.poll(() => group('write').every(({ sessionId }) => cluster.writes.has(sessionId))).toBe(true);
  await expect.poll(() => group('approval').every(({ view }) => view.approvals.length === 1)).toBe(true);

  const approve = ({ sessionId }: Watcher) => cluster.send(sessionId, { type: 'approve', toolUseId: 'call' });
  await Promise.all(group('approval').slice(0, 20).map(approve));
  await Promise.all(workers.map((worker) => worker.end()));
  isBeforeKill = false;
  await Promise.all(group('approval').slice(20).map(approve));
  const [third] = await Promise.all([cluster.startWorker(), cluster.startWorker()]);
  // A last kill, at whatever point each session has reached.
  await expect.poll(() => watchers.filter(({ results }) => results.length > 0).length).toBeGreaterThan(10);
  await third.end();

  await expectAllDone(cluster, watchers);
  for (const { view } of group('stream')) expect(lines(view)).not.toContain('Lost.');
  for (const { view } of group('write')) expect(JSON.stringify(view.messages[2])).toMatch(/unknown/i);
});

it('lets a worker that wakes from a long pause append nothing, and repeat no write', async () => {
  const cluster = await newCluster({}, 4_000);
  const sleeper = await cluster.startWorker();
  const waking = gate();
  let isFirstWorker = true;
  cluster.world.onWrite = () => isFirstWorker && waking.pass();
  cluster.world.script = (request, { results }) => {
    if (results.length > 0) return 'Done.';
    const holds = isFirstWorker && promptsOf(request)[0] === 'stream';
    return ['Writing.', ...(holds ? [pause(waking.pass)] : []), toolUse('write')];
  };
  const watchers = await begin(cluster, ['stream', 'write']);
  await expect.poll(() => waking.arrivals).toBe(2);
  sleeper.child.kill('SIGSTOP');
  isFirstWorker = false;
  await cluster.startWorker();
  await expectAllDone(cluster, watchers);
  const stored = () => cluster.sql('SELECT * FROM $schema.records ORDER BY key, position');
  const before = await stored();

  // On waking, it finds the rest of a reply that calls a write, and the result of another write.
  waking.open();
  sleeper.child.kill('SIGCONT');
  await expect.poll(() => sleeper.failures).toHaveLength(2);
  for (const failure of sleeper.failures) expect(failure).toContain('changed by another actor');
  await sleeper.end('SIGTERM');
  expect(await stored()).toEqual(before);
  expect(Object.fromEntries(cluster.writes)).toEqual({ stream: 1, write: 1 });
  await expectAllDone(cluster, watchers);
});

it('hands a run over when its worker shuts down, with the text so far', async () => {
  const cluster = await newCluster();
  const worker = await cluster.startWorker();
  cluster.world.script = ({ messages }) => (messages.length === 1 ? [unclosed('Half'), pause(never)] : 'Done.');
  const watchers = await begin(cluster, ['s']);
  await expect.poll(() => watchers[0]?.view.live).toEqual({ kind: 'text', text: 'Half' });
  await Promise.all([worker.end('SIGTERM'), cluster.startWorker()]);
  await expectAllDone(cluster, watchers);
  expect(watchers.map(({ view }) => lines(view))).toEqual([['> s', 'Half', 'Done.']]);
});

it('loses nothing that was acknowledged when Postgres crashes in mid-run', async () => {
  const postgres = await startPostgres();
  onTestFinished(() => postgres.stop());
  const cluster = await newCluster({ postgresUrl: postgres.url });
  const worker = await cluster.startWorker();
  const outage = gate();
  cluster.world.onWrite = (id) => id.startsWith('write') && outage.pass();
  cluster.world.script = (request, { results }) => {
    if (results.length > 0) return 'Done.';
    return ['Writing.', ...(promptsOf(request)[0]?.startsWith('stream') ? [pause(outage.pass)] : []), toolUse('write')];
  };
  const ids = Array.from({ length: 20 }, (_, at) => `${at % 2 ? 'stream' : 'write'}-${at}`);
  const watchers = await begin(cluster, ids);
  await expect.poll(() => outage.arrivals).toBe(20);

  const acknowledged: string[] = [];
  let isAppending = true;
  const appending = (async () => {
    for (let position = 0; isAppending; position++) {
      await cluster.store.append('steady', position, { id: `r${position}`, entries: [] });
      acknowledged.push(`r${position}`);
    }
  })();
  const pool = new pg.Pool({ connectionString: postgres.url });
  onTestFinished(() => pool.end());
  const impatient = await postgresStore(pool, { retryForMs: 200 });
  await expect.poll(() => acknowledged.length).toBeGreaterThan(20);
  await postgres.crash();
  outage.open();
  const sentMeanwhile = begin(cluster, ['late']);
  await expect(impatient.load('s')).rejects.toThrow('ECONNREFUSED');
  await postgres.restart();
  isAppending = false;
  await appending;

  expect((await cluster.store.load('steady')).map(({ id }) => id)).toEqual(acknowledged);
  watchers.push(...(await sentMeanwhile));
  await expectAllDone(cluster, watchers);
  for (const { view, sessionId } of watchers) {
    expect(lines(view)).toEqual([`> ${sessionId}`, 'Writing.', 'write: done', 'Done.']);
  }
  expect(worker.failures).toEqual([]);
});
