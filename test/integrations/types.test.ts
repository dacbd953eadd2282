import { spawnSync } from 'node:child_process';
import { expect, it } from 'vitest';

it('types platform clients, sub-agents, MCP tools and tracing as a host uses them', () => {
  const { status, stdout } = spawnSync('npx', ['tsc', '-p', 'test/integrations/types'], { encoding: 'utf8' });
  expect({ status, stdout }).toEqual({ status: 0, stdout: '' });
});
