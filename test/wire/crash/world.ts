import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtemp, readFile, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { build } from 'esbuild';
import { afterAll, beforeAll, expect } from 'vitest';
import { loadSession } from '../../../src/index.ts';
import { fileStore } from '../../../src/node.ts';
import { scriptedModel } from '../../../src/testing/index.ts';
import { serve } from '../../support/loopback.ts';

/** Bundles the host program `file`, so that each of its processes starts quickly. */
export function worldsOf(file, script, defaults = {}) {
  let root: string;

  beforeAll(async () => {
    root = await mkdtemp(join(tmpdir(), 'agentchart-crash-'));
    await build({
      entryPoints: { child: join(import.meta.dirname, file) },
      outdir: root,
      outExtension: { '.js': '.mjs' },
      ...{ bundle: true, splitting: true, minify: true, platform: 'node', format: 'esm' },
      conditions: ['agentchart-source', 'module'],
      banner: { js: "const require = process.getBuiltinModule('module').createRequire(import.meta.url);" },
    });
  });

  afterAll(() => rm(root, { recursive: true, force: true }));

  /** A folder, a model on loopback, and a way to run host processes on them. */
  async function inWorld(use) {
    const dir = await mkdtemp(join(root, 'world-'));
    await writeFile(join(dir, 'effects'), '');
    const model = scriptedModel(script);
    const server = await serve(model);
    async function host(options) {
      const settings = JSON.stringify({ dir, baseURL: server.baseURL, ...defaults, ...options });
      const child = spawn(process.execPath, [join(root, 'child.mjs'), settings], {
        env: { NODE_COMPILE_CACHE: join(root, 'cache') },
        timeout: 50_000,
      });
      const [out, errors, [code, signal]] = await Promise.all([
        text(child.stdout),
        text(child.stderr),
        once(child, 'exit'),
      ]);
      expect(errors).toBe('');
      const lines = out.split('\n').flatMap((line) => (line ? JSON.parse(line) : []));
      const all = (key) => lines.flatMap((line) => line[key] ?? []);
      return {
        exit: signal ?? code,
        steps: all('step'),
        events: all('event'),
        reasons: all('reasons'),
        results: all('result'),
      };
    }
    const effects = async () => (await readFile(join(dir, 'effects'), 'utf8')).split('\n').slice(0, -1);
    const stored = () => loadSession(fileStore(join(dir, 'sessions')), 'session');
    const entries = async () =>
      (await fileStore(join(dir, 'sessions')).load('session')).flatMap((record) => record.entries);
    try {
      return await use({ host, model, effects, stored, entries });
    } finally {
      await server.close();
    }
  }

  /** Kills a host at each of its steps in turn, and resolves to those steps. */
  async function killAtEachStep(expectRecovery) {
    const killedAt = [];
    let next = 1;
    async function trial(world, killAt) {
      const killed = await world.host({ killAt });
      // Past the last step the host ends by itself, and a restart then has nothing to do.
      if (killed.exit !== 0) expect(killed.exit).toBe('SIGKILL');
      if (killed.exit !== 0) killedAt.push(killed.steps.at(-1));
      await expectRecovery(world, killed).catch((error) => {
        throw new Error(`Killed after these steps:\n${killed.steps.join('\n')}`, { cause: error });
      });
      return killed.exit !== 0;
    }
    async function worker() {
      while (await inWorld((world) => trial(world, next++)));
    }
    await Promise.all([worker(), worker()]);
    return killedAt;
  }

  return { inWorld, killAtEachStep };
}
