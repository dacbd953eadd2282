import { createHash } from 'node:crypto';
import type { IncomingMessage, RequestListener, ServerResponse } from 'node:http';
import { extname } from 'node:path';
import { brotliDecompressSync } from 'node:zlib';
import type { Feed } from './feed.ts';
// `npm run build` writes this module, from ./page and the machines.
import { PAGE } from './page.generated.ts';
import { SESSIONS_A_PAGE } from './rows.ts';

const HEADERS = {
  'content-security-policy':
    "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
  'cross-origin-resource-policy': 'same-origin',
  'x-content-type-options': 'nosniff',
  'referrer-policy': 'no-referrer',
  'cache-control': 'no-store',
};

/** By path, compressed and in base64. */
const FILES = new Map<string, string>(Object.entries(PAGE));

const typeOf = (path: string): string =>
  ({ '.css': 'text/css', '.js': 'text/javascript' })[extname(path)] ?? 'text/html';

/** Any port will do, so that the viewer works through a forwarded one. */
const LOOPBACK_HOST = /^(127\.0\.0\.1|localhost)(:\d+)?$/;

/** Another site can point its own name at 127.0.0.1, or ask from its own origin. */
const isOwn = ({ headers: { host = '', origin } }: IncomingMessage): boolean =>
  LOOPBACK_HOST.test(host) && (origin === undefined || origin === `http://${host}`);

/** Comparing digests takes a time that says nothing about the key. */
const digest = (text: string): string => createHash('sha256').update(text).digest('hex');

const head = (response: ServerResponse, status: number, type: string): ServerResponse =>
  response.writeHead(status, { ...HEADERS, 'content-type': `${type}; charset=utf-8` });

/** The page holds no data. The feed does, and needs `key`, because every user of a machine can reach its loopback. */
export const serve =
  (feed: Feed, key: string): RequestListener =>
  (request, response) => {
    const refuse = (status: number, reason: string): void => void head(response, status, 'text/plain').end(reason);
    if (!isOwn(request)) return refuse(403, 'The viewer answers only its own page, at 127.0.0.1 or localhost.');
    if (request.method !== 'GET') return refuse(405, 'The viewer answers only GET.');
    const [path = '', query] = (request.url ?? '').split('?');
    const file = FILES.get(path);
    if (file) return void head(response, 200, typeOf(path)).end(brotliDecompressSync(Buffer.from(file, 'base64')));
    if (path !== '/events') return refuse(404, 'There is no such page.');
    const asked = new URLSearchParams(query);
    if (digest(asked.get('key') ?? '') !== digest(key))
      return refuse(403, 'Open the whole of viewer.url, with the part after the #.');
    const wish = { session: asked.get('session') ?? undefined, limit: Number(asked.get('limit')) || SESSIONS_A_PAGE };
    feed.join(head(response, 200, 'text/event-stream'), wish);
  };
