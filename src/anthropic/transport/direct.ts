import http, { type ClientRequest } from 'node:http';
import https from 'node:https';
import type { Socket } from 'node:net';
import { setImmediate } from 'node:timers/promises';
import type { WireReply, WireRequest } from './exchange.ts';

// Both limits are those of Node's fetch. An agent's `timeout` closes idle sockets only.
const CONNECT_TIMEOUT_MS = 10_000;
const POOL = { keepAlive: true, timeout: 4_000, maxFreeSockets: Number.POSITIVE_INFINITY };

const plainAgent = /* @__PURE__ */ new http.Agent(POOL);
const secureAgent = /* @__PURE__ */ new https.Agent(POOL);

/** Sends a request straight to its host, on a pooled connection when there is one. */
export async function sendDirect({ url, method, headers, body, signal }: WireRequest): Promise<WireReply> {
  // A request is never sent twice, as the server may have acted on it. So the pool must first learn which sockets were
  // closed while this process was busy, and only the second of two immediates is sure to come after a poll for I/O.
  await setImmediate();
  await setImmediate();
  signal?.throwIfAborted();

  const secure = url.protocol === 'https:';
  const request = (secure ? https : http).request(url, { method, headers, agent: secure ? secureAgent : plainAgent });
  const reply = replyTo(request, secure, signal);
  for (const part of body ?? []) request.write(part);
  request.end();
  return reply;
}

// Apart from `sendDirect`, so that the listeners do not keep the request's body alive while the reply streams.
function replyTo(request: ClientRequest, secure: boolean, signal: AbortSignal | undefined): Promise<WireReply> {
  return new Promise((resolve, reject) => {
    const fail = (error: unknown): void => {
      signal?.removeEventListener('abort', abort);
      reject(error);
    };
    const abort = (): void => {
      fail(signal?.reason);
      request.destroy();
    };
    signal?.addEventListener('abort', abort);
    request.on('error', fail);
    request.on('socket', (socket) => {
      // The idle timer would be refreshed on every read. The agent sets it again when it takes the socket back.
      socket.setTimeout(0);
      if (!request.reusedSocket) watchNewSocket(socket, secure);
    });
    request.on('response', (body) => {
      signal?.removeEventListener('abort', abort);
      resolve({ status: body.statusCode ?? 0, statusText: body.statusMessage ?? '', headers: body.headers, body });
    });
  });
}

function watchNewSocket(socket: Socket, secure: boolean): void {
  const timer = setTimeout(() => {
    const error = new Error(`Connecting timed out after ${CONNECT_TIMEOUT_MS} ms`);
    socket.destroy(Object.assign(error, { code: 'ETIMEDOUT' }));
  }, CONNECT_TIMEOUT_MS);
  const stop = (): void => clearTimeout(timer);
  socket.once(secure ? 'secureConnect' : 'connect', stop).once('close', stop);
  // The agent hands out a half-closed socket until it is destroyed.
  socket.once('end', () => socket.destroy());
}
