import type { ChildProcess } from 'node:child_process';
import { mkdtempDisposable, readFile, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { delimiter, join } from 'node:path';
import { inject } from 'vitest';
import type { Deployment } from '../../browser/chat/visit.ts';
import { startProgram } from './cluster.ts';
import { end, freePort, startServer } from './servers.ts';

/** The example's nginx on other ports. It is one process, so that a kill drops its connections, and names the server that answered. */
async function writeConfig(folder: string, ports: number[], edit: (config: string) => string) {
  const example = await readFile('docs/examples/cluster/nginx.conf', 'utf8');
  const config = edit(example)
    .replace(/:300(\d)/g, (_, at) => `:${ports[at]}`)
    .replace('location / {', '$& add_header x-server $upstream_addr;');
  await writeFile(join(folder, 'nginx.conf'), `master_process off;\n${config}`);
}

/** Two servers that take requests in turn, and a worker, on Postgres and Temporal. */
export async function behindNginx(baseURL: string, edit = (config: string) => config): Promise<Deployment> {
  const settings = { ...inject('servers'), name: `web-${crypto.randomUUID()}`, baseURL, agent: 'shop' };
  const ports = await Promise.all([freePort(), freePort(), freePort()]);
  const url = `http://127.0.0.1:${ports[0]}`;
  const folder = await mkdtempDisposable(join(tmpdir(), 'agentchart-nginx-'));
  await writeConfig(folder.path, ports, edit);
  const env = { PATH: [process.env.PATH, '/usr/sbin'].join(delimiter) };
  const startNginx = () =>
    startServer('nginx', ['-p', folder.path, '-e', 'stderr', '-c', 'nginx.conf'], { env }, () =>
      fetch(`${url}/style.css`),
    );
  const children: ChildProcess[] = [];

  async function start() {
    if (children.length > 0) return;
    const servers = ports.slice(1).map((port) => startProgram('web-server.ts', { ...settings, port }, children));
    await Promise.all([...servers, startProgram('worker.ts', settings, children)]);
  }
  async function kill() {
    await Promise.all(children.splice(0).map((child) => end(child, 'SIGKILL')));
  }

  await start();
  let nginx = await startNginx();
  return {
    url,
    start,
    kill,
    async cut() {
      await end(nginx, 'SIGKILL');
      nginx = await startNginx();
    },
    async close() {
      await Promise.all([kill(), end(nginx, 'SIGKILL')]);
      await folder.remove();
    },
  };
}
