import { expect, it } from 'vitest';
import { createActor, waitFor } from 'xstate';
import { forkSession, loadSession, query, renameSession } from '../../src/index.ts';
import { getSession, loadJournal, openJournal, startFrom } from '../../src/integration.ts';
import { toolUse } from '../../src/testing/index.ts';
import { chats } from './listing.ts';
import { tool } from './session.ts';

const bytesOf = (value) => JSON.stringify(value).length;

/** A store that counts what it is asked to load. */
export function metered(inner) {
  const meter = { bytes: 0, loads: 0 };
  async function load(...args) {
    const records = await inner.load(...args);
    meter.bytes += bytesOf(records);
    meter.loads += 1;
    return records;
  }
  async function cost(action) {
    Object.assign(meter, { bytes: 0, loads: 0 });
    await action();
    return { ...meter };
  }
  return { store: { ...inner, load }, cost };
}

/** A session of prompts that each read 20 kB, of which the model is sent little. */
export async function longSession(inner, prompts = 20) {
  const { store, cost } = metered(inner);
  const read = tool('read', 'read', (_, { setState }) => (setState((n) => n + 1), 'word '.repeat(4_000)));
  const script = ({ messages }) => (messages.at(-1).content[0].type === 'text' ? [toolUse('read', {})] : 'Read');
  const world = chats(store, script, { tools: [read], state: 0, compaction: { maxResultTokens: 200 } });
  const first = world.start({ sessionId: 's', owner: 'ann' });
  for (let n = 0; n < prompts; n++) await first.ask(`Prompt ${n}`, { id: `p${n}` });
  const restored = async (input) => {
    const { actor } = world.start(input);
    return getSession(await waitFor(actor, (snapshot) => snapshot.matches('idle')));
  };
  return { ...world, first, cost, restored, whole: bytesOf(await store.load('s')) };
}

export async function allPages(read, limit) {
  const pages = [await read({ limit })];
  while (pages[0].cursor) pages.unshift(await read({ limit, cursor: pages[0].cursor }));
  return pages;
}

/** What real actors must find of any store that has `lastCheckpoint`. */
export function longSessionCases(makeStore) {
  it('takes a long session up from a small part of its journal, as it was left', async () => {
    const { first, cost, restored, whole } = await longSession(await makeStore(), 30);
    const { bytes } = await cost(async () =>
      expect(await restored({ sessionId: 's' })).toEqual(getSession(first.actor.getSnapshot())),
    );
    expect(bytes).toBeLessThan(whole / 8);
  });

  it('keeps the owner, title and prompt ids from before a checkpoint', async () => {
    const { store, start, titles, model } = await longSession(await makeStore());
    expect(await titles({ owner: 'ann' })).toEqual(['Prompt 0']);
    await renameSession(store, 's', 'Renamed');
    expect((await start({ sessionId: 's', owner: 'bob' }).ask('Mine')).error.message).toMatch('another owner');
    const { ask } = start({ sessionId: 's' });
    await ask('Prompt 0', { id: 'p0' });
    expect(model.requests).toHaveLength(40);
    for (let n = 0; n < 6; n++) await ask('More');
    expect([await titles({ owner: 'ann' }), (await loadSession(store, 's', { limit: 0 })).owner]).toEqual([
      ['Renamed'],
      'ann',
    ]);
  });

  it('gives the whole transcript in pages, each from a small part of the journal', async () => {
    const { store, cost, whole } = await longSession(await makeStore(), 30);
    const { transcript } = await loadSession(store, 's');
    expect(transcript).toHaveLength(120);
    async function read(options) {
      let page;
      const { bytes } = await cost(async () => (page = await loadSession(store, 's', options)));
      expect([bytes < whole / 2.5, page.transcript.length <= 7, page.state]).toEqual([true, true, 30]);
      return page;
    }
    expect((await allPages(read, 7)).flatMap((page) => page.transcript)).toEqual(transcript);
    const pages = await allPages((options) => loadJournal(store, 's', options), 4);
    expect(pages.flatMap(({ runs }) => runs)).toEqual((await loadJournal(store, 's')).runs);
    expect(pages.map(({ runs }) => runs.length)).toEqual([2, 4, 4, 4, 4, 4, 4, 4]);
  });

  it('forks from before a checkpoint, and takes a long fork up as cheaply', async () => {
    const { store, cost, restored, whole } = await longSession(await makeStore());
    const { transcript } = await loadSession(store, 's');
    const early = await loadSession(store, await forkSession(store, 's', { at: transcript[39].uuid }));
    expect([early.transcript, early.state]).toEqual([transcript.slice(0, 40), 10]);
    const sessionId = await forkSession(store, 's');
    const { bytes } = await cost(async () => expect((await restored({ sessionId, owner: 'ann' })).state).toBe(20));
    expect(bytes).toBeLessThan(whole / 8);
  });

  it('rewinds to before a checkpoint, also to the first prompt, which gave the title', async () => {
    const { store, start, restored, titles } = await longSession(await makeStore());
    const { transcript } = await loadSession(store, 's');
    for (const kept of [5, 0]) {
      const { actor, ask } = start({ sessionId: 's' });
      actor.send({ type: 'rewind', before: transcript[kept * 4].uuid });
      await ask('Edited');
      const pages = await allPages((options) => loadSession(store, 's', options), 3);
      expect(pages.flatMap((page) => page.transcript).slice(0, -4)).toEqual(transcript.slice(0, kept * 4));
      expect(await restored({ sessionId: 's' })).toEqual({ ...getSession(actor.getSnapshot()), state: kept + 1 });
      expect(await titles()).toEqual([kept > 0 ? 'Prompt 0' : 'Edited']);
    }
  });

  it('rewinds to a recent prompt from a small part of the journal', async () => {
    const { store, first, cost, whole } = await longSession(await makeStore());
    const [prompt] = (await loadSession(store, 's', { limit: 4 })).transcript;
    const { bytes } = await cost(() => (first.actor.send({ type: 'rewind', before: prompt.uuid }), first.ask('Again')));
    expect([bytes < whole / 4, (await loadSession(store, 's')).transcript.length]).toEqual([true, 80]);
  });

  it('reads once for both the host and its actor', async () => {
    const { store, cost, agent } = await longSession(await makeStore());
    const { loads } = await cost(async () => {
      const opened = await openJournal(store, 's');
      expect((await loadJournal(store, 's', { opened, limit: 0 })).session.state).toBe(20);
      const actor = createActor(agent, { input: { sessionId: 's' } });
      startFrom(actor, opened);
      expect((await Array.fromAsync(query(actor.start(), 'More'))).at(-1).text).toBe('Read');
      actor.stop();
    });
    expect(loads).toBe(1);
  });
}
