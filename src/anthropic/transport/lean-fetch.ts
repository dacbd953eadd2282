import { ACCEPT_ENCODING } from './decoders.ts';
import { sendDirect } from './direct.ts';
import { isFetchable, type WireReply, type WireRequest } from './exchange.ts';
import { JsonBody } from './json-body.ts';
import { proxyDispatcher, sendThrough } from './proxy.ts';
import { MAX_REDIRECTS, redirectedRequest } from './redirect.ts';
import { openBody, type Received, toResponse } from './response.ts';

const HANDLED_OPTIONS = new Set(['method', 'headers', 'body', 'signal', 'redirect']);

/** `fetch` for requests whose body is text or bytes. Uploads and options such as `dispatcher` go to the global one. */
export async function leanFetch(input: string | URL | Request, init: RequestInit = {}): Promise<Response> {
  const request = toWireRequest(input, init);
  return request ? toResponse(await receive(request, init.redirect)) : globalFetch(input, init);
}

/** Resolves once the headers of the last reply have come, and fails as `fetch` does. */
export async function receive(request: WireRequest, mode?: RequestRedirect): Promise<Received> {
  try {
    return await follow(request, mode);
  } catch (cause) {
    request.signal?.throwIfAborted();
    throw new TypeError('fetch failed', { cause });
  }
}

async function globalFetch(input: string | URL | Request, init: RequestInit): Promise<Response> {
  const dispatcher = 'dispatcher' in init && init.dispatcher ? undefined : await proxyDispatcher();
  return fetch(input, { ...init, ...(dispatcher && { dispatcher }) });
}

function partsOf(body: unknown): readonly Uint8Array[] | undefined {
  if (body instanceof JsonBody) return body.parts;
  // Encoded here: Node would otherwise write the headers in the body's encoding, and measure the text a second time.
  if (typeof body === 'string') return [Buffer.from(body)];
  return body instanceof Uint8Array ? [body] : undefined;
}

export function toWireRequest(input: string | URL | Request, init: RequestInit): WireRequest | undefined {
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
  return { url, method: init.method?.toUpperCase() ?? 'GET', headers, body, signal: init.signal ?? undefined };
}

async function follow(first: WireRequest, mode: RequestRedirect | undefined): Promise<Received> {
  const proxy = proxyDispatcher();
  let request = first;
  for (let redirects = 0; redirects <= MAX_REDIRECTS; redirects++) {
    const reply = await (proxy ? sendThrough(await proxy, request) : sendDirect(request));
    let next: WireRequest | undefined;
    try {
      next = redirectedRequest(request, reply, mode);
      if (!next) return openBody(request, reply, redirects > 0);
    } catch (error) {
      discard(reply);
      throw error;
    }
    discard(reply);
    request = next;
  }
  throw new Error(`The server redirected more than ${MAX_REDIRECTS} times`);
}

/** Keeps the connection if the body has already arrived, and does not wait for one that has not. */
function discard({ body }: WireReply): void {
  body.on('error', () => {}).resume();
  setImmediate(() => body.destroy());
}
