// Prints the figures in docs/reference/journal-format.md.
import { mkdtempSync, readdirSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileStore } from '../../../src/node.ts';
import type { JournalRecord } from '../../../src/stores/store.ts';

const dir = mkdtempSync(join(tmpdir(), 'agentchart-measure-'));
const store = fileStore(dir);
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

for (const length of [10_000, 1000, 10]) {
  const id = `length ${length}`;
  for (let at = 0; at < length; at++) await store.append(id, at, record(at));
  const load = await medianMs(11, () => fileStore(dir).load(id));
  const append = await medianMs(51, (run) => store.append(id, length + run, record(length + run)));
  console.log(`${length} records: append ${append} ms, load ${load} ms`);
}

const [heapBefore, descriptors] = [heap(), readdirSync('/dev/fd').length];
await Promise.all(Array.from({ length: 10_000 }, (_, id) => store.append(`${id}`, 0, record(0))));
const [megabytes, held] = [(heap() - heapBefore) / 1e6, readdirSync('/dev/fd').length - descriptors];
const list = await medianMs(3, () => store.list());
console.log(`10000 sessions: ${megabytes.toFixed(1)} MB of heap, ${held} descriptors, list ${list} ms`);
rmSync(dir, { recursive: true });
