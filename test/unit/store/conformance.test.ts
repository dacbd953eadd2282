import { describe, expect, it } from 'vitest';
import { fileStore } from '../../../src/node.ts';
import { memoryStore } from '../../../src/stores/memory-store.ts';
import {
  type JournalRecord,
  type PlacedSession,
  SessionConflictError,
  type SessionStore,
} from '../../../src/stores/store.ts';
import { storeConformance } from '../../../src/testing/store-conformance.ts';
import { STORES, scratch } from './support.ts';

function newInstanceForEachCall(): SessionStore {
  const dir = scratch();
  return {
    load: (...args) => fileStore(dir).load(...args),
    append: (...args) => fileStore(dir).append(...args),
    list: () => fileStore(dir).list(),
    delete: (id) => fileStore(dir).delete(id),
    generation: (id) => fileStore(dir).generation!(id),
    lastCheckpoint: (id) => fileStore(dir).lastCheckpoint!(id),
    page: (query) => fileStore(dir).page!(query),
  };
}

describe.each([
  ...Object.entries(STORES),
  ['memoryStore without its index', () => ({ ...memoryStore(), page: undefined })],
  ['fileStore, reopened for each call', newInstanceForEachCall],
])('%s', (_, makeStore) => {
  it.each(storeConformance(makeStore))('$name', ({ run }) => run());
});

type Fault = (inner: SessionStore) => Partial<SessionStore>;

const mapsIds =
  (map: (id: string) => string): Fault =>
  (inner) => ({
    load: (id, from) => inner.load(map(id), from),
    append: (id, ...rest) => inner.append(map(id), ...rest),
  });

const rewrites =
  (change: (json: string) => string): Fault =>
  (inner) => ({ append: (id, at, record) => inner.append(id, at, JSON.parse(change(JSON.stringify(record)))) });

const atEnd = async (inner: SessionStore, id: string, record: JournalRecord) =>
  inner.append(id, (await inner.load(id)).length, record);

const ignoresGeneration: Fault = (inner) => ({ append: (id, at, record) => inner.append(id, at, record) });

const pages =
  (change: (session: PlacedSession) => object): Fault =>
  (inner) => ({ page: async (query) => (await inner.page!(query)).map((found) => ({ ...found, ...change(found) })) });

const asks =
  (change: object): Fault =>
  (inner) => ({ page: (query) => inner.page!({ ...query, ...change }) });

const FAULTS: [fault: string, caughtBy: string, Fault][] = [
  ['lists a phantom', 'unknown session as empty', () => ({ list: async () => [{ sessionId: 's', updatedAt: 0 }] })],
  ['ignores from', 'from any position', (inner) => ({ load: (id) => inner.load(id) })],
  ['ends a record early', 'a given end', (inner) => ({ load: (id, from, to) => inner.load(id, from, to && to - 1) })],
  ['finds no checkpoint', 'last checkpoint', () => ({ lastCheckpoint: async () => 0 })],
  ['drops NUL', 'keeps any text', rewrites((json) => json.replace('\\u0000', ''))],
  ['drops the time', 'keeps the time', rewrites((json) => json.replace(/"time":\d+,/, ''))],
  ['reorders keys', 'order of keys', rewrites((json) => json.replace('"zebra":1,"b":2', '"b":2,"zebra":1'))],
  ['ignores the position', 'is taken', (inner) => ({ append: (id, _, record) => atEnd(inner, id, record) })],
  ['ignores a gap', 'past the end', (inner) => ({ append: (id, _, record) => atEnd(inner, id, record) })],
  [
    'throws a plain error',
    'is taken',
    (inner) => ({ append: (...args) => inner.append(...args).catch(() => Promise.reject(new Error('duplicate'))) }),
  ],
  [
    'refuses a retry',
    'retried append',
    (inner) => ({
      async append(id, at, record) {
        if ((await inner.load(id)).length !== at) throw new SessionConflictError(id);
        await inner.append(id, at, record);
      },
    }),
  ],
  [
    'checks and then writes',
    'racing appends',
    (inner) => ({
      async append(id, at, record) {
        const free = (await inner.load(id)).length === at;
        await inner.append(id, at, record).catch((error) => (free ? undefined : Promise.reject(error)));
      },
    }),
  ],
  [
    'shares its objects',
    'is not changed through',
    () => {
      const records: JournalRecord[] = [];
      return { append: async (_id, _at, record) => void records.push(record), load: async () => [...records] };
    },
  ],
  ['folds case', 'every string apart', mapsIds((id) => id.toLowerCase())],
  ['normalises ids', 'every string apart', mapsIds((id) => id.normalize())],
  ['stores ids as UTF-8', 'every string apart', mapsIds((id) => id.toWellFormed())],
  ['cuts long ids', 'every string apart', mapsIds((id) => id.slice(0, 255))],
  ['lists oldest first', 'most recently', (inner) => ({ list: async () => (await inner.list()).reverse() })],
  [
    'counts time in seconds',
    'most recently',
    (inner) => ({ list: async () => (await inner.list()).map((s) => ({ ...s, updatedAt: s.updatedAt / 1000 })) }),
  ],
  ['ignores the owner', "one owner's sessions", asks({ owner: undefined })],
  ['ignores the cursor', 'each session once', asks({ after: undefined })],
  ['lists sub-agents', 'leaves sub-agents out', rewrites((json) => json.replace(',"subAgent":true', ''))],
  ['has no titles', 'first prompt until', pages(() => ({ title: '' }))],
  ['never waits', 'waits for an answer', pages(() => ({ waiting: false }))],
  ['lists the deleted', 'owner and title', () => ({ delete: async () => {} })],
  ['ignores owners in ids', 'format 1', rewrites((json) => json.replace('{', '{"time":1,'))],
  ['deletes nothing', 'deletes one session', () => ({ delete: async () => {} })],
  ['revives the deleted', 'deleted session', (inner) => ({ append: (id, _, record) => atEnd(inner, id, record) })],
  ['has no generations', 'changes the generation', () => ({ generation: undefined })],
  ['ignores the generation', 'from before a deletion', ignoresGeneration],
  ['ignores the generation in a race', 'races a deletion', ignoresGeneration],
  ['lets a late sub-agent begin', 'whose parent was deleted', ignoresGeneration],
  [
    'deletes by prefix',
    'only named like one',
    (inner) => ({
      async delete(id) {
        for (const { sessionId } of await inner.list()) if (sessionId.startsWith(id)) await inner.delete(sessionId);
      },
    }),
  ],
];

describe('the conformance suite', () => {
  it.each(FAULTS)('fails a store that %s', async (_, caughtBy, fault) => {
    const cases = storeConformance(() => {
      const inner = memoryStore();
      return { ...inner, ...fault(inner) };
    });
    const { run } = cases.find(({ name }) => name.includes(caughtBy))!;
    await expect(run()).rejects.toThrow(/Wrong result|SessionConflictError|changed by another actor/);
  });

  it('has no case that is not shown to fail', () => {
    const unproven = storeConformance(memoryStore).filter(({ name }) => !FAULTS.some(([, by]) => name.includes(by)));
    expect(unproven).toEqual([]);
  });
});
