import { mkdir, mkdtemp, realpath, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { onTestFinished } from 'vitest';
import { type Script, scriptedModel } from '../../../src/testing/index.ts';
import { serve } from '../../support/loopback.ts';

export const KEY = 'dummy-key-for-the-loopback-model';
export const MAIN = fileURLToPath(new URL('../../../src/cli/main.ts', import.meta.url));

/** Node's arguments for running the command from its source. */
export const FROM_SOURCE = ['--conditions=agentchart-source', MAIN];

/** A home and a project of their own, a scripted model on loopback, and the whole environment of a child that uses them. */
export async function workspace(script: Script) {
  const home = await realpath(await mkdtemp(join(tmpdir(), 'agentchart-')));
  const cwd = join(home, 'project');
  await mkdir(cwd);
  const model = scriptedModel(script);
  const server = await serve(model);
  onTestFinished(async () => {
    await server.close();
    await rm(home, { recursive: true, force: true, maxRetries: 3 });
  });
  const env = { PATH: process.env.PATH, HOME: home, ANTHROPIC_API_KEY: KEY, ANTHROPIC_BASE_URL: server.baseURL };
  return { home, cwd, env, model, file: (name: string) => join(cwd, name) };
}

export const never = new Promise<void>(() => {});
