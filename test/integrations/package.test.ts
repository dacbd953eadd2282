import { globSync, mkdtempSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { build } from 'esbuild';
import { beforeAll, describe, expect, inject, it } from 'vitest';
import { brokenLinksOf } from '../../.ci/samples.ts';
import { LONG, run } from './support/run.ts';

const packed = inject('packed');

const ANSWER = `
  import { createAgent, observe, query } from 'agentchart';
  import { scriptedModel } from 'agentchart/testing';
  import { Observable } from 'rxjs';
  import { createActor } from 'xstate';
  await Promise.all(['node', 'inspect', 'viewer', 'mcp', 'otel', 'ui'].map((entry) => import('agentchart/' + entry)));
  const actor = createActor(createAgent({ model: 'm', client: scriptedModel(['It works']).client })).start();
  for await (const event of query(actor, 'Hi')) if (event.type === 'result') console.log(event.text, observe(actor) instanceof Observable);
`;

it('passes publint and attw', { timeout: LONG }, async () => {
  expect(await run('.', 'npx', 'publint', packed, '--strict')).toContain('All good');
  await expect(run('.', 'npx', 'attw', packed, '--profile', 'esm-only')).resolves.toContain('agentchart/temporal');
});

describe.each([
  ['the packed file', packed],
  ['a git URL', `git+${pathToFileURL(process.cwd()).href}`],
])('installed from %s into an empty folder', (_, source) => {
  const host = mkdtempSync(join(inject('scratch'), 'host-'));
  beforeAll(async () => {
    writeFileSync(join(host, 'package.json'), '{ "type": "module" }');
    await run(host, 'npm', 'install', source);
  }, LONG);

  it('imports, answers and runs its command, with no further install', async () => {
    expect(await run(host, 'node', '--input-type=module', '-e', ANSWER)).toBe('It works true\n');
    expect(await run(host, 'npx', '--no', '--', 'agentchart', '--help')).toContain('--output-format');
  });

  it('brings one copy of xstate and of the SDK, and no optional peer', async () => {
    const installed = (await run(host, 'npm', 'ls', '--all', '--parseable'))
      .split('\n')
      .map((path) => path.split('node_modules/').at(-1));
    expect(
      installed.filter((found) => /^(xstate|@anthropic-ai\/sdk|pg|@temporalio|@statelyai|@modelcontext)/.test(found)),
    ).toEqual(['@anthropic-ai/sdk', 'xstate']);
  });

  it('holds all that its README and its manual link to', () => {
    const pages = globSync(join(host, 'node_modules/agentchart/{*.md,docs/**/*.md}'));
    expect(pages).toContain(join(host, 'node_modules/agentchart/README.md'));
    expect(pages.flatMap(brokenLinksOf)).toEqual([]);
  });

  it('bundles for the browser, without the Node transport', async () => {
    const stdin = { contents: "export * from 'agentchart'", resolveDir: host };
    const { metafile } = await build({
      stdin,
      bundle: true,
      platform: 'browser',
      format: 'esm',
      write: false,
      metafile: true,
    });
    expect(
      Object.keys(metafile.inputs).filter((path) => /agentchart\/dist\/src\/.*platform|undici/.test(path)),
    ).toEqual([expect.stringMatching(/web\.js$/)]);
  });

  it('has types that hold without the source', async () => {
    const programs = ['public.ts', 'open-points.ts'];
    const expectType = JSON.stringify(join(process.cwd(), 'node_modules/expect-type/dist/index.js'));
    for (const name of programs) {
      writeFileSync(join(host, name), readFileSync(`test/types/${name}`, 'utf8').replace("'vitest'", expectType));
    }
    await run(host, 'npm', 'install', 'zod');
    const flags = [
      '--ignoreConfig',
      '--noEmit',
      '--strict',
      '--skipLibCheck',
      '--module',
      'nodenext',
      '--target',
      'es2025',
    ];
    expect(await run('.', 'npx', 'tsc', ...flags, ...programs.map((name) => join(host, name)))).toBe('');
  });
});
