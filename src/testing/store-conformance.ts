import type { JournalRecord, SessionStore } from '../index.ts';
import {
  type Cases,
  clockTick,
  conflicts,
  fill,
  isRefused,
  listed,
  note,
  SUB_AGENT_PROMPT,
  same,
  session,
  show,
} from './store-checks.ts';
import { LIST_CASES } from './store-list-cases.ts';

export interface ConformanceCase {
  name: string;
  /** Rejects if the store breaks the promise in `name`. */
  run: () => Promise<void>;
}

/** The promises of `SessionStore`, as cases for any test runner. `makeStore` gives an empty store for each case. */
export function storeConformance(makeStore: () => SessionStore | Promise<SessionStore>): ConformanceCase[] {
  return Object.entries({ ...CASES, ...LIST_CASES }).map(([name, check]) => ({
    name,
    run: async () => check(await makeStore()),
  }));
}

const AWKWARD_IDS = [
  ...['', ' ', '.', '..', '../up', '/root', 'a/b', 'a\\b', 'a_b', 'a%2Fb', 'a\nb', 'a', 'A', 'a ', 'a.', 'a\0', 'a\0b'],
  ...['CON', 'nul.txt', '__proto__', "'; --", '%', '\u00e9', 'e\u0301', '\ud800', '\ud801', '\ufffd', '😀'],
  ...['1', '2'].map((end) => 'long'.repeat(5000) + end),
];

