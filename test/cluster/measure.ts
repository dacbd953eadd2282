// node --conditions=agentchart-source test/cluster/measure.ts [short] [sustained] [empty] [streams] [failover]
import { readdirSync, readFileSync } from 'node:fs';
import { availableParallelism, cpus, loadavg } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import { firstValueFrom, filter } from 'rxjs';
import { pause, reply, toolUse } from '../../src/testing/index.ts';
import { type Cluster, promptsOf, startCluster } from './support/cluster.ts';
import { startServers } from './support/servers.ts';
import { never } from './support/watch.ts';

const AT_ONCE = 50;
const SHORT_SESSIONS = 300;
const LONG_WARM_UP = 1_000;
const STREAMS = 100;
const STREAM_SECONDS = 15;
const DELTAS_PER_SECOND = 20;
const FAILOVER_SESSIONS = 50;

const wants = (part: string) => process.argv.length === 2 || process.argv.includes(part);
const round = (value: number) => Number(value.toPrecision(3));

/** CPU milliseconds of a process, its living children and those it has reaped. Linux only: a tick is 10 ms there. */
function cpuMs(pid: number | undefined, withChildren = true) {
  const stats = readdirSync('/proc').flatMap((name) => {
    try {
      return [[name, ...(readFileSync(`/proc/${name}/stat`, 'utf8').split(') ').at(-1)?.split(' ') ?? [])].map(Number)];
    } catch {
      return [];
    }
  });
  const own = stats.filter(([self, , parent]) => self === pid || (withChildren && parent === pid));
  return 10 * own.flatMap((fields) => fields.slice(12, withChildren ? 16 : 14)).reduce((sum, ticks) => sum + ticks, 0);
}

const { servers, pids, stop } = await startServers();

async function meter(cluster: Cluster, workers: (number | undefined)[]) {
  const read = async () => {
    const [counts] = await cluster.sql(`SELECT pg_current_wal_lsn() - '0/0' AS wal,
      (SELECT sum(length) FROM $schema.sessions) AS appends, (SELECT sum(length) FROM $schema.feeds) AS batches`);
    return {
      workerCpuMs: workers.reduce((sum: number, pid) => sum + cpuMs(pid, false), 0),
      senderCpuMs: cpuMs(process.pid, false),
      postgresCpuMs: cpuMs(pids.postgres),
      temporalCpuMs: cpuMs(pids.temporal),
      statements: await cluster.statements(),
      appends: Number(counts.appends),
      batches: Number(counts.batches),
      walKb: counts.wal / 1_000,
    };
  };
  const before: Record<string, number> = await read();
  return async (units: number) =>
    Object.fromEntries(
      Object.entries(await read()).map(([name, value]) => [name, round((value - (before[name] ?? 0)) / units)]),
    );
}

/** Gives the seconds that it took. */
async function inLanes(prefix: string, count: number, atOnce: number, run: (id: string) => Promise<void>) {
  let next = 0;
  const lane = async () => {
    while (next < count) await run(`${prefix}-${next++}`);
  };
  const startedAt = performance.now();
  await Promise.all(Array.from({ length: atOnce }, lane));
  return (performance.now() - startedAt) / 1_000;
}

const runSessions = (cluster: Cluster, prefix: string, count: number, atOnce: number) =>
  inLanes(prefix, count, atOnce, async (id) => {
    const ended = firstValueFrom(
      (await cluster.store.follow(id)).events.pipe(filter((event) => event.type === 'result')),
    );
    await cluster.send(id, { type: 'prompt', content: id });
    const { reason } = await ended;
    if (reason !== 'completed') throw new Error(`${id} ended with ${reason}`);
    await cluster.atRest(id);
  });

async function warmWorkers(cluster: Cluster, sessions = AT_ONCE) {
  const workers = (await Promise.all([cluster.startWorker(), cluster.startWorker()])).map(({ child }) => child.pid);
  cluster.world.script = (_, { results }) =>
    results.length > 0 ? 'word '.repeat(200) : ['Writing.', toolUse('write')];
  await runSessions(cluster, 'warm', sessions, AT_ONCE);
  return workers;
}

