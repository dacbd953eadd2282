import { appendFileSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import * as fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { applyEntries } from '../../../machines/journal/fold.ts';
import { EMPTY_SESSION } from '../../../machines/journal/session.ts';
import { loadSession, memoryStore } from '../../../src/index.ts';
import { checkpointIn, loadJournal } from '../../../src/integration.ts';
import { fileStore } from '../../../src/node.ts';
import { fileNameOf } from '../../../src/stores/file/format.ts';
import { chats } from '../../support/listing.ts';
import { allPages, longSession, longSessionCases } from '../../support/long-sessions.ts';
import { fourMethods, note, STORES, scratch } from './support.ts';

describe.each(Object.entries(STORES))('a %s', (_, makeStore) => longSessionCases(makeStore));

it('adds less to a journal than was there, and nothing to a short one or in a store that cannot find it', async () => {
  const share = async ({ store, whole }) => JSON.stringify((await store.load('s')).filter(checkpointIn)).length / whole;
  const long = await share(await longSession(memoryStore(), 40));
  expect([long > 0.05, long < 0.5]).toEqual([true, true]);
  for (const { store } of [await longSession(memoryStore(), 1), await longSession(fourMethods())]) {
    expect((await store.load('s')).filter(checkpointIn)).toEqual([]);
    const pages = await allPages((options) => loadSession(store, 's', options), 3);
    expect(pages.flatMap(({ transcript }) => transcript)).toEqual((await loadSession(store, 's')).transcript);
  }
});

it('reads the whole journal if there is no checkpoint where the store says', async () => {
  const { store } = await longSession(memoryStore(), 5);
  expect((await loadSession({ ...store, lastCheckpoint: async () => 1 }, 's', { limit: 1 })).state).toBe(5);
});

it("does not send a host's old snapshot's prompt again, which was stored before the last checkpoint", async () => {
  const { store, first, start } = await longSession(memoryStore(), 1);
  const answered = new Promise((resolve) => first.actor.on('result', resolve));
  first.actor.send({ type: 'prompt', content: 'Only once' });
  const snapshot = JSON.parse(JSON.stringify(first.actor.getPersistedSnapshot()));
  expect(snapshot.commands).toHaveLength(1);
  await answered;
  for (let n = 0; n < 8; n++) await first.ask('More');
  await start(undefined, snapshot).ask('Last');
  expect(JSON.stringify((await loadSession(store, 's')).transcript).match(/Only once/g)).toHaveLength(1);
});

it('gives the same transcript in pages as whole, wherever checkpoints, retractions and rewinds fall', async () => {
  const steps = fc.array(
    fc.constantFrom('prompt', 'reply', 'reply', 'note', 'retract', 'rewind', 'prompt', 'checkpoint', 'checkpoint'),
    { minLength: 5, maxLength: 40, size: 'max' },
  );
  const property = fc.asyncProperty(steps, fc.integer({ min: 1, max: 4 }), async (kinds, limit) => {
    const store = memoryStore();
    const seed = [{ type: 'seeded', messages: [{ role: 'user', content: [{ type: 'text', text: 'Seed' }] }] }];
    await store.append('s', 0, { id: 'seed', entries: seed });
    let session = applyEntries(EMPTY_SESSION, seed);
    const prompts = [];
    for (const [at, kind] of kinds.entries()) {
      const [before] = kind === 'rewind' ? prompts.splice(-1 - (at % 3)) : [];
      if (kind === 'prompt') prompts.push(`u${at}`);
      const uuid = `u${at}`;
      const content = [{ type: 'text', text: uuid }];
      const entries = {
        prompt: [
          { type: 'queued', prompt: { uuid, content, delivery: 'queue' } },
          { type: 'delivered', uuid },
        ],
        reply: [{ type: 'replied', uuids: [uuid], content, model: 'm', stopReason: 'max_tokens' }],
        rewind: before ? [{ type: 'rewound', before, parts: [], session: { answer: [] }, freedIds: [] }] : [],
        note: note(uuid).entries,
        retract: [{ type: 'returned', retracted: session.answer.map((block) => block.uuid) }],
        checkpoint: [{ type: 'checkpoint', session, previous: await store.lastCheckpoint('s') }],
      }[kind];
      await store.append('s', at + 1, { id: uuid, entries });
      session = applyEntries(session, entries);
    }
    const pages = await allPages((options) => loadSession(store, 's', options), limit);
    expect(pages.flatMap(({ transcript }) => transcript)).toEqual((await loadSession(store, 's')).transcript);
    const outline = ({ seed, runs }) => [...seed, ...runs.flatMap(({ events }) => events)].map(({ uuid }) => uuid);
    const journals = await allPages((options) => loadJournal(store, 's', options), limit);
    expect(journals.flatMap(outline)).toEqual(outline(await loadJournal(store, 's')));
  });
  await fc.assert(property, { seed: 1, numRuns: 300 });
});

it.each([0, 3])(
  "gives a call's edited input on its page, with a checkpoint and %i notes before the approval",
  async (count) => {
    const store = memoryStore();
    const content = [
      { type: 'tool_use', id: 'call', name: 'pay', input: { cents: 900 } },
      { type: 'text', text: 'Paying' },
    ];
    const reply = [{ type: 'replied', uuids: ['a', 'b'], content, model: 'm', stopReason: 'tool_use' }];
    const notes = Array.from({ length: count }, (_, at) => note(`n${at}`).entries);
    const records = [
      reply,
      [{ type: 'checkpoint', session: applyEntries(EMPTY_SESSION, reply), previous: 0 }],
      ...notes.flatMap((entries, at) => [
        entries,
        [{ type: 'checkpoint', session: applyEntries(EMPTY_SESSION, reply), previous: 1 + 2 * at }],
      ]),
      [{ type: 'answered', toolUseId: 'call', answer: { approved: true, input: { cents: 100 } } }],
    ];
    for (const [at, entries] of records.entries()) await store.append('s', at, { id: `r${at}`, entries });
    const pages = await allPages((options) => loadSession(store, 's', options), 1);
    expect(pages[0].transcript).toMatchObject([{ editedInput: { cents: 100 } }]);
  },
);

it('keeps a cursor good while the session grows, and refuses one that it did not give', async () => {
  const { store, first } = await longSession(memoryStore(), 6);
  const { transcript } = await loadSession(store, 's');
  const { cursor } = await loadSession(store, 's', { limit: 5 });
  for (let n = 0; n < 6; n++) await first.ask('More');
  expect((await loadSession(store, 's', { cursor })).transcript).toEqual(transcript.slice(0, -5));
  for (const bad of ['', 'x', '0-9999-0', '1-2-0', '0-1-99', '2-1-0', 7, null]) {
    await expect(loadSession(store, 's', { cursor: bad })).rejects.toThrow(/^cursor must be/);
  }
  await expect(loadSession(store, 's', { limit: -1 })).rejects.toThrow(/^limit must be/);
});

describe('a file with checkpoints', () => {
  async function written() {
    const dir = scratch();
    const { store } = await longSession(fileStore(dir), 8);
    const file = join(dir, fileNameOf('s'));
    const text = readFileSync(file, 'utf8');
    const line = text.split('\n').findLast((line) => line.includes('"offset"'));
    return { dir, store, file, text, line, position: await store.lastCheckpoint('s') };
  }

  it('is read and appended to from its last checkpoint, and damage behind that is named by its line', async () => {
    const { dir, file, text } = await written();
    writeFileSync(file, text.replace('"position":1,', '"position":x,'));
    const { ask } = chats(fileStore(dir)).start({ sessionId: 's' });
    expect((await ask('More')).text).toBe('Done');
    await expect(fileStore(dir).load('s')).rejects.toMatchObject({ line: 3 });
    writeFileSync(file, `${text}Oops\n`);
    await expect(loadSession(fileStore(dir), 's', { limit: 1 })).rejects.toMatchObject({
      line: text.split('\n').length,
    });
  });

  it('does not begin at a checkpoint that lost its race, or that was torn', async () => {
    const { store, file, text, line, position } = await written();
    const { length } = await store.load('s');
    const at = (offset, position) =>
      line.replace(/"offset":\d+,"position":\d+/, `"offset":${offset},"position":${position}`);
    await store.append('s', length, note('winner'));
    appendFileSync(file, `${at(Buffer.byteLength(text), length)}\n`);
    appendFileSync(file, at(readFileSync(file).length, length + 1).slice(0, -10));
    expect(await store.lastCheckpoint('s')).toBe(position);
    expect(await store.load('s', length)).toEqual([note('winner')]);
  });

  it('is read whole after an editor has changed its line ends', async () => {
    const { dir, store, file, text } = await written();
    const before = await loadSession(store, 's', { limit: 9 });
    writeFileSync(file, text.replaceAll('\n', '\r\n'));
    expect((await loadSession(fileStore(dir), 's', { limit: 9 })).transcript).toEqual(before.transcript);
  });
});
