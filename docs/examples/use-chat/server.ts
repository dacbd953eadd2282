import { once } from 'node:events';
import type { AddressInfo } from 'node:net';
import { basename } from 'node:path';
import { serve } from '@hono/node-server';
import type { Agent, SessionStore } from 'agentchart';
import { createChatHandlers, type SessionRunner } from 'agentchart/ui';
import { build } from 'esbuild';
import { Hono } from 'hono';
import { getCookie, setCookie } from 'hono/cookie';
import { parse } from 'hono/utils/cookie';
import { desk } from './desk.ts';

const YEAR_IN_SECONDS = 365 * 24 * 60 * 60;

async function bundlePage(): Promise<Record<string, string>> {
  const { outputFiles } = await build({
    absWorkingDir: import.meta.dirname,
    entryPoints: ['page/index.html', 'page/style.css', 'page/main.tsx'],
    loader: { '.html': 'copy' },
    outdir: 'dist',
    bundle: true,
    minify: true,
    write: false,
    format: 'esm',
    jsx: 'automatic',
    // Only in this repository, so that the library need not be built first.
    conditions: ['agentchart-source'],
  });
  return Object.fromEntries(outputFiles.map(({ path, text }) => [basename(path), text]));
}

type Options = ({ agent: Agent } | { runner: SessionRunner }) & {
  store: SessionStore;
  /** A secret path stands in for the manager's sign-in. */
  deskKey: string;
  port: number;
  maxBodyBytes?: number;
};

export async function startServer({ store, deskKey, port, ...options }: Options) {
  const chat = createChatHandlers({
    ...options,
    // A random cookie stands in for the customer's sign-in. Each visitor reaches only their own chats.
    authorize(request) {
      const { visitor } = parse(request.headers.get('cookie') ?? '');
      return visitor ? { owner: visitor } : undefined;
    },
  });

  const files = await bundlePage();
  const app = new Hono()
    .all('/api/chat/*', (c) => chat.fetch(c.req.raw))
    .route(`/desk/${deskKey}`, desk(chat, store))
    .get('/main.js', (c) => c.body(files['main.js'] ?? '', 200, { 'content-type': 'text/javascript' }))
    .get('/style.css', (c) => c.body(files['style.css'] ?? '', 200, { 'content-type': 'text/css' }))
    .get('/', (c) => {
      const visitor = getCookie(c, 'visitor') ?? crypto.randomUUID();
      setCookie(c, 'visitor', visitor, { httpOnly: true, sameSite: 'Lax', maxAge: YEAR_IN_SECONDS });
      return c.html(files['index.html'] ?? '');
    });

  const server = serve({ fetch: app.fetch, hostname: '127.0.0.1', port, overrideGlobalObjects: false });
  await once(server, 'listening');
  async function close(): Promise<void> {
    await chat.close();
    server.close();
    if ('closeAllConnections' in server) server.closeAllConnections();
    await once(server, 'close');
  }
  return { url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`, close };
}
