import type { Dispatcher } from 'undici';
import { isHttp, type WireReply, type WireRequest } from './exchange.ts';

let current: { httpProxy: string; httpsProxy: string; dispatcher: Promise<Dispatcher> } | undefined;

/** The dispatcher for the proxies that the environment names, if it names any. It applies `NO_PROXY` itself. */
export function proxyDispatcher(): Promise<Dispatcher> | undefined {
  const { env } = process;
  const httpProxy = env.http_proxy ?? env.HTTP_PROXY ?? '';
  const httpsProxy = env.https_proxy ?? env.HTTPS_PROXY ?? '';
  if (!httpProxy && !httpsProxy) return undefined;
  if (current?.httpProxy !== httpProxy || current.httpsProxy !== httpsProxy) {
    current = { httpProxy, httpsProxy, dispatcher: createDispatcher(httpProxy, httpsProxy) };
  }
  return current.dispatcher;
}

async function createDispatcher(httpProxy: string, httpsProxy: string): Promise<Dispatcher> {
  checkProxyUrl('HTTP_PROXY', httpProxy);
  checkProxyUrl('HTTPS_PROXY', httpsProxy);
  // Loaded on demand, because it takes far longer to import than the rest of the transport.
  const { EnvHttpProxyAgent } = await import('undici');
  // The SDK's `timeout` and `streamIdleTimeout` are the only limits on a reply.
  return new EnvHttpProxyAgent({ httpProxy, httpsProxy, headersTimeout: 0, bodyTimeout: 0 });
}

function checkProxyUrl(name: string, value: string): void {
  if (!value || (URL.canParse(value) && isHttp(new URL(value)))) return;
  // The value is left out, as it may hold a password.
  const error = new Error(`${name} is not an http: or https: URL. Write it as http://host:port, or unset it.`);
  throw Object.assign(error, { code: `INVALID_${name}` });
}

export async function sendThrough(dispatcher: Dispatcher, request: WireRequest): Promise<WireReply> {
  const { url, signal, body: parts, ...rest } = request;
  signal?.throwIfAborted();
  const target = { origin: url.origin, path: url.pathname + url.search };
  const sent = dispatcher.request({ ...rest, ...target, body: parts && Buffer.concat(parts), signal });
  const { statusCode, statusText, headers, body } = await unlessAborted(sent, signal);
  return { status: statusCode, statusText, headers, body };
}

/** undici acts on an abort only once it has a connection, which a stalled proxy never gives it. */
function unlessAborted<T>(pending: Promise<T>, signal: AbortSignal | undefined): Promise<T> {
  return new Promise((resolve, reject) => {
    const abort = (): void => reject(signal?.reason);
    signal?.addEventListener('abort', abort);
    void pending.then(resolve, reject).then(() => signal?.removeEventListener('abort', abort));
  });
}
