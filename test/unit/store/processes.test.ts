import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, it, onTestFinished } from 'vitest';
import { listSessions } from '../../../src/index.ts';
import { fileStore, sqliteStore } from '../../../src/node.ts';
import { note, scratch } from './support.ts';

async function writer(dir: string, { mode = 'records', count = 150, bytes = 10, limit = 'true' }) {
  const node = [process.execPath, join(import.meta.dirname, 'writer.ts')];
  const child = spawn('sh', ['-c', `${limit} && exec "$@"`, 'sh', ...node, dir, mode, `${count}`, `${bytes}`]);
  onTestFinished(() => void child.kill('SIGKILL'));
  let errors = '';
  child.stderr.on('data', (data) => (errors += data));
  const done = once(child, 'close').then(([code]) => ({ code, errors }));
  const lines = createInterface(child.stdout);
  await Promise.race([once(lines, 'line'), done.then(() => Promise.reject(new Error(errors)))]);
  const acknowledged: string[] = [];
  lines.on('line', (id) => acknowledged.push(id));
  return { child, done, acknowledged, working: once(lines, 'line'), start: () => child.stdin.end() };
}

const storeAt = (path: string) => (path.endsWith('.db') ? sqliteStore(path) : fileStore(path));
const idsIn = async (dir: string) => (await storeAt(dir).load('s')).map(({ id }) => id);
const CLEAN = { code: 0, errors: '' };

it.each(['files', 'sqlite.db'])('gives each position in %s to exactly one of four racing processes', async (name) => {
  const dir = join(scratch(), name);
  const writers = await Promise.all([10, 10, 9_000, 70_000].map((bytes) => writer(dir, { bytes })));
  for (const { start } of writers) start();
  for (const { done } of writers) expect(await done).toEqual(CLEAN);
  const ids = await idsIn(dir);
  expect(ids).toHaveLength(150);
  expect(writers.flatMap(({ acknowledged }) => acknowledged).sort()).toEqual(ids.sort());
});

it.each(['files', 'sqlite.db'])('lists all sessions that racing processes began in new %s', async (name) => {
  const dir = join(scratch(), name);
  const writers = await Promise.all([20, 30, 40].map((count) => writer(dir, { mode: 'owned', count })));
  for (const { start } of writers) start();
  for (const { done } of writers) expect(await done).toEqual(CLEAN);
  expect((await listSessions(storeAt(dir), { owner: 'ann', limit: 100 })).sessions).toHaveLength(40);
});

it('is not blocked by a paused or killed writer, and keeps all that was acknowledged', async () => {
  const dir = scratch();
  const writers = await Promise.all([0, 1, 2, 3].map(() => writer(dir, { count: 10_000, bytes: 1_000_000 })));
  for (const [round, { child, start, working, done, acknowledged }] of writers.entries()) {
    start();
    await working;
    await sleep(round * 3);
    child.kill(round % 2 ? 'SIGKILL' : 'SIGSTOP');
    const store = fileStore(dir);
    const takeOver = async () => store.append('s', (await store.load('s')).length, note(`heir ${round}`));
    // The write that was in the kernel when the signal came may still win.
    await takeOver().catch(takeOver);
    child.kill('SIGCONT');
    await sleep(20);
    child.kill('SIGKILL');
    expect((await done).errors).toBe('');
    expect(await idsIn(dir)).toEqual(expect.arrayContaining([...acknowledged, `heir ${round}`]));
  }
});

it('goes on after the system cut a write short', async () => {
  const dir = scratch();
  const { start, done, acknowledged } = await writer(dir, { bytes: 3000, limit: 'ulimit -f 20' });
  start();
  expect((await done).errors).toMatch(/Only \d+ of \d+ bytes were written/);
  await fileStore(dir).append('s', acknowledged.length, note('next'));
  expect(await idsIn(dir)).toEqual([...acknowledged, 'next']);
});

it('serves more sessions at once than the process has descriptors', async () => {
  const dir = scratch();
  const { start, done } = await writer(dir, { mode: 'sessions', count: 500, limit: 'ulimit -n 128' });
  start();
  expect(await done).toEqual(CLEAN);
  expect(await fileStore(dir).list()).toHaveLength(500);
});
