import { execFile } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { expect, it, onTestFinished } from 'vitest';
import { AgentConfig } from '../../src/agent/config.ts';
import { scriptedModel, toolUse } from '../../src/testing/index.ts';
import { serve } from '../support/loopback.ts';
import { pages, samplesOf } from '../../.ci/samples.ts';

const node = async (args, env = {}) =>
  (
    await promisify(execFile)(process.execPath, ['--conditions=agentchart-source', ...args], {
      env: { ...process.env, ...env },
    })
  ).stdout;

it('runs the demo, which shows each recovery by name', async () => {
  const output = await node(['docs/examples/demo/main.ts']);
  expect(output).toMatch(
    /is scripted.*declared at machines\/turn\/tools\.ts:\d+.*tombstone.*state +streamingFallback.*state +modelFallback.*\(synthesised\).*state +aborted.* 0 rejected/s,
  );
});

it("runs the README's example, which has the demo's tool", async () => {
  const [{ code }] = samplesOf('README.md');
  expect(code).toContain(readFileSync('docs/examples/demo/grep.ts', 'utf8').split('export ')[1]);
  const model = scriptedModel(
    (_, { results }) => results[0]?.content ?? [toolUse('grep', { pattern: '^MIT License' })],
  );
  const server = await serve(model);
  onTestFinished(() => server.close());
  const env = { ANTHROPIC_API_KEY: 'dummy', ANTHROPIC_BASE_URL: server.baseURL };
  expect(await node(['--input-type=module', '-e', code], env)).toContain('LICENSE:1:MIT License');
});

it('links only to files and headings that exist', () => {
  const anchorsOf = (page) =>
    [...readFileSync(page, 'utf8').matchAll(/^#+ (.*)/gm)].map(([, title]) =>
      title
        .toLowerCase()
        .replace(/[^\w -]/g, '')
        .replaceAll(' ', '-'),
    );
  const broken = pages().flatMap((page) =>
    [...readFileSync(page, 'utf8').matchAll(/\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)/g)].flatMap(
      ([link, path, anchor]) => {
        const target = path ? join(dirname(page), path) : page;
        return existsSync(target) && (!anchor || anchorsOf(target).includes(anchor)) ? [] : `${page}: ${link}`;
      },
    ),
  );
  expect(broken).toEqual([]);
});

it('documents every option, with the defaults that the code has', () => {
  const rows = new Map(
    [...readFileSync('docs/reference/options.md', 'utf8').matchAll(/^\| `(\w+)` \|([^|]*)\|/gm)].map(
      ([, name, value]) => [name, value.trim()],
    ),
  );
  const declared = readFileSync('src/agent/options.ts', 'utf8')
    .split('interface AgentOptions')[1]
    .match(/^ {2}\w+/gm);
  expect(new Set(rows.keys())).toEqual(new Set(declared.map((name) => name.trim())));
  const numbers = Object.entries(new AgentConfig({ model: 'm' }).settings).filter(
    ([, value]) => typeof value === 'number',
  );
  expect(numbers.map(([name]) => rows.get(name))).toEqual(numbers.map(([, value]) => value.toLocaleString('en')));
});
