// Prints the figures in docs/reference/journal-format.md.
import { mkdtempSync, readdirSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { listSessions } from '../../../src/stores/list-sessions.ts';
import { fileStore, sqliteStore } from '../../../src/node.ts';
import type { JournalRecord } from '../../../src/stores/store.ts';

const dir = mkdtempSync(join(tmpdir(), 'agentchart-measure-'));
const record = (id: number): JournalRecord => ({
  id: `${id}`,
  entries: [{ type: 'noted', uuid: `${id}`, text: 'x'.repeat(1000) }],
});

async function medianMs(runs: number, job: (run: number) => Promise<unknown>) {
  const times: number[] = [];
  for (let run = 0; run < runs; run++) {
    const start = performance.now();
    await job(run);
    times.push(performance.now() - start);
  }
  return times.sort((a, b) => a - b)[runs >> 1]?.toFixed(2);
}

function heap() {
  globalThis.gc?.();
  return process.memoryUsage().heapUsed;
}

const STORES = { fileStore: () => fileStore(dir), sqliteStore: () => sqliteStore(join(dir, 'sessions.db')) };

for (const [name, open] of Object.entries(STORES)) {
  const store = open();
  for (const length of [10_000, 10]) {
    const id = `length ${length}`;
    for (let at = 0; at < length; at++) await store.append(id, at, record(at));
    const load = await medianMs(11, () => store.load(id));
    const append = await medianMs(51, (run) => store.append(id, length + run, record(length + run)));
    console.log(`${name}, ${length} records: append ${append} ms, load ${load} ms`);
  }
  const [heapBefore, descriptors] = [heap(), readdirSync('/dev/fd').length];
  const begin = await medianMs(1, () =>
    Promise.all(Array.from({ length: 10_000 }, (_, id) => store.append(`${id}`, 0, record(0)))),
  );
  const [megabytes, held] = [(heap() - heapBefore) / 1e6, readdirSync('/dev/fd').length - descriptors];
  const first = await medianMs(1, () => listSessions(store));
  console.log(
    `${name}, 10000 sessions: begun in ${begin} ms, ${megabytes.toFixed(1)} MB of heap, ${held} descriptors, first page ${first} ms`,
  );
}
rmSync(dir, { recursive: true });
