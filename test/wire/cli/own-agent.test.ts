import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { DatabaseSync } from 'node:sqlite';
import { sqliteStore } from 'agentchart/node';
import { toolUse } from 'agentchart/testing';
import { expect, it, onTestFinished } from 'vitest';
import manifest from '../../../package.json' with { type: 'json' };
import { badDay } from '../../unit/inspect/bad-day.ts';
import { FROM_SOURCE, KEY, workspace } from './workspace.ts';

const AGENT = join(import.meta.dirname, 'own-agent.ts');

const run = ({ cwd, env }, ...args) =>
  new Promise((resolve) => {
    const done = (error, stdout, stderr) => resolve({ code: error?.code ?? 0, stdout, stderr });
    execFile(process.execPath, [...FROM_SOURCE, ...args], { cwd, env }, done).stdin.end();
  });

/** Runs `agentchart view` until its feed has these words, and gives its exit code after Ctrl-C. */
async function viewUntil({ cwd, env }, words, ...args) {
  const child = spawn(process.execPath, [...FROM_SOURCE, 'view', ...args], {
    cwd,
    env,
    stdio: ['ignore', 'pipe', 'inherit'],
  });
  onTestFinished(() => void child.kill());
  const [url] = await once(createInterface(child.stdout), 'line');
  let feed = '';
  for await (const text of (await fetch(url.replace('#', 'events?key='))).body.pipeThrough(new TextDecoderStream()))
    if ((feed += text).includes(words)) break;
  child.kill('SIGINT');
  return (await once(child, 'close'))[0];
}

it("runs the user's agent with its MCP server, its policy and the command's store, then exits", async () => {
  const calls = [
    toolUse('read_text_file', { path: '.env' }),
    toolUse('ship'),
    toolUse('ask_text', { question: 'Why?' }),
  ];
  const place = await workspace([calls, 'First', [toolUse('ship')], 'Second']);
  await writeFile(place.file('.env'), `KEY=${KEY}`);
  const results = () =>
    place.model.requests
      .at(-1)
      .messages.at(-1)
      .content.map(({ content }) => JSON.stringify(content));

  expect(await run(place, '--agent', AGENT, '-p', 'Go')).toMatchObject({ code: 0, stdout: 'First\n' });
  expect(place.model.requests[0].model).toBe('claude-opus-5-6');
  expect(results()).toEqual(
    ['KEY=[redacted]', '--allow ship', 'Nobody is there'].map((text) => expect.stringContaining(text)),
  );

  const again = await run(place, '--agent', AGENT, '--allow', 'ship', '-m', 'claude-sonnet-5-6', '-r', '-p', 'Again');
  expect([again.stdout, place.model.requests.at(-1).model, ...results()]).toEqual([
    'Second\n',
    'claude-sonnet-5-6',
    '"Shipped"',
  ]);
  expect((await run(place, '-r', '-p', 'Go')).stderr).toContain('There is no session to resume');
  expect(await viewUntil(place, '"text":"Second"', '--agent', AGENT)).toBe(0);
});

it('views a SQLite file and a module that exports a store, and changes neither', async () => {
  const place = await workspace([]);
  {
    using store = sqliteStore(place.file('sessions.db'));
    await badDay({ store });
  }
  const before = await readFile(place.file('sessions.db'));
  const module = `import { sqliteStore } from '${import.meta.resolve('../../../src/node.ts')}';
    export const store = sqliteStore('sessions.db');
    setInterval(() => {}, 1000);`;
  await writeFile(place.file('store.mjs'), module);
  for (const path of ['sessions.db', 'store.mjs']) expect(await viewUntil(place, 'invalid x-api-key', path)).toBe(0);
  expect((await readFile(place.file('sessions.db'))).equals(before)).toBe(true);
});

it('leaves a backup of a SQLite store as it is, though that has no write-ahead log', async () => {
  const place = await workspace([]);
  {
    using store = sqliteStore(place.file('sessions.db'));
    await badDay({ store });
    using database = new DatabaseSync(place.file('sessions.db'));
    database.prepare('VACUUM INTO ?').run(place.file('backup.db'));
  }
  const before = await readFile(place.file('backup.db'));
  expect(await viewUntil(place, 'invalid x-api-key', 'backup.db')).toBe(0);
  using reader = sqliteStore(place.file('backup.db'), { readOnly: true });
  await expect(reader.delete('bad-day')).rejects.toThrow('readonly');
  expect((await readFile(place.file('backup.db'))).equals(before)).toBe(true);
  expect(() => sqliteStore(place.file('new/gone.db'), { readOnly: true })).toThrow('Cannot open');
  expect(existsSync(place.file('new'))).toBe(false);
});

it.each([
  ['chats.db', 'give its file: chats.db'],
  ['renamed.jsonl', 'Its .jsonl files are renamed'],
])('says why a folder that holds only %s shows no session', async (name, hint) => {
  const { cwd, env, file } = await workspace([]);
  await writeFile(file(name), '');
  const child = spawn(process.execPath, [...FROM_SOURCE, 'view', '.'], { cwd, env });
  onTestFinished(() => void child.kill());
  expect((await once(createInterface(child.stderr), 'line'))[0]).toContain(hint);
});

it('names what is wrong with a path or a module, and prints its version', async () => {
  const place = await workspace([]);
  await writeFile(place.file('empty.mjs'), 'export const other = 1;');
  await writeFile(place.file('broken.mjs'), 'throw new Error("No DATABASE_URL");');
  {
    using other = new DatabaseSync(place.file('other.db'));
    other.exec('CREATE TABLE users (name)');
  }
  await writeFile(place.file('cut.db'), (await readFile(place.file('other.db'))).subarray(0, 200));
  for (const [message, ...args] of [
    ['There is no file gone.ts', '--agent', 'gone.ts', '-p', 'Go'],
    ['must export the result of createAgent()', '--agent', 'empty.mjs', '-p', 'Go'],
    ['Cannot load broken.mjs: No DATABASE_URL', 'view', 'broken.mjs'],
    ['Cannot open gone', 'view', 'gone'],
    ['none of the tables of sqliteStore', 'view', 'other.db'],
    ['cut.db as a session store', 'view', 'cut.db'],
    ['cannot use port', '--inspect', '--port', new URL(place.env.ANTHROPIC_BASE_URL).port, '-p', 'Go'],
  ]) {
    expect(await run(place, ...args)).toMatchObject({ code: 2, stderr: expect.stringContaining(message) });
  }
  expect(await run(place, '--version')).toMatchObject({ code: 0, stdout: `${manifest.version}\n` });
});
