// A child process for processes.test.ts. It prints the id of each record that the store acknowledged.
import { once } from 'node:events';
import { writeSync } from 'node:fs';
import { fileStore, sqliteStore } from '../../../src/node.ts';
import { SessionConflictError } from '../../../src/stores/store.ts';

const [dir = '', mode, count, bytes] = process.argv.slice(2);
const labels = mode === 'owned' ? [{ type: 'labelled' as const, owner: 'ann' }] : [];
const text = 'x'.repeat(Number(bytes));
const indexes = [...Array(Number(count)).keys()];

async function append(sessionId: string, position: number) {
  const id = `${position}:${process.pid}`;
  try {
    await store.append(sessionId, position, { id, entries: [...labels, { type: 'noted', uuid: id, text }] });
    writeSync(1, `${id}\n`);
  } catch (error) {
    if (!(error instanceof SessionConflictError)) throw error;
  }
}

writeSync(1, 'ready\n');
await once(process.stdin.resume(), 'end');
const store = dir.endsWith('.db') ? sqliteStore(dir) : fileStore(dir);
if (mode !== 'records') await Promise.all(indexes.map((index) => append(`${index}`, 0)));
else for (const position of indexes.slice((await store.load('s')).length)) await append('s', position);
