import { cpSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { createActor } from 'xstate';
import { createAgent, defineTool, loadSession, query } from '../../../src/index.ts';
import { fileStore } from '../../../src/node.ts';
import { parseCassette, replay, scriptedModel } from '../../../src/testing/index.ts';
import { note, scratch } from './support.ts';

const fixture = (name) => join(import.meta.dirname, 'fixtures', name);
const pay = defineTool({ name: 'pay', description: 'Pays', inputSchema: { type: 'object' }, run: () => 'Paid' });
const options = { model: 'claude-sonnet-5-6', tools: [pay] };

/** A copy of a session of format 1 that waits for an approval. */
function waiting() {
  const dir = scratch();
  cpSync(fixture('v1-approval'), dir, { recursive: true });
  return { dir, text: () => readFileSync(join(dir, readdirSync(dir)[0]), 'utf8') };
}

it('takes the answer to an approval that was stored in format 1, and gives the new records a time', async () => {
  const { dir } = waiting();
  const store = fileStore(dir);
  const old = await store.load('s');
  expect(await loadSession(store, 's')).toMatchObject({ pendingApprovals: [{ name: 'pay' }], pendingRequests: [] });
  const { client, requests } = scriptedModel(['Done']);
  const actor = createActor(createAgent({ ...options, client, store }), { input: { sessionId: 's' } }).start();
  actor.send({ type: 'note', content: 'A VIP' });
  actor.send({ type: 'approve', toolUseId: 'call' });
  expect((await new Promise((resolve) => actor.on('result', resolve))).text).toBe('Done');
  expect(JSON.stringify(requests[0].messages)).toMatch(/Paid.*A VIP/);
  const records = await fileStore(dir).load('s');
  expect(records.slice(0, old.length)).toStrictEqual(old);
  expect(new Set(records.slice(old.length).map(({ time }) => typeof time))).toEqual(new Set(['number']));
});

it('puts one header of format 2, which a reader of format 1 refuses, before the first new record', async () => {
  const { dir, text } = waiting();
  const before = text();
  const { length } = await fileStore(dir).load('s');
  expect(text()).toBe(before);
  for (const at of [0, 1]) await fileStore(dir).append('s', length + at, note(`r${at}`));
  expect(text().startsWith(before)).toBe(true);
  const added = text().slice(before.length).trim().split('\n');
  const header = { ...JSON.parse(before.split('\n')[0]), agentchart: 2 };
  expect(added.map((line) => JSON.parse(line))).toMatchObject([header, { id: 'r0' }, { id: 'r1' }]);
  expect(await fileStore(dir).list()).toMatchObject([{ sessionId: 's' }]);
});

it('replays a cassette that was recorded beside journals of format 1', async () => {
  const player = replay(parseCassette(readFileSync(fixture('v1.cassette.json'), 'utf8')));
  const events = await Array.fromAsync(
    query(createActor(createAgent({ ...options, client: player.client })).start(), 'Pay'),
  );
  expect([events.at(-1), player.remaining]).toMatchObject([{ reason: 'completed', text: 'Done' }, 0]);
});
