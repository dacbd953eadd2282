import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import http from 'node:http';
import https from 'node:https';
import net from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { onTestFinished, vi } from 'vitest';
import { markImmutable } from '../../../src/anthropic/transport/immutable.ts';

export const params = { model: 'claude-test', max_tokens: 16, messages: [{ role: 'user', content: 'Hi' }] };
export const message = { id: 'msg_1', type: 'message', role: 'assistant', content: [{ type: 'text', text: 'é🙂' }] };
export const delta = (text, index = 0) => ({ type: 'content_block_delta', index, delta: { type: 'text_delta', text } });
export const frame = (event) => `event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`;
export const sse = (res, headers = {}) => res.writeHead(200, { 'content-type': 'text/event-stream', ...headers });
export const json = (res, body = message, status = 200) =>
  res.writeHead(status, { 'content-type': 'application/json', 'request-id': 'req_1' }).end(JSON.stringify(body));

const agents = new WeakSet();

/** `open` then streams as the agent does, which takes the transport's shortest way. */
export function asAgent(client) {
  agents.add(client);
  return client;
}

export function open(client, options = {}) {
  if (!agents.has(client)) return client.beta.messages.create({ ...params, stream: true }, options);
  const messages = markImmutable([...params.messages]);
  return client.beta.messages.create({ ...params, messages, stream: true }, { maxRetries: 0, ...options });
}

/** Reads a stream to its end, and keeps what came before a failure. */
export async function drain(stream, onEvent = async (_event) => {}) {
  const events = [];
  try {
    for await (const event of await stream) {
      events.push(event);
      await onEvent(event);
    }
    return { events };
  } catch (error) {
    return { events, error };
  }
}

export function fakeTracer() {
  const methods = ['setAttribute', 'setAttributes', 'setStatus', 'addEvent', 'updateName', 'end'];
  const span = {
    ...Object.fromEntries(methods.map((name) => [name, vi.fn()])),
    isRecording: () => true,
    spanContext: () => ({ traceId: '1'.repeat(32), spanId: '1'.repeat(16), traceFlags: 1 }),
  };
  return { span, tracerProvider: { getTracer: () => ({ startSpan: () => span }) } };
}

/** Listens on loopback until the test ends. */
export async function listen(server, scheme = 'http') {
  const sockets = new Set();
  const state = { server, sockets, connections: 0, url: '' };
  server.on('connection', (socket) => {
    state.connections++;
    sockets.add(socket);
    socket.on('error', () => {}).on('close', () => sockets.delete(socket));
  });
  await once(server.listen({ port: 0, host: '127.0.0.1', backlog: 2048 }), 'listening');
  onTestFinished(() => {
    server.close();
    for (const socket of sockets) socket.destroy();
  });
  state.url = `${scheme}://127.0.0.1:${server.address().port}`;
  return state;
}

export async function serve(handle, tls?) {
  const requests = [];
  const listener = async (req, res) => {
    const request = { method: req.method, url: req.url, headers: req.headers, body: await buffer(req) };
    requests.push(request);
    await handle(res, request, requests.length);
  };
  const server = tls ? https.createServer(tls, listener) : http.createServer(listener);
  return Object.assign(await listen(server, tls ? 'https' : 'http'), { requests });
}

/** A proxy that tunnels or forwards to `target` alone. */
export async function serveProxy(target) {
  const { port } = new URL(target.url);
  const seen = [];
  const server = http.createServer((req, res) => {
    seen.push(req.headers);
    const { pathname, search } = new URL(req.url);
    const options = { host: '127.0.0.1', port, path: pathname + search, method: req.method, headers: req.headers };
    const upstream = http.request(options, (reply) => {
      res.writeHead(reply.statusCode, reply.headers).flushHeaders();
      // A cut is passed on after the bytes before it.
      reply.on('data', (chunk) => res.write(chunk) || reply.pause()).on('end', () => res.end());
      res.on('drain', () => reply.resume());
      reply.on('error', () => res.write(reply.read() ?? '', () => res.socket?.end()));
    });
    req.pipe(upstream.on('error', () => res.headersSent || res.destroy()));
    res.on('close', () => res.writableFinished || upstream.destroy());
  });
  server.on('connect', (req, socket) => {
    seen.push(req.headers);
    const upstream = net.connect(Number(port), '127.0.0.1', () => {
      socket.write('HTTP/1.1 200 OK\r\n\r\n');
      socket.pipe(upstream).pipe(socket);
    });
    upstream.on('error', () => socket.destroy());
    socket.on('close', () => upstream.destroy());
  });
  return Object.assign(await listen(server), { seen });
}

export function createCertificate() {
  const directory = mkdtempSync(join(tmpdir(), 'agentchart-tls-'));
  onTestFinished(() => rmSync(directory, { recursive: true }));
  const [keyPath, certPath] = [join(directory, 'key.pem'), join(directory, 'cert.pem')];
  const command = 'req -x509 -newkey rsa:2048 -nodes -days 1 -subj /CN=test -addext subjectAltName=IP:127.0.0.1';
  execFileSync('openssl', [...command.split(' '), '-keyout', keyPath, '-out', certPath], { stdio: 'ignore' });
  return { key: readFileSync(keyPath), cert: readFileSync(certPath), certPath };
}
