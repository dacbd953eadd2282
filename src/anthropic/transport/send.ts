import http, { type ClientRequest, type IncomingMessage } from 'node:http';
import https from 'node:https';
import type { Socket } from 'node:net';
import { setImmediate } from 'node:timers/promises';
import type { WireRequest } from './exchange.ts';
import { poolFor } from './pools.ts';

/** The limit of Node's fetch. */
const CONNECT_TIMEOUT_MS = 10_000;

/** Sends a request, on a pooled connection when there is one. */
export async function send({ url, method, headers, body, signal }: WireRequest): Promise<IncomingMessage> {
  // A request is never sent twice, as the server may have acted on it. So the pool must first learn which sockets were
  // closed while this process was busy, and only the second of two immediates is sure to come after a poll for I/O.
  await setImmediate();
  await setImmediate();
  signal?.throwIfAborted();

  const secure = url.protocol === 'https:';
  // Node gives a proxy the request's `timeout` to open a tunnel in.
  const options = { method, headers, agent: poolFor(secure), ...(secure && { timeout: CONNECT_TIMEOUT_MS }) };
  const request = (secure ? https : http).request(url, options);
  const reply = replyTo(request, secure, signal);
  for (const part of body ?? []) request.write(part);
  request.end();
  return reply;
}

// Apart from `send`, so that the listeners do not keep the request's body alive while the reply streams.
function replyTo(request: ClientRequest, secure: boolean, signal: AbortSignal | undefined): Promise<IncomingMessage> {
  const { promise, resolve, reject } = Promise.withResolvers<IncomingMessage>();
  // Node reports an abort only once the request has a socket, which a stalled proxy never gives it.
  const abort = (): void => {
    reject(signal?.reason);
    request.destroy();
  };
  signal?.addEventListener('abort', abort);
  request.on('error', reject).on('response', resolve);
  request.on('socket', (socket) => {
    // The idle timer would be refreshed on every read. The agent sets it again when it takes the socket back.
    socket.setTimeout(0);
    // The agent hands out a half-closed socket until it is destroyed.
    if (!request.reusedSocket) socket.once('end', () => socket.destroy());
    if (socket.connecting) limitConnecting(socket, secure);
  });
  return promise.finally(() => signal?.removeEventListener('abort', abort));
}

function limitConnecting(socket: Socket, secure: boolean): void {
  const timer = setTimeout(() => {
    const error = new Error(`Connecting timed out after ${CONNECT_TIMEOUT_MS} ms`);
    socket.destroy(Object.assign(error, { code: 'ETIMEDOUT' }));
  }, CONNECT_TIMEOUT_MS);
  const stop = (): void => clearTimeout(timer);
  socket.once(secure ? 'secureConnect' : 'connect', stop).once('close', stop);
}
