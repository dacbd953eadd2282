import { expect, it, onTestFinished } from 'vitest';
import { createActor, waitFor } from 'xstate';
import { agentTool, createAgent, query } from '../../src/index.ts';
import { scriptedModel, toolUse } from '../../src/testing/index.ts';
import { latch, MODEL } from './session.ts';

/** Agents that pass a prompt down two levels of sub-agents, with call ids as a gateway that counts from zero gives them. */
export function family(store) {
  const level = (below?, options = {}) => {
    const { client } = scriptedModel(({ messages }) => {
      const last = messages.at(-1).content.at(-1);
      if (last.type === 'tool_result') return last.content;
      const call = toolUse('helper', { prompt: last.text }, { id: `call_${messages.length - 1}` });
      return below ? [call] : `About ${last.text}`;
    });
    const tools = below ? [agentTool({ name: 'helper', description: 'Helps', agent: below })] : [];
    return createAgent({ model: MODEL, client, tools, ...options });
  };
  function start(sessionId = 's', own = store) {
    const actor = createActor(level(level(level()), { store: own }), { input: { sessionId } }).start();
    onTestFinished(() => void actor.stop());
    return { actor, ask: async (prompt) => (await Array.fromAsync(query(actor, prompt))).at(-1) };
  }
  const ids = async () => (await store.list()).map(({ sessionId }) => sessionId).sort();
  const everything = async () => JSON.stringify(await Promise.all((await ids()).map((id) => store.load(id))));
  return { store, start, ids, everything };
}

const FAMILY = ['s', 's/call_0', 's/call_0/call_0'];
const CONFLICT = { kind: 'store', code: 'conflict' };

/** What real actors must find of any store's `delete`. */
export function deletionCases(makeStore) {
  it('takes the sub-agents along, and the id serves a new session', async () => {
    const { store, start, ids } = family(await makeStore());
    await start().ask('Alice');
    expect(await ids()).toEqual(FAMILY);
    await store.delete('s');
    expect(await ids()).toEqual([]);
    expect((await start().ask('Bruce')).text).toBe('About Bruce');
  });

  it("leaves the host's own session, even under a sub-agent's id, and no sub-agent writes to it", async () => {
    const { store, start } = family(await makeStore());
    await start('s/call_0').ask('Mine');
    const mine = await store.load('s/call_0');
    expect((await start().ask('Alice')).text).toMatch(`"s/call_0" is taken by a session that is no sub-agent's`);
    await store.delete('s');
    expect(await store.load('s/call_0')).toEqual(mine);
  });

  it('refuses an actor from before, though the new session is as long as the old', async () => {
    const { store, start, everything } = family(await makeStore());
    const old = start();
    await old.ask('Alice');
    const { length } = await store.load('s');
    await store.delete('s');
    for (let at = 0; at < length; at++) await store.append('s', at, { id: `${at}`, entries: [] });
    expect((await old.ask('Alice again')).error).toMatchObject(CONFLICT);
    expect(await everything()).not.toContain('Alice');
  });

  it('refuses an actor that had read the session and stored nothing', async () => {
    const { store, start, ids } = family(await makeStore());
    const old = start();
    await waitFor(old.actor, (snapshot) => snapshot.matches('idle'));
    await store.delete('s');
    expect([(await old.ask('Alice')).error, await ids()]).toMatchObject([CONFLICT, []]);
  });

  const steps = FAMILY.flatMap((id) => ['generation', 'load', 'append'].map((method) => [method, id])).slice(1);
  it.each(steps)('keeps nothing of a run that it overtakes at the first %s of %s', async (method, id) => {
    const { store, start, ids } = family(await makeStore());
    const [reached, deleted] = [latch(), latch()];
    async function held(sessionId, ...rest) {
      if (sessionId === id) await (reached.open(), deleted);
      return store[method](sessionId, ...rest);
    }
    const result = start('s', { ...store, [method]: held }).ask('Alice');
    await reached;
    await store.delete('s');
    deleted.open();
    expect([(await result).error, await ids()]).toMatchObject([CONFLICT, []]);
  });
}
