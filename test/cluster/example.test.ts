import { execFile, spawn } from 'node:child_process';
import { promisify } from 'node:util';
import { expect, inject, it, onTestFinished } from 'vitest';
import { end } from './support/servers.ts';

it('runs the example from a prompt, through an approval, to its result, and lets both programs end', async () => {
  const { postgresUrl, temporalAddress } = inject('servers');
  const env = { ...process.env, DATABASE_URL: postgresUrl, TEMPORAL_ADDRESS: temporalAddress };
  const args = (name: string) => ['--conditions=agentchart-source', `docs/examples/cluster/${name}`];
  const worker = spawn(process.execPath, args('worker.ts'), { env, stdio: 'ignore' });
  onTestFinished(() => end(worker, 'SIGKILL'));
  const { stdout } = await promisify(execFile)(process.execPath, args('ask.ts'), { env, timeout: 90_000 });
  expect(stdout).toBe('I will refund it.\n[approving refund]\nOrder 42 is refunded.\n[completed]\n');
  await end(worker, 'SIGTERM');
  expect(worker.exitCode).toBe(0);
});
