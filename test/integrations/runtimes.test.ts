import { cp, mkdtemp, writeFile } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { build } from 'esbuild';
import { beforeAll, expect, inject, it, onTestFinished } from 'vitest';
import { scriptedModel, toolUse } from '../../src/testing/index.ts';
import { serve } from '../support/loopback.ts';
import { LONG, run } from './support/run.ts';

const host = await mkdtemp(join(inject('scratch'), 'runtimes-'));

beforeAll(async () => {
  await cp(join(import.meta.dirname, 'runtimes'), host, { recursive: true });
  await writeFile(join(host, 'package.json'), '{ "type": "module" }');
  await run(host, 'npm', 'install', inject('packed'));
}, LONG);

const QUIET = ['DO_NOT_TRACK=1', 'DENO_NO_UPDATE_CHECK=1'];
const start = (name, ...args) => run(host, 'env', ...QUIET, resolve('.ci/runtimes/node_modules/.bin', name), ...args);

/** The worker has none of Node's modules, and all of its requests go to the model. */
const workerdConfig = (baseURL) => `
  using Workerd = import "/workerd/workerd.capnp";
  const config :Workerd.Config = (services = [
    (name = "model", external = (address = "${new URL(baseURL).host}", http = ())),
    (name = "agent", worker = (
      modules = [(name = "worker", esModule = embed "bundle.js")],
      bindings = [(name = "baseURL", text = "${baseURL}")],
      compatibilityDate = "2026-01-01",
      globalOutbound = "model",
    )),
  ]);
`;

const RUNTIMES = {
  Bun: (baseURL) => start('bun', '--no-install', 'script.js', baseURL),
  Deno: (baseURL) =>
    start('deno', 'run', '--no-remote', '--allow-env', `--allow-net=${new URL(baseURL).host}`, 'script.js', baseURL),
  async workerd(baseURL) {
    await build({
      absWorkingDir: host,
      entryPoints: ['worker.js'],
      outfile: 'bundle.js',
      bundle: true,
      format: 'esm',
      conditions: ['workerd', 'worker', 'browser'],
    });
    await writeFile(join(host, 'config.capnp'), workerdConfig(baseURL));
    return start('workerd', 'test', 'config.capnp');
  },
};

it.each(Object.keys(RUNTIMES))(
  'streams a tool round on %s, with createClient and with a stock client',
  async (name) => {
    const model = scriptedModel((_, { results: [sum] }) =>
      sum ? `It is ${String(sum.content)} ✓` : [toolUse('add', { a: 40, b: 2 })],
    );
    const server = await serve(model);
    onTestFinished(() => server.close());
    const answered = { reason: 'completed', text: 'It is 42 ✓', streamed: 'It is 42 ✓' };
    expect(JSON.parse(await RUNTIMES[name](server.baseURL))).toEqual({ own: answered, stock: answered });
    expect(model.requests.map(({ stream }) => stream)).toEqual([true, true, true, true]);
    expect(model.rejected).toEqual([]);
  },
);
