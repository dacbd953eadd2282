import { type ChildProcess, execFileSync, type SpawnOptions, spawn } from 'node:child_process';
import { once } from 'node:events';
import { chownSync, existsSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { type AddressInfo, createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { Connection } from '@temporalio/client';
import { bundleWorkflowCode, DefaultLogger } from '@temporalio/worker';
import pg from 'pg';

function program(name: string) {
  const path = join(process.env.AGENTCHART_SERVERS || `/var/tmp/agentchart-servers-${process.getuid?.()}`, 'bin', name);
  if (existsSync(path)) return path;
  throw new Error(
    `${path} is missing. Run .ci/install-cluster.sh, which needs micromamba, or set AGENTCHART_SERVERS to a folder whose bin/ holds initdb, postgres and temporal.`,
  );
}

export async function freePort() {
  const server = createServer();
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const { port } = server.address() as AddressInfo;
  await once(server.close(), 'close');
  return port;
}

const hasExited = (child: ChildProcess) => child.exitCode !== null || child.signalCode !== null;

export async function end(child: ChildProcess, signal: NodeJS.Signals) {
  if (hasExited(child)) return;
  child.kill(signal);
  await once(child, 'exit');
}

export async function startServer(path: string, args: string[], options: SpawnOptions, probe: () => Promise<unknown>) {
  const child = spawn(path, args, { ...options, stdio: ['ignore', 'ignore', 'pipe'] });
  let log = '';
  child.stderr?.on('data', (chunk) => (log = (log + chunk).slice(-4_000)));
  for (const deadline = Date.now() + 90_000; !hasExited(child) && Date.now() < deadline; await sleep(100)) {
    if ((await Promise.allSettled([probe()]))[0].status === 'fulfilled') return child;
  }
  await end(child, 'SIGKILL');
  throw new Error(`${path} did not start:\n${log}`);
}

/** PostgreSQL refuses to run as root. */
function postgresUser() {
  const idOf = (flag: string) => Number(execFileSync('id', [flag, 'nobody'], { encoding: 'utf8' }));
  return process.getuid?.() === 0 ? { uid: idOf('-u'), gid: idOf('-g') } : undefined;
}

export async function startPostgres() {
  const [initdb, postgres] = [program('initdb'), program('postgres')];
  const dir = mkdtempSync(join(tmpdir(), 'agentchart-postgres-'));
  const user = postgresUser();
  if (user) chownSync(dir, user.uid, user.gid);
  const options = { ...user, cwd: dir };
  try {
    execFileSync(initdb, ['-D', dir, '-U', 'test', '-A', 'trust', '-E', 'UTF8', '--no-locale', '--no-sync'], options);
  } catch (cause) {
    rmSync(dir, { recursive: true });
    const hint = user ? ' It runs as the user nobody, who must be able to read every folder above it.' : '';
    throw new Error(`${initdb} failed.${hint}`, { cause });
  }
  const port = await freePort();
  const url = `postgres://test@127.0.0.1:${port}/postgres`;
  const start = () =>
    startServer(postgres, ['-D', dir, '-h', '127.0.0.1', '-p', `${port}`, '-k', ''], options, async () => {
      const client = new pg.Client(url);
      await client.connect();
      await client.end();
    });
  let server = await start();
  return {
    url,
    pid: server.pid,
    /** An immediate shutdown: nothing is checkpointed, and the next start recovers from the log. */
    crash: () => end(server, 'SIGQUIT'),
    async restart() {
      server = await start();
    },
    async stop() {
      await end(server, 'SIGQUIT');
      rmSync(dir, { recursive: true });
    },
  };
}

export async function startTemporal() {
  const temporal = program('temporal');
  const port = await freePort();
  const address = `127.0.0.1:${port}`;
  const dir = mkdtempSync(join(tmpdir(), 'agentchart-temporal-'));
  const bundle = join(dir, 'workflow.js');
  const workflowsPath = fileURLToPath(new URL('../../../src/integrations/temporal/workflow.ts', import.meta.url));
  writeFileSync(bundle, (await bundleWorkflowCode({ workflowsPath, logger: new DefaultLogger('ERROR') })).code);
  const args = ['server', 'start-dev', '--headless', '--ip', '127.0.0.1', '--port', `${port}`, '--log-level', 'error'];
  const env = { HOME: dir };
  // The low limit lets a test reach continue-as-new.
  const settings = ['frontend.enableServerVersionCheck=false', 'limit.historyCount.suggestContinueAsNew=50'];
  args.push(...settings.flatMap((setting) => ['--dynamic-config-value', setting]));
  const server = await startServer(temporal, args, { env }, async () => {
    const connection = await Connection.connect({ address, connectTimeout: 1_000 });
    await connection.workflowService.describeNamespace({ namespace: 'default' }).finally(() => connection.close());
  });
  return {
    address,
    bundle,
    pid: server.pid,
    async stop() {
      await end(server, 'SIGKILL');
      rmSync(dir, { recursive: true });
    },
  };
}

export interface Servers {
  postgresUrl: string;
  temporalAddress: string;
  workflowBundle: string;
}

export async function startServers() {
  const postgres = await startPostgres();
  const temporal = await startTemporal().catch(async (error: unknown) => {
    await postgres.stop();
    throw error;
  });
  return {
    servers: { postgresUrl: postgres.url, temporalAddress: temporal.address, workflowBundle: temporal.bundle },
    pids: { postgres: postgres.pid, temporal: temporal.pid },
    stop: () => postgres.stop().finally(() => temporal.stop()),
  };
}
