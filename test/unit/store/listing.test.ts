import { appendFileSync, cpSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { DatabaseSync } from 'node:sqlite';
import { describe, expect, it } from 'vitest';
import { createActor, waitFor } from 'xstate';
import { listSessions, memoryStore, renameSession } from '../../../src/index.ts';
import { fileStore, sqliteStore } from '../../../src/node.ts';
import { fileNameOf, recordLine } from '../../../src/stores/file/format.ts';
import { deletionCases } from '../../support/deletion.ts';
import { chats, listingCases } from '../../support/listing.ts';
import { fourMethods, note, STORES, scratch } from './support.ts';

describe.each(Object.entries({ ...STORES, 'store of four methods': fourMethods }))('a %s', (_, makeStore) =>
  listingCases(makeStore),
);

describe('deleting from a sqliteStore', () => deletionCases(() => STORES.sqliteStore()));

describe('listSessions', () => {
  it("refuses a cursor that is damaged or another list's", async () => {
    const { store, start } = chats(memoryStore());
    for (const owner of ['ann', 'ann', 'bob']) await start({ owner }).ask('Hi');
    const { cursor } = await listSessions(store, { owner: 'ann', limit: 1 });
    const refused = [
      { owner: 'bob', cursor },
      { cursor },
      ...['', 'x', `1${cursor}`, 7, null].map((bad) => ({ owner: 'ann', cursor: bad })),
    ];
    for (const options of refused) await expect(listSessions(store, options)).rejects.toThrow(/^cursor must be/);
    expect((await listSessions(store, { owner: 'ann', cursor })).sessions).toHaveLength(1);
  });

  it.each([
    { owner: undefined },
    { owner: '' },
    { owner: 7 },
    { limit: 0 },
    { limit: 1.5 },
    { limit: 1001 },
    { limit: '5' },
  ])('names what is wrong in %o', (options) =>
    expect(listSessions(memoryStore(), options)).rejects.toThrow(`${Object.keys(options)[0]} must be`),
  );

  it('does not take an owner in place of its options for everyone', () =>
    expect(listSessions(memoryStore(), 'ann')).rejects.toThrow('such as { owner }'));

  it('cuts a title at 80 whole characters, and takes it from a history that the session began with', async () => {
    const { start, titles } = chats(memoryStore());
    await start({}).ask('😀'.repeat(100));
    await start({ messages: [{ role: 'user', content: 'Seeded' }] }).ask('Later');
    expect(await titles()).toEqual(['Seeded', '😀'.repeat(80)]);
  });
});

it.each(['', '  ', 'x'.repeat(201), undefined])('refuses the title %j', (title) =>
  expect(renameSession(memoryStore(), 's', title)).rejects.toThrow('title must be'),
);

it.each(['', 7, null])('refuses input.owner %j', (owner) => {
  const actor = createActor(chats(memoryStore()).agent, { input: { owner } });
  expect(actor.getSnapshot().error.message).toBe('input.owner must be a string that is not empty.');
});

it("keeps the owner of a session that is not stored yet in a host's snapshot", async () => {
  const { start, titles } = chats(memoryStore());
  const { actor } = start({ owner: 'ann' });
  await waitFor(actor, (snapshot) => snapshot.matches('idle'));
  await start(undefined, JSON.parse(JSON.stringify(actor.getPersistedSnapshot()))).ask('Hi');
  expect(await titles({ owner: 'ann' })).toEqual(['Hi']);
});

describe("a directory's index", () => {
  it('is made from files of format 1, with their titles and open requests', async () => {
    for (const [fixture, expected] of Object.entries({
      'v1-approval': { sessionId: 's', title: 'Pay', waiting: true },
      'v1-family': { sessionId: 's', title: 'Alice', waiting: false },
    })) {
      const dir = scratch();
      cpSync(join(import.meta.dirname, 'fixtures', fixture), dir, { recursive: true });
      expect((await listSessions(fileStore(dir))).sessions).toMatchObject([expected]);
    }
  });

  it('follows files that were written to, removed or damaged without it, and is made again if removed', async () => {
    const dir = scratch();
    const { store, start, titles } = chats(fileStore(dir));
    for (const sessionId of ['kept', 'grown', 'removed', 'damaged'])
      await start({ sessionId, owner: 'ann' }).ask(sessionId);
    const rename = { id: 'r', entries: [{ type: 'labelled' as const, title: 'Renamed' }] };
    appendFileSync(join(dir, fileNameOf('grown')), recordLine((await store.load('grown')).length, rename));
    rmSync(join(dir, fileNameOf('removed')));
    writeFileSync(join(dir, fileNameOf('damaged')), 'Oops\n');
    expect(await titles({ owner: 'ann', limit: 2 })).toEqual(['Renamed', 'kept']);
    rmSync(join(dir, '.index'), { recursive: true });
    expect(await titles({ owner: 'ann' })).toEqual(['Renamed', 'kept']);
  });

  it('is not made for a directory that does not exist', async () => {
    const dir = scratch();
    expect([(await listSessions(fileStore(join(dir, 'new')))).sessions, readdirSync(dir)]).toEqual([[], []]);
  });
});

it.each([
  ['fileStore', fileStore],
  ['sqliteStore', sqliteStore],
])('a %s leaves no word of a deleted session in its files', async (_, makeStore) => {
  const dir = scratch();
  const { store, start } = chats(makeStore(join(dir, 'sessions')));
  await start({ sessionId: 's', owner: 'ann' }).ask('Confidential');
  const onDisk = () =>
    readdirSync(dir, { recursive: true, withFileTypes: true }).some(
      (entry) => entry.isFile() && readFileSync(join(entry.parentPath, entry.name)).includes('Confidential'),
    );
  expect(onDisk()).toBe(true);
  await store.delete('s');
  expect(onDisk()).toBe(false);
});

describe('sqliteStore', () => {
  it('stores the appends that wait when it is closed, beside one that fails', async () => {
    const path = join(scratch(), 'sessions.db');
    const first = sqliteStore(path);
    const appends = Promise.allSettled([0, 5, 1].map((position) => first.append('s', position, note(`${position}`))));
    first.close();
    expect((await appends).map(({ status }) => status)).toEqual(['fulfilled', 'rejected', 'fulfilled']);
    using store = sqliteStore(path);
    expect(await store.load('s')).toEqual([note('0'), note('1')]);
    await expect(first.append('s', 2, note('late'))).rejects.toThrow('not open');
  });

  it("keeps its sessions in a private file, beside the host's own tables", async () => {
    const path = join(scratch(), 'app.db');
    {
      using store = sqliteStore(path);
      await store.append('s', 0, note('r'));
    }
    using db = new DatabaseSync(path);
    db.exec('CREATE TABLE sessions (id)');
    using store = sqliteStore(path);
    expect([await store.load('s'), statSync(path).mode & 0o777]).toEqual([[note('r')], 0o600]);
  });

  it('names a file that is no database or of a newer version, and a damaged record', async () => {
    const [text, path] = ['notes.txt', 'sessions.db'].map((name) => join(scratch(), name));
    writeFileSync(text, 'These are my notes.');
    expect(() => sqliteStore(text)).toThrow(`Cannot open ${text} as a session store: file is not a database`);
    using store = sqliteStore(path);
    await store.append('s', 0, note('r'));
    using db = new DatabaseSync(path);
    db.exec(`UPDATE agentchart_records SET record = '{}'; UPDATE agentchart_version SET version = 2`);
    await expect(store.load('s')).rejects.toThrow(/Record 0 of session "s" .* record.id must be a string/);
    expect(() => sqliteStore(path)).toThrow('it has version 2');
  });

  it.each(['', ':memory:', undefined])('refuses the path %j', (path) =>
    expect(() => sqliteStore(path)).toThrow('needs the path of a file'),
  );
});