const CASES: Cases = {
  async 'loads an unknown session as empty, without creating it'(store) {
    same(await store.load('s'), [], 'the records');
    same(await store.list(), [], 'the list');
  },

  async 'loads records in order, from any position'(store) {
    const records = await fill(store, 's', 12);
    same(await store.load('s'), records, 'the records');
    for (const from of [0, 1, 11, 12, 13]) same(await store.load('s', from), records.slice(from), `from ${from}`);
  },

  async 'loads at least the records before a given end'(store) {
    const records = await fill(store, 's', 5);
    same((await store.load('s', 1, 4)).slice(0, 3), records.slice(1, 4), 'the records');
    same(await store.load('s', 3, 99), records.slice(3), 'the records');
  },

  async 'knows where the last checkpoint is, if it says so'(store) {
    const checkpoint = (previous: number): JournalRecord => ({
      id: `after ${previous}`,
      entries: [{ type: 'checkpoint', session: { messages: [] }, previous }],
    });
    const records = [note('a'), checkpoint(0), note('b'), checkpoint(1), note('c')];
    const places = [await store.lastCheckpoint?.('s')];
    for (const [position, record] of records.entries()) {
      await store.append('s', position, record);
      places.push(await store.lastCheckpoint?.('s'));
    }
    for (const from of [1, 2, 3, 4]) same(await store.load('s', from), records.slice(from), `from ${from}`);
    await store.delete('s');
    places.push(await store.lastCheckpoint?.('s'));
    if (store.lastCheckpoint) same(places, [0, 0, 1, 1, 3, 3, 0], 'the positions');
  },

  async 'keeps any text, a large record and a record without entries'(store) {
    const texts = ['\0\t\r\n"\\u0000\u2028\ufeff😀\ud800', 'é'.repeat(1_000_000)];
    const records = [...texts.map((text, index) => note(`r${index}`, text)), { id: 'empty', entries: [] }];
    for (const [position, record] of records.entries()) await store.append('s', position, record);
    same(await store.load('s'), records, 'the records');
  },

  async 'keeps the time of a record, and gives none to a record that has none'(store) {
    const records = [note('old'), { id: 'new', time: 1_800_000_000_123, entries: [] }];
    for (const [position, record] of records.entries()) await store.append('s', position, record);
    same(await store.load('s'), records, 'the records');
  },

  async 'keeps the order of keys in a tool input, on which the prompt cache depends'(store) {
    const input = { zebra: 1, b: 2, apple: 3 };
    await store.append('s', 0, {
      id: 'r',
      entries: [{ type: 'asked', request: { toolUseId: 't', name: 'n', input } }],
    });
    const entry = (await store.load('s'))[0]?.entries[0];
    same(entry?.type === 'asked' && JSON.stringify(entry.request.input), JSON.stringify(input), 'the input');
  },

  async 'refuses a position that is taken'(store) {
    const records = await fill(store, 's', 3);
    for (const position of [0, 1, 2]) await conflicts(store.append('s', position, note('late')));
    same(await store.load('s'), records, 'the records');
    await store.append('s', 3, note('next'));
  },

  async 'refuses a position past the end'(store) {
    await conflicts(store.append('s', 1, note('early')));
    same(await store.list(), [], 'the list');
    const records = await fill(store, 's', 1);
    await conflicts(store.append('s', 2, note('early')));
    same(await store.load('s'), records, 'the records');
  },

  async 'stores a retried append once, even after later appends'(store) {
    const records = await fill(store, 's', 3);
    for (const [position, record] of records.entries()) await store.append('s', position, record);
    await Promise.all([store.append('s', 3, note('twice')), store.append('s', 3, note('twice'))]);
    same(await store.load('s'), [...records, note('twice')], 'the records');
  },

  async 'lets exactly one of several racing appends win'(store) {
    for (let position = 0; position < 5; position++) {
      const rivals = Array.from({ length: 8 }, (_, rival) => note(`${position}-${rival}`));
      const refused = await Promise.all(rivals.map((record) => isRefused(store.append('s', position, record))));
      const winners = rivals.filter((_, rival) => !refused[rival]);
      same(winners.length, 1, 'the number of winners');
      same(await store.load('s', position), winners, 'the stored record');
    }
  },

  async 'is not changed through a record that it was given or that it returned'(store) {
    const given = note('r');
    await store.append('s', 0, given);
    for (const record of [given, ...(await store.load('s'))]) {
      // Unlike an assignment, this does not throw on a frozen object, and freezing is a valid defence.
      for (const entry of record.entries) Reflect.set(entry, 'text', 'changed');
    }
    Reflect.set(await store.load('s'), 'length', 0);
    same(await store.load('s'), [note('r')], 'the records');
  },

  async 'keeps every string apart as a session id, and lists it exactly'(store) {
    for (const [index, id] of AWKWARD_IDS.entries()) await store.append(id, 0, note('r', `${index}`));
    for (const [index, id] of AWKWARD_IDS.entries()) same(await store.load(id), [note('r', `${index}`)], show(id));
    same((await listed(store)).sort(), AWKWARD_IDS.toSorted(), 'the listed ids');
    for (const id of AWKWARD_IDS) await store.delete(id);
    same(await store.list(), [], 'the list');
  },

  async 'lists the most recently changed session first, with the time of the change'(store) {
    for (const id of ['b', 'a', 'c']) {
      await fill(store, id, 1);
      await clockTick();
    }
    await store.append('a', 1, note('later'));
    await clockTick();
    await store.load('b');
    same(await listed(store), ['a', 'c', 'b'], 'the order');
    const times = (await store.list()).map(({ updatedAt }) => updatedAt);
    const falling = [...new Set(times)].sort((a, b) => b - a);
    same(times, falling, 'the times');
    // A database has a clock of its own.
    const far = times.filter((time) => !(Math.abs(Date.now() - time) < 600_000));
    same(far, [], 'times far from now');
  },

  async 'deletes one session only, and ignores an unknown one'(store) {
    await store.delete('unknown');
    await fill(store, 's', 2);
    const kept = await fill(store, 's2', 2);
    await store.delete('s');
    same(await store.load('s'), [], 'the deleted records');
    same(await store.load('s2'), kept, 'the other records');
    same(await listed(store), ['s2'], 'the list');
  },

  async 'refuses to go on with a deleted session, and lets it start again'(store) {
    await fill(store, 's', 2);
    await store.delete('s');
    await conflicts(store.append('s', 2, note('stale')));
    await store.append('s', 0, note('new'));
    await conflicts(store.append('s', 2, note('stale')));
    same(await store.load('s'), [note('new')], 'the records');
  },

  async 'changes the generation of an id when it is deleted, and only then'(store) {
    const first = await store.generation?.('s');
    same(typeof first, 'number', 'the type of generation()');
    await fill(store, 's', 2);
    await store.delete('other');
    same(await store.generation?.('s'), first, 'the generation');
    const seen = new Set([first]);
    for (const _ of ['with a journal', 'without one']) {
      await store.delete('s');
      seen.add(await store.generation?.('s'));
    }
    same(seen.size, 3, 'the number of generations');
  },

  async 'refuses an append from before a deletion, at every position'(store) {
    const old = await store.generation?.('s');
    await store.append('s', 0, note('old'), old);
    await store.delete('s');
    const generation = await store.generation?.('s');
    await conflicts(store.append('s', 0, note('old'), old));
    same(await store.list(), [], 'the list');
    const records = [note('a'), note('b'), note('c')];
    for (const [position, record] of records.entries()) {
      await conflicts(store.append('s', position, note('stale'), old));
      await store.append('s', position, record, generation);
    }
    same(await store.load('s'), records, 'the records');
  },

  async 'keeps nothing of a first append that races a deletion'(store) {
    for (let round = 0; round < 20; round++) {
      const generation = await store.generation?.('s');
      const deleted = store.delete('s');
      for (let delay = 0; delay < round; delay++) await store.list();
      await Promise.all([deleted, isRefused(store.append('s', 0, note('stale'), generation))]);
      same(await store.load('s'), [], 'the records');
    }
  },

  async 'deletes sub-agents at every depth, and no session that is only named like one'(store) {
    await store.append('s', 0, session('host', ['child', 'plain']));
    await store.append('s/child', 0, session(SUB_AGENT_PROMPT, ['grandchild']));
    await store.append('s/child/grandchild', 0, session(SUB_AGENT_PROMPT));
    await store.append('s/plain', 0, session('host'));
    await store.append('s/uncalled', 0, session(SUB_AGENT_PROMPT));
    await store.delete('s');
    same((await listed(store)).sort(), ['s/plain', 's/uncalled'], 'the list');
  },

  async 'refuses the first append of a sub-agent whose parent was deleted'(store) {
    await store.append('s', 0, session('host', ['child']));
    const generation = await store.generation?.('s/child');
    await store.delete('s');
    await conflicts(store.append('s/child', 0, session(SUB_AGENT_PROMPT), generation));
  },
};
