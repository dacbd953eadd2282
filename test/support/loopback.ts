import { once } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo, Socket } from 'node:net';
import { text } from 'node:stream/consumers';
import type { Fetch } from '../../src/testing/index.ts';

async function bridge(fetch: Fetch, request: IncomingMessage, response: ServerResponse) {
  const gone = new AbortController();
  const { signal } = gone;
  response.on('close', () => gone.abort());
  try {
    const answer = await fetch(`http://127.0.0.1${request.url}`, {
      method: request.method,
      headers: Object.entries(request.headers).map(([name, value]): [string, string] => [name, String(value)]),
      body: (await text(request)) || undefined,
      signal,
    });
    response.writeHead(answer.status, Object.fromEntries(answer.headers)).flushHeaders();
    for await (const chunk of answer.body ?? []) if (!response.write(chunk)) await once(response, 'drain', { signal });
    response.end();
  } catch {
    // A response holds its writes back until the next tick, so the cut waits until they have reached the socket.
    setImmediate(() => request.socket.destroySoon());
  }
}

/** Serves a scripted model, or a replay, over real HTTP on 127.0.0.1. */
export async function serve(model: { fetch: Fetch }) {
  const sockets = new Set<Socket>();
  let connections = 0;
  const server = createServer({ keepAliveTimeout: 60_000 }, (request, response) => {
    void bridge(model.fetch, request, response);
  });
  server.on('connection', (socket) => {
    connections++;
    sockets.add(socket);
    socket.on('close', () => sockets.delete(socket));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return {
    baseURL: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    /** Connections accepted so far. */
    get connections() {
      return connections;
    },
    get openSockets() {
      return sockets.size;
    },
    async close() {
      const closed = [...sockets].map((socket) => new Promise((resolve) => socket.once('close', resolve).destroy()));
      await Promise.all([...closed, new Promise((resolve) => server.close(resolve))]);
    },
  };
}
