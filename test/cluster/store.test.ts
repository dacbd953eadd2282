import { readFileSync } from 'node:fs';
import pg from 'pg';
import { afterAll, describe, expect, inject, it, onTestFinished } from 'vitest';
import { listSessions } from '../../src/index.ts';
import { postgresStore } from '../../src/integrations/postgres/index.ts';
import { storeConformance } from '../../src/testing/index.ts';
import { deletionCases, family } from '../support/deletion.ts';
import { listingCases } from '../support/listing.ts';
import { longSessionCases } from '../support/long-sessions.ts';

const { postgresUrl } = inject('servers');
const pool = new pg.Pool({ connectionString: postgresUrl });
afterAll(() => pool.end());

const note = (id: string) => ({ id, entries: [{ type: 'noted' as const, uuid: id, text: id }] });

describe('the Postgres store', () => {
  for (const { name, run } of storeConformance(() => postgresStore(pool, { schema: crypto.randomUUID() })))
    it(name, run);

  it('sets up its schema once when many servers start together', async () => {
    const stores = await Promise.all(Array.from({ length: 8 }, () => postgresStore(pool, { schema: 'together' })));
    for (const [position, store] of stores.entries()) await store.append('s', position, note(`r${position}`));
    expect((await pool.query('SELECT version FROM together.agentchart_version')).rows).toEqual([{ version: 3 }]);
  });

  describe('when it deletes', () => deletionCases(() => postgresStore(pool, { schema: crypto.randomUUID() })));

  describe('when it lists', () => listingCases(() => postgresStore(pool, { schema: crypto.randomUUID() })));

  describe('with long sessions', () => longSessionCases(() => postgresStore(pool, { schema: crypto.randomUUID() })));

  it('upgrades schema 1 once when many servers start together, and keeps and deletes its sessions', async () => {
    await pool.query(readFileSync(new URL('fixtures/schema-1.sql', import.meta.url), 'utf8'));
    const records = async () => (await pool.query('SELECT * FROM released.records ORDER BY key, position')).rows;
    const before = await records();
    const stores = await Promise.all(Array.from({ length: 8 }, () => postgresStore(pool, { schema: 'released' })));
    expect((await pool.query('SELECT version FROM released.agentchart_version')).rows).toEqual([{ version: 3 }]);
    expect(await records()).toEqual(before);
    const { store, start, ids } = family(stores[0]);
    expect(await ids()).toEqual(['s', 's/call_0']);
    expect((await listSessions(store)).sessions).toMatchObject([{ sessionId: 's', title: 'Alice', waiting: false }]);
    expect((await start().ask('Bruce')).text).toBe('About Bruce');
    await store.delete('s');
    expect([await ids(), await records()]).toEqual([[], []]);
  });

  it('refuses a schema of a newer version', async () => {
    await postgresStore(pool, { schema: 'newer' });
    await pool.query('UPDATE newer.agentchart_version SET version = 4');
    await expect(postgresStore(pool, { schema: 'newer' })).rejects.toThrow(/"newer" has version 4.*Upgrade agentchart/);
  });

  it("leaves a schema alone that has a table of the host's by the same name", async () => {
    await pool.query('CREATE SCHEMA taken; CREATE TABLE taken.sessions (id integer)');
    await expect(postgresStore(pool, { schema: 'taken' })).rejects.toThrow('"sessions" already exists');
    expect((await pool.query(`SELECT FROM pg_tables WHERE schemaname = 'taken'`)).rowCount).toBe(1);
  });

  it('works for a role that owns a ready-made schema and may create no other', async () => {
    await pool.query('CREATE ROLE modest LOGIN; CREATE SCHEMA modest AUTHORIZATION modest');
    const own = new pg.Pool({ connectionString: postgresUrl.replace('test@', 'modest@') });
    onTestFinished(() => own.end());
    const store = await postgresStore(own, { schema: 'modest' });
    await store.append('s', 0, note('r'));
    expect(await store.load('s')).toEqual([note('r')]);
  });

  it('takes a schema name as it is, quotes and all', async () => {
    const schema = `It's "Ours"; $1 é`;
    await (await postgresStore(pool, { schema })).append('s', 0, note('r'));
    expect(await (await postgresStore(pool, { schema })).load('s')).toEqual([note('r')]);
    expect((await pool.query('SELECT FROM pg_namespace WHERE nspname = $1', [schema])).rowCount).toBe(1);
  });

  it.each([{ schema: '' }, { schema: 'a\0' }, { schema: 'é'.repeat(32) }, { flushMs: -1 }, { keepMs: Number.NaN }])(
    'names the option that is wrong in %j',
    (options) => expect(postgresStore(pool, options)).rejects.toThrow(`${Object.keys(options)[0]} must be`),
  );

  it('refuses a pool whose only connection would be taken for listening', () =>
    expect(postgresStore(new pg.Pool({ connectionString: postgresUrl, max: 1 }))).rejects.toThrow('max of 2'));

  it('refuses a record that would not load again, and names a damaged or missing one', async () => {
    const store = await postgresStore(pool, { schema: 'damaged' });
    const bad = JSON.parse('{"id":"r","entries":[{"type":"noted"}]}');
    await expect(store.append('s', 0, bad)).rejects.toThrow('record.entries[0].uuid must be a string');
    for (const position of [0, 1, 2]) await store.append('s', position, note(`r${position}`));
    await pool.query(`UPDATE damaged.records SET record = '{}' WHERE position = 1`);
    await expect(store.load('s')).rejects.toThrow(/Record 1 of session "s" .* record.id must be a string/);
    await pool.query('DELETE FROM damaged.records WHERE position = 1');
    await expect(store.load('s')).rejects.toThrow(/Record 1 of session "s" .* it is missing/);
  });
});
