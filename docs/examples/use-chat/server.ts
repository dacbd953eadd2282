import { once } from 'node:events';
import type { AddressInfo } from 'node:net';
import { fileURLToPath } from 'node:url';
import { serve } from '@hono/node-server';
import { type Client, createAgent, defineTool, type SessionStore } from 'agentchart';
import { createChatHandlers } from 'agentchart/ui';
import { build } from 'esbuild';
import { Hono } from 'hono';
import { getCookie, setCookie } from 'hono/cookie';
import { parse } from 'hono/utils/cookie';
import { html } from './html.ts';

const saveNote = defineTool({
  name: 'save_note',
  description: 'Save a note for the user',
  inputSchema: { type: 'object', properties: { text: { type: 'string' } }, required: ['text'] },
  run: ({ text }) => `Saved ${text.length} characters.`,
});

async function bundlePage(): Promise<string> {
  const { outputFiles } = await build({
    entryPoints: [fileURLToPath(new URL('page.tsx', import.meta.url))],
    bundle: true,
    minify: true,
    write: false,
    jsx: 'automatic',
    // Only in this repository, so that the library need not be built first.
    conditions: ['agentchart-source'],
  });
  return outputFiles.map(({ text }) => text).join('');
}

export async function startServer({ client, store, port }: { client: Client; store: SessionStore; port: number }) {
  const agent = createAgent({
    model: 'claude-sonnet-5-6',
    client,
    store,
    tools: [saveNote],
    canUseTool: () => ({ decision: 'ask', message: 'This changes your notes.' }),
  });

  const chat = createChatHandlers({
    agent,
    // A random cookie stands in for your sign-in. Each visitor reaches only their own chats.
    authorize(request) {
      const { visitor } = parse(request.headers.get('cookie') ?? '');
      return visitor ? { owner: visitor } : undefined;
    },
  });

  const script = await bundlePage();
  const app = new Hono()
    .all('/api/chat/*', (c) => chat.fetch(c.req.raw))
    .get('/page.js', (c) => c.body(script, 200, { 'content-type': 'text/javascript' }))
    .get('/', (c) => {
      if (!getCookie(c, 'visitor')) setCookie(c, 'visitor', crypto.randomUUID(), { httpOnly: true, sameSite: 'Lax' });
      return c.html(html);
    });

  const server = serve({ fetch: app.fetch, hostname: '127.0.0.1', port, overrideGlobalObjects: false });
  await once(server, 'listening');
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    async close(): Promise<void> {
      await chat.close();
      server.close();
      if ('closeAllConnections' in server) server.closeAllConnections();
      await once(server, 'close');
    },
  };
}