async function shortSessions(cluster: Cluster, warmUp: number) {
  const workers = await warmWorkers(cluster, warmUp);
  const perSession = await meter(cluster, workers);
  const seconds = await runSessions(cluster, 'short', SHORT_SESSIONS, AT_ONCE);
  console.log(
    `Short sessions a second, after ${warmUp}:`,
    round(SHORT_SESSIONS / seconds),
    'each:',
    await perSession(SHORT_SESSIONS),
  );
}

/** The limit that Temporal sets: a workflow and an activity that find nothing to do. */
async function emptyWorkflows(cluster: Cluster) {
  const perWorkflow = await meter(cluster, await warmWorkers(cluster));
  const seconds = await inLanes('empty', SHORT_SESSIONS, AT_ONCE, async (id) => {
    await cluster.wake(id);
    await cluster.atRest(id);
  });
  console.log('Empty workflows a second:', round(SHORT_SESSIONS / seconds), 'each:', await perWorkflow(SHORT_SESSIONS));
}

async function streams(cluster: Cluster) {
  const workers = await warmWorkers(cluster);
  const deltas = STREAM_SECONDS * DELTAS_PER_SECOND;
  cluster.world.script = () => reply('ten chars '.repeat(deltas), { deltaSize: 10, paceMs: 1_000 / DELTAS_PER_SECOND });
  const perSecond = await meter(cluster, workers);
  const took = await runSessions(cluster, 'stream', STREAMS, STREAMS);
  console.log(`Streams took ${round(took)} s. For each second of one:`, await perSecond(STREAMS * STREAM_SECONDS));
}

async function failover(cluster: Cluster, signal: NodeJS.Signals) {
  const doomed = await cluster.startWorker();
  const asked = new Set<string | undefined>();
  const askedAgainAt: number[] = [];
  cluster.world.script = (request) => {
    const [id] = promptsOf(request);
    if (asked.size < asked.add(id).size) return [pause(never)];
    askedAgainAt.push(performance.now());
    return 'Done.';
  };
  const finished = runSessions(cluster, signal, FAILOVER_SESSIONS, FAILOVER_SESSIONS);
  while (asked.size < FAILOVER_SESSIONS) await sleep(50);
  await cluster.startWorker();
  const killedAt = performance.now();
  await Promise.all([doomed.end(signal), finished]);
  const seconds = askedAgainAt.map((at) => round((at - killedAt) / 1_000));
  return { median: seconds[seconds.length >> 1], worst: seconds.at(-1) };
}

async function inCluster<T>(measure: (cluster: Cluster) => Promise<T>, heartbeatTimeoutMs?: number) {
  const cluster = await startCluster(servers, heartbeatTimeoutMs);
  return measure(cluster).finally(() => cluster.stop());
}

try {
  console.log(`${availableParallelism()} x ${cpus()[0]?.model}, Node ${process.version}, load ${loadavg()[0]}`);
  if (wants('short')) await inCluster((cluster) => shortSessions(cluster, AT_ONCE));
  if (wants('sustained')) await inCluster((cluster) => shortSessions(cluster, LONG_WARM_UP));
  if (wants('empty')) await inCluster(emptyWorkflows);
  if (wants('streams')) await inCluster(streams);
  for (const [signal, timeoutMs] of [
    ['SIGKILL', 10_000],
    ['SIGKILL', 3_000],
    ['SIGTERM', 10_000],
  ] as const) {
    if (!wants('failover')) break;
    const seconds = await inCluster((cluster) => failover(cluster, signal), timeoutMs);
    console.log(`Failover after ${signal}, heartbeat timeout ${timeoutMs} ms, in seconds:`, seconds);
  }
} finally {
  await stop();
}
