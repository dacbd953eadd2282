import { expect, it, onTestFinished } from 'vitest';
import { createActor, waitFor } from 'xstate';
import {
  createAgent,
  forkSession,
  getMessages,
  getPhase,
  listSessions,
  query,
  renameSession,
} from '../../src/index.ts';
import { scriptedModel, toolUse } from '../../src/testing/index.ts';
import { family } from './deletion.ts';
import { MODEL, tool } from './session.ts';

export function chats(store, script: unknown = () => 'Done', options = {}) {
  const model = scriptedModel(script);
  const agent = createAgent({ model: MODEL, client: model.client, store, ...options });
  function start(input, snapshot?) {
    const actor = createActor(agent, { input, snapshot }).start();
    onTestFinished(() => void actor.stop());
    return { actor, ask: async (prompt, more?) => (await Array.fromAsync(query(actor, prompt, more))).at(-1) };
  }
  const titles = async (filter?) => (await listSessions(store, filter)).sessions.map(({ title }) => title);
  return { store, model, agent, start, titles };
}

/** What real actors must find of `listSessions` and `renameSession`, on any store. */
export function listingCases(makeStore) {
  it('lists a session for the owner that it began with, and not its sub-agents', async () => {
    const { store, start, titles } = chats(await makeStore());
    await start({ sessionId: 'mine', owner: 'ann' }).ask('First');
    await start({ sessionId: 'mine' }).ask('Second');
    await family(store).start().ask('Delegated');
    expect(await listSessions(store, { owner: 'ann' })).toEqual({
      sessions: [{ sessionId: 'mine', title: 'First', updatedAt: expect.any(Number), waiting: false }],
    });
    expect((await titles()).sort()).toEqual(['Delegated', 'First']);
  });

  it("shows an actor nothing of another owner's session, and leaves it to that owner", async () => {
    const { store, model, start } = chats(await makeStore());
    const ann = start({ sessionId: 's', owner: 'ann' });
    await ann.ask('Secret');
    const before = await store.load('s');
    const bob = start({ sessionId: 's', owner: 'bob' });
    expect((await bob.ask('Repeat that')).error).toMatchObject({
      kind: 'store',
      message: 'The session could not be read: it belongs to another owner',
    });
    expect([getMessages(bob.actor.getSnapshot()), model.requests.length, await store.load('s')]).toEqual([
      [],
      1,
      before,
    ]);
    expect((await ann.ask('More')).reason).toBe('completed');
  });

  it('gives a session without an owner to the first one that writes to it', async () => {
    const { start, titles } = chats(await makeStore());
    await start({ sessionId: 's' }).ask('Hello');
    const [ann, bob] = ['ann', 'bob'].map((owner) => start({ sessionId: 's', owner }));
    for (const { actor } of [ann, bob]) await waitFor(actor, (snapshot) => snapshot.matches('idle'));
    await ann.ask('Mine');
    expect((await bob.ask('No, mine')).error.code).toBe('conflict');
    expect([await titles({ owner: 'ann' }), await titles({ owner: 'bob' })]).toEqual([['Hello'], []]);
  });

  it('keeps a title that is given during a run or between runs, and the actor goes on', async () => {
    const store = await makeStore();
    const rename = tool('rename', 'write', () => Promise.all([1, 2].map(() => renameSession(store, 's', 'During'))));
    const { start, titles } = chats(store, [[toolUse('rename', {})], 'Done', 'Done'], { tools: [rename] });
    const { ask } = start({ sessionId: 's', owner: 'ann' });
    expect([(await ask('One')).reason, await titles()]).toEqual(['completed', ['During']]);
    await renameSession(store, 's', ' Between ');
    expect([(await ask('Two')).reason, await titles({ owner: 'ann' })]).toEqual(['completed', ['Between']]);
  });

  it('still refuses an actor that lost its session, behind a rename', async () => {
    const { store, start } = chats(await makeStore());
    const old = start({ sessionId: 's' });
    await old.ask('One');
    await renameSession(store, 's', 'Renamed');
    await start({ sessionId: 's' }).ask('Two');
    expect((await old.ask('Three')).error.code).toBe('conflict');
  });

  it('renames no session that is unknown or deleted', async () => {
    const { store, start } = chats(await makeStore());
    await start({ sessionId: 's' }).ask('One');
    await store.delete('s');
    await expect(renameSession(store, 's', 'Back')).rejects.toMatchObject({ name: 'UnknownSessionError' });
    expect(await store.list()).toEqual([]);
  });

  it('shows a session as waiting from its request to the answer, and not its fork', async () => {
    const options = { tools: [tool('pay', 'write')], canUseTool: () => 'ask' };
    const { store, start } = chats(await makeStore(), [[toolUse('pay', {}, { id: 'call' })], 'Paid'], options);
    const waiting = async () => (await listSessions(store)).sessions.filter((s) => s.waiting).map((s) => s.sessionId);
    const { actor, ask } = start({ sessionId: 's' });
    const asked = new Promise((resolve) => actor.on('approval_request', resolve));
    const result = ask('Pay');
    await asked;
    await forkSession(store, 's');
    expect([getPhase(actor.getSnapshot()), await waiting()]).toEqual(['awaitingApproval', ['s']]);
    actor.send({ type: 'approve', toolUseId: 'call' });
    await result;
    expect(await waiting()).toEqual([]);
  });

  it("gives a fork the original's owner and title, or the owner that is asked for", async () => {
    const { store, start, titles } = chats(await makeStore());
    await start({ sessionId: 's', owner: 'ann' }).ask('One');
    await renameSession(store, 's', 'Renamed');
    await forkSession(store, 's');
    const sessionId = await forkSession(store, 's', { owner: 'bob' });
    expect([await titles({ owner: 'ann' }), await titles({ owner: 'bob' })]).toEqual([
      ['Renamed', 'Renamed'],
      ['Renamed'],
    ]);
    expect((await start({ sessionId, owner: 'bob' }).ask('Two')).reason).toBe('completed');
  });
}
