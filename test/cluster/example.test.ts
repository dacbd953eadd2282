import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { promisify } from 'node:util';
import { expect, inject, it, onTestFinished } from 'vitest';
import { end } from './support/servers.ts';

it('runs the example from the command line and through its server, and lets all of its programs end', async () => {
  const { postgresUrl, temporalAddress } = inject('servers');
  const env = { ...process.env, DATABASE_URL: postgresUrl, TEMPORAL_ADDRESS: temporalAddress, PORT: '0' };
  const args = (name: string) => ['--conditions=agentchart-source', `docs/examples/cluster/${name}`];
  const worker = spawn(process.execPath, args('worker.ts'), { env, stdio: 'ignore' });
  const server = spawn(process.execPath, args('server.ts'), { env, stdio: ['ignore', 'pipe', 'inherit'] });
  onTestFinished(() => Promise.all([worker, server].map((child) => end(child, 'SIGKILL'))));
  const [url] = /http\S+/.exec((await once(server.stdout, 'data'))[0]);

  const { stdout } = await promisify(execFile)(process.execPath, args('ask.ts'), { env, timeout: 90_000 });
  expect(stdout).toBe('One moment.\n[approving refund]\nThere you are. Anything else?\n[completed]\n');

  const messages = [{ id: 'first', role: 'user', parts: [{ type: 'text', text: 'Where is my order?' }] }];
  const headers = { cookie: 'visitor=ada', 'content-type': 'application/json' };
  const response = await fetch(`${url}/api/chat`, {
    method: 'POST',
    headers,
    body: JSON.stringify({ id: 'one', messages }),
  });
  expect(await response.text()).toMatch(/teapot.*"finishReason":"stop"/s);

  await Promise.all([worker, server].map((child) => end(child, 'SIGTERM')));
  expect([worker.exitCode, server.exitCode]).toEqual([0, 0]);
});
