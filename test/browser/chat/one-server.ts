import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { type AddressInfo, connect, createServer, type Socket } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { pipeline } from 'node:stream';
import type { Deploy } from './visit.ts';

/** One process on SQLite, behind a relay whose connections can be cut. */
export const oneServer: Deploy = async (backendUrl) => {
  const folder = mkdtempSync(join(tmpdir(), 'chat-'));
  const sockets = new Set<Socket>();
  let server: ChildProcess | undefined;
  let port = '0';

  async function start() {
    if (server) return;
    const program = [join(import.meta.dirname, 'server.ts'), backendUrl, join(folder, 'chats.db'), port];
    const child = spawn(process.execPath, ['--conditions=agentchart-source', ...program], {
      stdio: ['ignore', 'pipe', 'inherit'],
    });
    server = child;
    port = new URL((await once(createInterface(child.stdout), 'line'))[0]).port;
  }

  async function kill() {
    if (server?.kill('SIGKILL')) await once(server, 'exit');
    server = undefined;
  }

  const cut = () => sockets.forEach((socket) => socket.destroy());
  const relay = createServer((socket) => {
    sockets.add(socket);
    pipeline(socket, connect(Number(port), '127.0.0.1'), socket, () => sockets.delete(socket));
  });
  await Promise.all([start(), once(relay.listen(0, '127.0.0.1'), 'listening')]);
  return {
    url: `http://127.0.0.1:${(relay.address() as AddressInfo).port}`,
    start,
    kill,
    cut,
    async close() {
      await kill();
      relay.close();
      cut();
      rmSync(folder, { recursive: true });
    },
  };
};
