import type { IncomingMessage } from 'node:http';
import { ACCEPT_ENCODING } from './decoders.ts';
import { isFetchable, type WireRequest } from './exchange.ts';
import { JsonBody } from './json-body.ts';
import { hasProxy } from './pools.ts';
import { MAX_REDIRECTS, redirectedRequest } from './redirect.ts';
import { toResponse } from './response.ts';
import { send } from './send.ts';

const HANDLED_OPTIONS = new Set(['method', 'headers', 'body', 'signal', 'redirect']);

/** `fetch` for requests whose body is text or bytes. Uploads and options such as `dispatcher` go to the global one. */
export async function leanFetch(input: string | URL | Request, init: RequestInit = {}): Promise<Response> {
  const request = toWireRequest(input, init);
  if (request) return receive(request, init.redirect);
  if (!hasProxy() || ('dispatcher' in init && init.dispatcher)) return fetch(input, init);
  // The global fetch would go round the proxy, so it only encodes the request.
  const encoded = new Request(input, init);
  const { url, method, headers, redirect } = encoded;
  const body = encoded.body && (await encoded.bytes());
  const plain = toWireRequest(url, { method, headers, body, signal: init.signal ?? encoded.signal });
  return plain ? receive(plain, redirect) : fetch(input, init);
}

function partsOf(body: unknown): readonly Uint8Array[] | undefined {
  if (body instanceof JsonBody) return body.parts;
  // Encoded here: Node would otherwise write the headers in the body's encoding, and measure the text a second time.
  if (typeof body === 'string') return [Buffer.from(body)];
  return body instanceof Uint8Array ? [body] : undefined;
}

function toWireRequest(input: string | URL | Request, init: RequestInit): WireRequest | undefined {
  if (typeof input !== 'string' && !(input instanceof URL)) return undefined;
  if (Object.entries(init).some(([name, value]) => value !== undefined && !HANDLED_OPTIONS.has(name))) return undefined;
  const body = partsOf(init.body);
  if (!body && init.body != null) return undefined;
  const url = new URL(input);
  if (!isFetchable(url)) return undefined;

  const headers: Record<string, string> = { accept: '*/*', 'accept-encoding': ACCEPT_ENCODING };
  if (typeof init.body === 'string') headers['content-type'] = 'text/plain;charset=UTF-8';
  for (const [name, value] of init.headers instanceof Headers ? init.headers : new Headers(init.headers)) {
    headers[name] = value;
  }
  if (body) headers['content-length'] = String(body.reduce((sum, part) => sum + part.length, 0));
  const method = init.method?.toUpperCase() ?? 'GET';
  return { url, method, headers, body, signal: init.signal ?? undefined };
}

/** Resolves once the headers of the last reply have come, and fails as `fetch` does. */
async function receive(first: WireRequest, mode: RequestRedirect | undefined): Promise<Response> {
  let request = first;
  let reply: IncomingMessage | undefined;
  try {
    for (let redirects = 0; redirects <= MAX_REDIRECTS; redirects++) {
      reply = await send(request);
      const next = redirectedRequest(request, reply, mode);
      if (!next) return toResponse(request, reply, redirects > 0);
      discard(reply);
      request = next;
    }
    throw new Error(`The server redirected more than ${MAX_REDIRECTS} times`);
  } catch (cause) {
    if (reply) discard(reply);
    request.signal?.throwIfAborted();
    throw new TypeError('fetch failed', { cause });
  }
}

/** Keeps the connection if the body has already arrived, and does not wait for one that has not. */
function discard(reply: IncomingMessage): void {
  reply.on('error', () => {}).resume();
  setImmediate(() => reply.destroy());
}
