import { cpSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { fileStore } from '../../src/node.ts';
import { memoryStore } from '../../src/index.ts';
import { fileNameOf } from '../../src/stores/file/format.ts';
import { deletionCases, family } from '../support/deletion.ts';
import { scratch } from '../unit/store/support.ts';

describe.each([
  ['memoryStore', memoryStore],
  ['fileStore', () => fileStore(scratch())],
])('deleting from a %s', (_, makeStore) => deletionCases(makeStore));

it.each(['s', 's/call_0'])('deletes a family in which %s is damaged, and no other session', async (damaged) => {
  const dir = scratch();
  const { store, start, ids } = family(fileStore(dir));
  await start().ask('Alice');
  await start('s/mine').ask('Mine');
  writeFileSync(join(dir, fileNameOf(damaged)), 'damage\n', { flag: 'a' });
  await store.delete('s');
  expect(await ids()).toEqual(['s/mine', 's/mine/call_0', 's/mine/call_0/call_0']);
});

it('deletes a session and its sub-agent in files of format 1', async () => {
  const dir = scratch();
  cpSync(new URL('../unit/store/fixtures/v1-family', import.meta.url), dir, { recursive: true });
  const { store, ids } = family(fileStore(dir));
  expect(await ids()).toEqual(['s', 's/call_0']);
  await store.delete('s');
  expect(await ids()).toEqual([]);
});

describe('a store with four methods, which deletes one journal', () => {
  function fourMethods() {
    const journals = new Map();
    const of = (id) => journals.get(id) ?? journals.set(id, memoryStore()).get(id);
    return {
      load: (id, from) => of(id).load(id, from),
      append: (id, at, record) => of(id).append(id, at, record),
      list: async () => (await Promise.all(journals.values().map((store) => store.list()))).flat(),
      delete: async (id) => void journals.delete(id),
    };
  }

  it("gives a new session no old child's answer or history, and refuses the old actor", async () => {
    const { store, start, everything } = family(fourMethods());
    const old = start();
    await old.ask('Alice');
    await store.delete('s');
    expect((await start().ask('Bruce')).text).toBe('About Bruce');
    expect((await old.ask('Alice again')).error).toMatchObject({ code: 'conflict' });
    expect(await everything()).not.toContain('Alice');
  });
});
