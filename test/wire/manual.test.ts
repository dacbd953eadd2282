import { execFile } from 'node:child_process';
import { globSync, readFileSync } from 'node:fs';
import { promisify } from 'node:util';
import { expect, it, onTestFinished } from 'vitest';
import { AgentConfig } from '../../src/agent/config.ts';
import { scriptedModel, toolUse } from '../../src/testing/index.ts';
import { serve } from '../support/loopback.ts';
import { brokenLinksOf, pages, samplesOf } from '../../.ci/samples.ts';

const node = async (args, env = {}) =>
  (
    await promisify(execFile)(process.execPath, ['--conditions=agentchart-source', ...args], {
      env: { ...process.env, ...env },
    })
  ).stdout;

it('runs the demo, which shows each recovery by name', async () => {
  const output = await node(['docs/examples/demo/main.ts']);
  expect(output).toMatch(
    /is scripted.*declared at machines\/turn\/tools\.ts:\d+.*tombstone.*state +streamingFallback.*state +modelFallback.*\(synthesised\).*state +aborted.*Not allowed: "refund".*"helping" to "refunded".*Refunded A-42.*Not allowed.* 0 rejected/s,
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

it("shows the demo's playbook second in the README, so that its picture is true", () => {
  const playbook = readFileSync('docs/examples/demo/refunds.ts', 'utf8').split('export ')[1];
  expect(samplesOf('README.md')[1].code).toContain(playbook);
});

it('links only to files and headings that exist', () => {
  expect(pages().flatMap(brokenLinksOf)).toEqual([]);
});

it('lists every guide and reference page in the README', () => {
  const readme = readFileSync('README.md', 'utf8');
  expect(globSync('docs/{guides,reference}/*.md').filter((page) => !readme.includes(`](${page})`))).toEqual([]);
});

it.each([
  ['event', 'machines/contract/events.ts', /type: '([\w.]+)'/g, 'events'],
  ['reason', 'machines/contract/result-reason.ts', /\| '(\w+)'/g, 'events'],
  ['error kind', 'machines/contract/failure.ts', /\| '(\w+)'/g, 'events'],
  ['command', 'machines/contract/commands.ts', /type: '(\w+)'/g, 'commands'],
  ['phase', 'machines/contract/phase.ts', /'(\w+)',/g, 'readers'],
  ['reader', 'src/index.ts', /^ {2}(get\w+),/gm, 'readers'],
])('has a row in the reference for every %s', (_, source, pattern, page) => {
  const names = [...readFileSync(source, 'utf8').matchAll(pattern)].map(([, name]) => name);
  const rows = readFileSync(`docs/reference/${page}.md`, 'utf8')
    .match(/^\|[^|]*/gm)
    .join();
  expect(names.length).toBeGreaterThan(5);
  expect(names.filter((name) => !new RegExp(`\`${name}[ \`]`).test(rows))).toEqual([]);
});

it('documents every option, with the defaults that the code has', () => {
  const rows = new Map(
    [...readFileSync('docs/reference/options.md', 'utf8').matchAll(/^\| `(\w+)` \|([^|]*)\|/gm)].map(
      ([, name, value]) => [name, value.trim()],
    ),
  );
  const declared = readFileSync('src/agent/options.ts', 'utf8')
    .split('interface AgentOptions')[1]
    .match(/^ {2}\w+(?=\??:)/gm);
  expect(new Set(rows.keys())).toEqual(new Set(declared.map((name) => name.trim())));
  const numbers = Object.entries(new AgentConfig({ model: 'm' }).settings).filter(
    ([, value]) => typeof value === 'number',
  );
  expect(numbers.map(([name]) => rows.get(name))).toEqual(numbers.map(([, value]) => value.toLocaleString('en')));
});
