import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { mkdtemp, readdir, readFile, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { build } from 'esbuild';
import { afterAll, beforeAll, expect, it, vi } from 'vitest';
import { createActor } from 'xstate';
import { chooseSession } from '../../../src/cli/stored-session.ts';
import { createAgent, defineTool, query } from '../../../src/index.ts';
import { faults, pause, reply, scriptedModel, toolUse, unclosed } from '../../../src/testing/index.ts';
import { KEY, MAIN, never, workspace } from './workspace.ts';

// A bundle starts several times faster than the source does.
const outdir = await mkdtemp(join(tmpdir(), 'agentchart-bundle-'));
let bundle;
beforeAll(async () => {
  bundle = await build({
    entryPoints: [MAIN],
    outdir,
    outExtension: { '.js': '.mjs' },
    bundle: true,
    splitting: true,
    metafile: true,
    format: 'esm',
    platform: 'node',
    conditions: ['agentchart-source'],
    banner: { js: 'const require = process.getBuiltinModule("node:module").createRequire(import.meta.url);' },
  });
});
afterAll(() => rm(outdir, { recursive: true }));

function start({ cwd, env }, args, stdin = '') {
  const child = spawn(process.execPath, [join(outdir, 'main.mjs'), ...args], { cwd, env });
  child.stdin.on('error', () => {}).end(stdin);
  return { child, stderr: text(child.stderr), code: once(child, 'close').then(([code]) => code) };
}

async function run(place, args, stdin = '') {
  const { child, stderr, code } = start(place, args, stdin);
  return { stdout: await text(child.stdout), stderr: await stderr, code: await code };
}

const lastResult = (model) => model.requests.at(-1).messages.at(-1).content[0];
const soon = (check) => vi.waitFor(check, { timeout: 30_000 });

it('prints help with no key, and without loading any package', async () => {
  const { cwd } = await workspace([]);
  expect(await run({ cwd, env: {} }, ['--help'])).toMatchObject({
    code: 0,
    stdout: expect.stringContaining('--resume'),
  });
  const { inputs } = bundle.metafile;
  const loaded = new Set(Object.keys(inputs).filter((path) => path.endsWith('src/cli/main.ts')));
  for (const path of loaded) {
    for (const one of inputs[path].imports) if (!one.external && one.kind !== 'dynamic-import') loaded.add(one.path);
  }
  expect(loaded).toContain('src/cli/arguments.ts');
  expect([...loaded].filter((path) => !path.startsWith('src/cli/'))).toEqual([]);
});

it.each([
  [['-p', 'hi'], { ANTHROPIC_API_KEY: ' ' }, 'Set ANTHROPIC_API_KEY'],
  [['-p', 'hi'], { ANTHROPIC_API_KEY: '“dummy-key”' }, 'ANTHROPIC_API_KEY or ANTHROPIC_AUTH_TOKEN holds'],
  [['-p', 'hi'], { ANTHROPIC_BASE_URL: 'not a url' }, 'ANTHROPIC_BASE_URL must be'],
  [['-p', 'hi'], { ANTHROPIC_BASE_URL: 'gateway:8080' }, 'ANTHROPIC_BASE_URL must be'],
  [['-p', 'hi', '--session-dir', '/dev/null'], {}, 'Cannot store sessions in /dev/null'],
  [['-p'], {}, 'needs a prompt'],
  [['hi'], {}, 'Use -p'],
  [['-p', 'hi', '--resume', 'nope'], {}, 'no session "nope"'],
  [['-p', 'hi', '--resume'], {}, 'no session to resume'],
  [['-p', 'hi', '--record', 'missing/a.json'], {}, 'Cannot record to missing/a.json'],
  [['-p', 'hi', '--replay', 'a.json'], {}, 'Cannot replay a.json'],
])('exits with 2 and sends nothing for %j', async (args, env, message) => {
  const place = await workspace([]);
  const ran = await run({ ...place, env: { ...place.env, ...env } }, args);
  expect(ran).toEqual({ code: 2, stdout: '', stderr: expect.stringContaining(message) });
  expect(place.model.requests).toEqual([]);
});

it('refuses piped input past its limit', async () => {
  const ran = await run(await workspace([]), ['-p'], 'x'.repeat(16 * 2 ** 20 + 1));
  expect(ran).toMatchObject({ code: 2, stderr: expect.stringContaining('16 MiB') });
});

it('joins the prompt and the pipe, and prints the answer alone, without what was retracted', async () => {
  const place = await workspace([faults.cut(['Retracted']), 'Kept \x1b[2J\x9b']);
  const ran = await run(
    { ...place, env: { ...place.env, ANTHROPIC_LOG: 'info' } },
    ['-p', 'Sum up'],
    '\ufeffa\r\nb\r\n',
  );
  expect(ran).toEqual({ code: 0, stdout: 'Kept \\u001b[2J\\u009b\n', stderr: expect.stringContaining('stream broke') });
  expect(place.model.requests[0].messages[0].content[0].text).toBe('Sum up\n\na\nb');
});

it('streams events as JSON that is exact and holds no raw control', async () => {
  const answer = 'a\x1b\x7f\x9b\u202e\u2028b';
  const { stdout } = await run(await workspace([faults.cut(['Gone']), answer]), [
    '-p',
    'hi',
    '--output-format=stream-json',
  ]);
  expect(stdout).toMatch(/^[ -~\n]+$/);
  const events = stdout
    .trimEnd()
    .split('\n')
    .map((line) => JSON.parse(line));
  expect(events.find(({ type }) => type === 'tombstone').message.message.content[0].text).toBe('Gone');
  expect(events.at(-1)).toMatchObject({ type: 'result', reason: 'completed', text: answer });
});

it('reads freely, and writes only with the tools that --allow names', async () => {
  const calls = [
    toolUse('read', { file_path: 'in.txt' }),
    toolUse('write', { file_path: 'written', content: 'x' }),
    toolUse('bash', { command: 'touch touched' }),
  ];
  const place = await workspace([calls, 'One', calls, 'Two']);
  await writeFile(place.file('in.txt'), 'contents');
  expect((await run(place, ['-p', 'go'])).stderr).toContain('--allow write');
  expect(JSON.stringify(lastResult(place.model))).toContain('contents');
  expect(await readdir(place.cwd)).toEqual(['in.txt']);
  await run(place, ['-p', 'go', '--allow', 'write']);
  expect(await readdir(place.cwd)).toEqual(['in.txt', 'written']);
});

it('keeps the key out of the shell and out of results', async () => {
  const place = await workspace([[toolUse('bash', { command: 'env; cat .env' })], 'Done']);
  await writeFile(place.file('.env'), `FROM_FILE=${KEY}`);
  await run({ ...place, env: { ...place.env, COPY: KEY, OTHER: 'kept' } }, ['-p', 'go', '--allow', 'bash']);
  const result = JSON.stringify(lastResult(place.model));
  expect(result).toMatch(/OTHER=kept.*FROM_FILE=\[redacted]/);
  expect(result).not.toMatch(new RegExp(`${KEY}|ANTHROPIC_|COPY`));
});

it('runs no more commands of a reply after one has failed', async () => {
  const place = await workspace([
    [toolUse('bash', { command: 'false' }), toolUse('bash', { command: 'touch a' })],
    'Oh',
  ]);
  expect((await run(place, ['-p', 'go', '--allow', 'all'])).code).toBe(0);
  expect(existsSync(place.file('a'))).toBe(false);
});

it.each([
  [1, faults.status(401, 'authentication_error', 'Bad key'), 'Bad key'],
  [3, [toolUse('glob', { pattern: '*' })], 'limit of turns'],
  [4, reply(['No'], { stopReason: 'refusal' }), 'refused'],
])('exits with %i and says why', async (code, step, why) => {
  const ran = await run(await workspace([step]), ['-p', 'go', '--max-turns', '1']);
  expect(ran).toEqual({ code, stdout: '', stderr: expect.stringContaining(why) });
});

it('goes over to the fallback model, and asks for thinking only where the model takes it', async () => {
  const place = await workspace([faults.rateLimited({ retryAfterMs: 120_000 }), 'Second']);
  const ran = await run(place, ['-p', 'go', '--model', 'claude-opus-5-6', '--fallback-model', 'claude-haiku-4-5']);
  expect(ran.stdout).toBe('Second\n');
  expect(place.model.requests.map(({ model, thinking }) => [model, thinking?.type])).toEqual([
    ['claude-opus-5-6', 'adaptive'],
    ['claude-haiku-4-5', undefined],
  ]);
});

it('resumes by id, or the latest session of this directory alone', async () => {
  const place = await workspace(['One', 'Two', 'Three']);
  const { sessionId } = JSON.parse((await run(place, ['-p', 'a', '--output-format', 'json'])).stdout);
  await run(place, ['-p', '--resume', sessionId, 'b']);
  await run(place, ['-p', 'c', '--resume']);
  expect(place.model.requests[2].messages.map(({ content }) => content[0].text)).toEqual(['a', 'One', 'b', 'Two', 'c']);
  expect(await readdir(join(place.home, '.local/state/agentchart'))).toHaveLength(1);
  expect((await run({ ...place, cwd: place.home }, ['-p', 'd', '--resume'])).code).toBe(2);
});

it('leaves the work for --resume on SIGTERM', async () => {
  const place = await workspace([[pause(never)], 'Finished']);
  const { child, code } = start(place, ['-p', 'go']);
  await soon(() => expect(place.model.open).toBe(1));
  child.kill('SIGTERM');
  expect(await code).toBe(143);
  expect(await run(place, ['-p', '--resume'])).toMatchObject({ code: 0, stdout: 'Finished\n' });
});

it("answers a host's request that another program left open with an error, and says so", async () => {
  const place = await workspace(['Finished']);
  const sessionDir = join(place.home, '.local/state/agentchart');
  const { store, sessionId } = await chooseSession({ sessionDir }, place.cwd);
  const tools = [defineTool({ name: 'bash', inputSchema: { type: 'object' }, run: 'host' })];
  const { client } = scriptedModel([[toolUse('bash', { command: 'true' })]]);
  const actor = createActor(createAgent({ model: 'm', client, store, tools }), { input: { sessionId } }).start();
  for await (const { type } of query(actor, 'go')) if (type === 'tool_request') actor.send({ type: 'close' });
  expect(await run(place, ['-p', '--resume', '--allow', 'bash'])).toMatchObject({
    code: 0,
    stdout: 'Finished\n',
    stderr: expect.stringContaining('A call of bash waits for an answer'),
  });
  expect(lastResult(place.model).is_error).toBe(true);
});

it('still gives the result on SIGINT', async () => {
  const place = await workspace([[unclosed('Half'), pause(never)]]);
  const { child, code } = start(place, ['-p', 'go', '--output-format', 'json']);
  await soon(() => expect(place.model.open).toBe(1));
  child.kill('SIGINT');
  expect(JSON.parse(await text(child.stdout)).reason).toBe('aborted_streaming');
  expect(await code).toBe(130);
});

it('stops the run quietly when the reader goes away', async () => {
  const place = await workspace([reply([unclosed('word '.repeat(200_000)), pause(never)], { deltaSize: 4_000 })]);
  const { child, code, stderr } = start(place, ['-p', 'go', '--output-format', 'stream-json']);
  await soon(() => expect(place.model.open).toBe(1));
  child.stdout.destroy();
  expect([await code, await stderr]).toEqual([141, '']);
  await soon(() => expect(place.model.open).toBe(0));
});

it('gives a late reader all of a long answer', async () => {
  const answer = 'word '.repeat(100_000);
  const place = await workspace([reply([answer], { deltaSize: 10_000 })]);
  const { child, code } = start(place, ['-p', 'go']);
  await once(child.stdout, 'readable');
  expect(await text(child.stdout)).toBe(`${answer}\n`);
  expect(await code).toBe(0);
});

it('keeps an earlier recording when nothing is sent', async () => {
  const place = await workspace(['Recorded']);
  await run(place, ['-p', 'go', '--record', 'a.json']);
  expect((await run(place, ['-p', '--resume', '--record', 'a.json'])).code).toBe(0);
  expect((await run(place, ['-p', 'go', '--replay', 'a.json'])).stdout).toBe('Recorded\n');
});

it('replays a recording with no key and no request', async () => {
  const place = await workspace([[toolUse('glob', { pattern: '*' })], 'Recorded']);
  const cassette = join(place.home, 'a.json');
  await run(place, ['-p', 'go', '--record', cassette]);
  expect(await readFile(cassette, 'utf8')).not.toContain(KEY);
  const keyless = { ...place, env: { ...place.env, ANTHROPIC_API_KEY: undefined } };
  expect(await run(keyless, ['-p', 'go', '--replay', cassette])).toEqual({ code: 0, stdout: 'Recorded\n', stderr: '' });
  expect(place.model.requests).toHaveLength(2);
});
