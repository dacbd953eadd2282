import type { IncomingMessage } from 'node:http';
import { isFetchable, type WireRequest } from './exchange.ts';

export const MAX_REDIRECTS = 20;

const REDIRECT_STATUSES = new Set([301, 302, 303, 307, 308]);
const BODY_HEADERS = ['content-type', 'content-length', 'content-encoding', 'content-language', 'content-location'];
// fetch drops all but the last, which is the API's other header for a key.
const ORIGIN_HEADERS = ['authorization', 'proxy-authorization', 'cookie', 'host', 'x-api-key'];

/** The request that `reply` redirects to, by the rules of fetch, or nothing when `reply` is the one to return. */
export function redirectedRequest(
  request: WireRequest,
  { statusCode: status = 0, headers: { location } }: IncomingMessage,
  mode: RequestRedirect | undefined,
): WireRequest | undefined {
  if (!REDIRECT_STATUSES.has(status) || mode === 'manual') return undefined;
  if (mode === 'error') throw new Error(`The server redirected with status ${status}, and \`redirect\` is 'error'`);
  if (location === undefined) return undefined;

  // Header values arrive as Latin-1, but servers write locations in UTF-8.
  const url = new URL(Buffer.from(location, 'latin1').toString(), request.url);
  if (!isFetchable(url)) throw new Error('The server redirected to a URL that is not HTTP or that holds credentials');

  const becomesGet = status === 303 ? request.method !== 'HEAD' : status < 303 && request.method === 'POST';
  const dropped = [...(becomesGet ? BODY_HEADERS : []), ...(url.origin === request.url.origin ? [] : ORIGIN_HEADERS)];
  const headers = Object.fromEntries(Object.entries(request.headers).filter(([name]) => !dropped.includes(name)));
  return { ...request, url, headers, ...(becomesGet && { method: 'GET', body: undefined }) };
}
