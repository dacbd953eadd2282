import { mkdtempSync, readdirSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import { fileStore } from '../../../src/node.ts';
import type { JournalRecord } from '../../../src/stores/store.ts';

export const note = (id: string, text = id): JournalRecord => ({ id, entries: [{ type: 'noted', uuid: id, text }] });

export function scratch() {
  const dir = mkdtempSync(join(tmpdir(), 'agentchart-store-'));
  onTestFinished(() => rmSync(dir, { recursive: true, force: true }));
  return dir;
}

/** A directory with the session `s`. */
export async function stored(records = [note('a'), note('b'), note('c')]) {
  const dir = scratch();
  const store = fileStore(dir);
  for (const [position, record] of records.entries()) await store.append('s', position, record);
  return { dir, store, records, file: join(dir, readdirSync(dir)[0]!) };
}
