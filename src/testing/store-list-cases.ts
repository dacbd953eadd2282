import { type JournalEntry, type ListOptions, listSessions, renameSession, type SessionStore } from '../index.ts';
import { type Cases, clockTick, SUB_AGENT_PROMPT, same, session, show } from './store-checks.ts';

async function add(store: SessionStore, sessionId: string, ...entries: JournalEntry[]): Promise<void> {
  const position = (await store.load(sessionId)).length;
  await store.append(sessionId, position, { id: crypto.randomUUID(), time: Date.now(), entries });
}

const ownedBy = (owner: string): JournalEntry => ({ type: 'labelled', owner });

const prompt = (text: string): JournalEntry => ({
  type: 'queued',
  prompt: { uuid: text, content: [{ type: 'text', text }], delivery: 'queue' },
});

const ids = async (store: SessionStore, options?: ListOptions): Promise<string[]> =>
  (await listSessions(store, options)).sessions.map(({ sessionId }) => sessionId);

const titles = async (store: SessionStore): Promise<string[]> =>
  (await listSessions(store)).sessions.map(({ title }) => title);

const AWKWARD_OWNERS = ['a', 'A', 'a ', 'a\0', 'a/b', '%', '\ud800', '\ud801', 'null', 'long'.repeat(5000)];

export const LIST_CASES: Cases = {
  async "lists one owner's sessions, or everyone's, newest first"(store) {
    for (const [index, owner] of AWKWARD_OWNERS.entries()) await add(store, `${index}`, ownedBy(owner));
    for (const [index, owner] of AWKWARD_OWNERS.entries()) same(await ids(store, { owner }), [`${index}`], show(owner));
    for (const [id, entry] of Object.entries({
      later: ownedBy('a'),
      'a/ownerless': prompt('Hi'),
      last: ownedBy('a'),
    })) {
      await clockTick();
      await add(store, id, entry);
    }
    await clockTick();
    await add(store, 'later', prompt('More'));
    same(await ids(store, { owner: 'a' }), ['later', 'last', '0'], 'the order');
    same(await ids(store, { limit: 3 }), ['later', 'last', 'a/ownerless'], "everyone's sessions");
    same((await listSessions(store)).sessions[0]?.updatedAt, (await store.list())[0]?.updatedAt, 'the time');
  },

  async 'pages through each session once, while others are added and deleted'(store) {
    const all = Array.from({ length: 12 }, (_, index) => `s${index}`);
    await Promise.all(all.map((id) => add(store, id, ownedBy('a'))));
    await clockTick();
    const seen: string[] = [];
    let cursor: string | undefined;
    for (const size of [5, 5, 2]) {
      const page = await listSessions(store, { owner: 'a', limit: 5, cursor });
      same(page.sessions.length, size, 'the size of a page');
      seen.push(...page.sessions.map(({ sessionId }) => sessionId));
      cursor = page.cursor;
      await store.delete(seen.at(-1) ?? '');
      await add(store, `new${seen.length}`, ownedBy('a'));
    }
    same(seen.sort(), all.sort(), 'the sessions');
    same(cursor, undefined, 'the cursor of the last page');
  },

  async 'leaves sub-agents out of a page, and no session that only looks like one'(store) {
    await add(store, 's/host', ...session(SUB_AGENT_PROMPT).entries);
    await add(store, 's/child', { type: 'labelled', subAgent: true }, ...session(SUB_AGENT_PROMPT).entries);
    same(await ids(store, { limit: 1 }), ['s/host'], 'the list');
  },

  async 'titles a session by its first prompt until it is renamed'(store) {
    await add(store, 's', ownedBy('a'));
    same(await titles(store), [''], 'the title before a prompt');
    await add(store, 's', prompt(' Where is\nmy order? '));
    await add(store, 's', prompt('Hello?'));
    same(await titles(store), ['Where is my order?'], 'the title');
    await renameSession(store, 's', 'Order \0 😀\ud800');
    await add(store, 's', prompt('Thanks'));
    same(await titles(store), ['Order \0 😀\ud800'], 'the new title');
    same(await ids(store, { owner: 'a' }), ['s'], "the owner's list");
  },

  async 'tells whether a session waits for an answer'(store) {
    const settled = (id: string): JournalEntry => ({
      type: 'settled',
      uuid: id,
      result: { type: 'tool_result', tool_use_id: id },
    });
    const request = { toolUseId: 'call', name: 'refund', input: {} };
    const steps: [JournalEntry, boolean][] = [
      [prompt('Go'), false],
      [{ type: 'asked', request }, true],
      [settled('another'), true],
      [{ type: 'answered', toolUseId: 'call', answer: { approved: true } }, false],
      [{ type: 'asked', request: { ...request, kind: 'tool', parentToolUseId: 'parent' } }, true],
      [settled('parent'), false],
    ];
    for (const [entry, waiting] of steps) {
      await add(store, 's', entry);
      same((await listSessions(store)).sessions[0]?.waiting, waiting, `waiting after ${show(entry)}`);
    }
  },

  async 'forgets the owner and title of a deleted session'(store) {
    await add(store, 's', ownedBy('a'), prompt('Secret'));
    await renameSession(store, 's', 'Renamed');
    await store.delete('s');
    same(await ids(store), [], 'the list');
    await add(store, 's', ownedBy('b'), prompt('Fresh'));
    same([await ids(store, { owner: 'a' }), await titles(store)], [[], ['Fresh']], 'the lists');
  },

  async 'lists a chat of format 1 for the owner in its id, without its sub-agents'(store) {
    await store.append('a%40b/chat', 0, session('message', ['call']));
    await store.append('a%40b/chat/call', 0, session(SUB_AGENT_PROMPT));
    await add(store, 'a%40b/chat', prompt('Later'));
    same([await ids(store, { owner: 'a@b' }), await titles(store)], [['a%40b/chat'], ['Go']], 'the lists');
  },
};
