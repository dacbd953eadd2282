import { agentTool, createAgent, memoryStore, query } from 'agentchart';
import { faults, scriptedModel, toolUse, unclosed } from 'agentchart/testing';
import { chatSessionId } from 'agentchart/ui';
import { describe, expect, it, vi } from 'vitest';
import { createActor } from 'xstate';
import { API, chunksOf, gate, post, serve, textIn, tool, userMessage } from './support.ts';

const byHeader = { authorize: ({ headers }) => ({ owner: decodeURIComponent(headers.get('user')) }) };

function as(server, name) {
  const headers = { user: encodeURIComponent(name), 'content-type': 'application/json' };
  const call = (method, path, body) =>
    server.fetch(API + path, { method, headers, body: body && JSON.stringify(body) });
  return {
    call,
    say: async (id, text) => chunksOf(await call('POST', '', { id, messages: [userMessage('m', text)] })),
    list: async (search = '') => (await call('GET', search)).json(),
  };
}

describe("an owner's chats", () => {
  it('come in pages, newest first, under the ids that the page chose', async () => {
    const ada = as(
      serve(() => 'Hello.', {}, byHeader),
      'ada',
    );
    for (const id of ['a/b', '%', 'é']) await ada.say(id, `In ${id}`);
    await ada.call('PATCH', '/%25', { title: 'Renamed' });
    const first = await ada.list('?limit=2');
    const second = await ada.list(`?limit=2&cursor=${first.cursor}`);
    expect([first.chats.length, second.cursor]).toEqual([2, undefined]);
    expect(Object.fromEntries([...first.chats, ...second.chats].map(({ id, title }) => [id, title]))).toEqual({
      '%': 'Renamed',
      'a/b': 'In a/b',
      é: 'In é',
    });
  });

  it.each(['old', '1700000000-1'])(
    'include one that began in format 1 with the message id %s, which goes on',
    async (id) => {
      const server = serve(['Again.'], {}, byHeader);
      const prompt = { uuid: 'u', id, content: [{ type: 'text', text: 'Long ago' }], delivery: 'interrupt' };
      const replied = { uuids: ['r'], content: [{ type: 'text', text: 'Yes.' }], model: 'm', stopReason: 'end_turn' };
      await server.store.append(chatSessionId('a@b', 'c'), 0, {
        id: 'first',
        entries: [
          { type: 'queued', prompt },
          { type: 'delivered', uuid: 'u' },
          { type: 'replied', ...replied },
          { type: 'ended', work: 'done' },
        ],
      });
      const owner = as(server, 'a@b');
      const listed = [{ id: 'c', title: 'Long ago' }];
      expect((await owner.list()).chats).toMatchObject(listed);
      await owner.say('c', 'Now');
      expect((await owner.list()).chats).toMatchObject(listed);
      expect(await (await owner.call('GET', '/c')).json()).toHaveLength(4);
    },
  );

  it('leave out a session of theirs that no chat id reaches', async () => {
    const server = serve([], {}, byHeader);
    const agent = createAgent({ model: 'm', client: scriptedModel(['Ok']).client, store: server.store });
    await Array.fromAsync(query(createActor(agent, { input: { sessionId: 'bob/c', owner: 'ada' } }).start(), 'Job'));
    expect([(await as(server, 'ada').list()).chats, (await as(server, 'bob').list()).chats]).toEqual([[], []]);
  });

  it.each([
    ['streams', faults.stall([unclosed('Secret')])],
    ['waits for an approval', ['Secret', toolUse('pay')]],
  ])('are gone after a DELETE, also one that %s', async (_, step) => {
    const server = serve([step], { tools: [tool('pay', () => 'Paid')], canUseTool: () => 'ask' }, byHeader);
    const ada = as(server, 'ada');
    const response = ada.say('c', 'Hi');
    await expect.poll(async () => (await ada.call('GET', '/c')).text()).toContain('Secret');
    expect((await ada.call('DELETE', '/c')).status).toBe(204);
    await response;
    await server.allClosed();
    expect([await (await ada.call('GET', '/c')).json(), await server.store.list(), server.model.open]).toEqual([
      [],
      [],
      0,
    ]);
  });

  it.each([
    ['GET', '?limit=0', undefined, 400, /limit must/],
    ['GET', '?limit=x', undefined, 400, /limit must/],
    ['GET', '?cursor=x', undefined, 400, /cursor must/],
    ['PATCH', '/c', { title: ' ' }, 400, /title must/],
    ['PATCH', '/c', { title: 7 }, 400, /title must/],
    ['POST', '', { id: '..', messages: [userMessage('m', 'Hi')] }, 400, /must not be/],
    ['PATCH', '/c', { title: 'New' }, 404, /no such chat/],
  ])('answer %s %s %j with %i', async (method, path, body, status, words) => {
    const response = await as(serve([], {}, byHeader), 'ada').call(method, path, body);
    expect([response.status, await response.text()]).toEqual([status, expect.stringMatching(words)]);
  });
});

describe('another owner', () => {
  it.each(['bob', 'ada/', 'ada%2F', 'ad'])('named %s reaches them on no route, by id or by cursor', async (name) => {
    const options = { tools: [tool('pay', () => 'Paid')], canUseTool: () => 'ask' };
    const script = ({ messages }) =>
      JSON.stringify(messages).includes('Secret') ? ['Secret', toolUse('pay', {}, { id: 't' })] : 'Own.';
    const server = serve(script, options, byHeader);
    const [ada, other] = [as(server, 'ada'), as(server, name)];
    await ada.say('older', 'Secret');
    const [{ messageId }] = await ada.say('c', 'Secret');
    const { cursor } = await ada.list('?limit=1');
    const stored = () => server.store.load(chatSessionId('ada', 'c'));
    const before = await stored();
    const approval = {
      type: 'tool-pay',
      toolCallId: 't',
      state: 'approval-responded',
      approval: { id: 't', approved: true },
    };

    const responses = [await other.call('GET', ''), await other.call('GET', `?cursor=${cursor}&owner=ada`)];
    for (const id of ['c', 'ada/c', '../ada/c', '/c', 'a/c']) {
      const path = `/${encodeURIComponent(id)}`;
      for (const [method, rest, body] of [
        ['GET', path],
        ['GET', `${path}?limit=5`],
        ['GET', `${path}/stream?message=${messageId}`],
        ['POST', '', { id, messages: [{ id: messageId, role: 'assistant', parts: [approval] }] }],
        ['PATCH', path, { title: 'Mine' }],
        ['POST', '', { id, messageId: 'm', messages: [userMessage('m', 'Edited')] }],
        ['DELETE', `${path}/stream`],
        ['DELETE', path],
      ]) {
        const response = await other.call(method, rest, body);
        await response.clone().text();
        responses.push(response);
      }
    }
    expect(responses[1].status).toBe(400);
    expect((await Promise.all(responses.map((response) => response.text()))).join()).not.toMatch(/Secret|older/);
    expect(await stored()).toEqual(before);
  });

  it.each([
    ["a host's own session", 'tickets/t'],
    ["a sub-agent's session", 'tickets'],
  ])('does not reach %s whose id looks like one of their chats', async (_, sessionId) => {
    const server = serve([[toolUse('helper', { prompt: 'Secret' }, { id: 't' })], 'Secret', 'Secret'], {}, byHeader);
    const options = { model: 'm', client: server.model.client };
    const tools = [agentTool({ name: 'helper', description: 'Helps', agent: createAgent(options) })];
    const agent = createAgent({ ...options, tools, store: server.store });
    await Array.fromAsync(query(createActor(agent, { input: { sessionId, owner: 'bob' } }).start(), 'Secret'));
    const before = await server.store.load('tickets/t');
    const statuses = [];
    for (const request of [
      ['GET', '/t'],
      ['GET', '/t?cursor=0-1-0'],
      ['GET', '/t/stream'],
      ['POST', '', { id: 't', messages: [userMessage('m', 'Mine')] }],
      ['PATCH', '/t', { title: 'Mine' }],
      ['DELETE', '/t/stream'],
      ['DELETE', '/t'],
    ])
      statuses.push((await as(server, 'tickets').call(...request)).status);
    expect([statuses, await server.store.load('tickets/t')]).toEqual([Array(7).fill(403), before]);
  });
});

describe('a deleted chat', () => {
  it.each([{ trigger: 'retry-message' }, { trigger: 'regenerate-message', messageId: 'reply-1' }])(
    'is not brought back by a tab that still shows it and posts %j',
    async (fields) => {
      const server = serve(['Hello.']);
      await chunksOf(await server.say('m', 'Hi'));
      await server.fetch(`${API}/c`, { method: 'DELETE' });
      const response = await server.chat.fetch(post({ id: 'c', ...fields, messages: [userMessage('m', 'Hi')] }));
      expect([response.status, await server.store.list()]).toEqual([409, []]);
    },
  );

  it("is not stored to by the host's command", async () => {
    const server = serve(['Hello.']);
    await chunksOf(await server.say('m', 'Hi'));
    await server.fetch(`${API}/c`, { method: 'DELETE' });
    const sent = server.chat.command({ sessionId: 'ada/c' }, { type: 'note', content: 'Shipped' });
    await expect(sent).rejects.toThrow(/was deleted/);
    expect(await server.store.list()).toEqual([]);
  });

  it('does not pass the late outcome of its write to a new chat of that id', async () => {
    const paid = gate();
    const tools = [{ ...tool('pay', () => paid.opened), timeoutMs: 1 }];
    const server = serve([[toolUse('pay')], 'Unsure', 'New'], { tools, cancelGraceMs: 1 });
    await chunksOf(await server.say('m', 'Pay'));
    await server.fetch(`${API}/c`, { method: 'DELETE' });
    paid.open('Secret');
    expect(textIn(await chunksOf(await server.say('n', 'Hi')))).toBe('New');
    expect(JSON.stringify(await server.store.load('ada/c'))).not.toContain('Secret');
  });
});

it('says that a reply which is not the last cannot be retried', async () => {
  const server = serve([faults.status(401, 'authentication_error', 'No'), 'Here.']);
  for (const id of 'mn') await chunksOf(await server.say(id, 'Hi'));
  const retry = await server.chat.fetch(
    post({ id: 'c', trigger: 'retry-message', messages: [userMessage('m', 'Hi')] }),
  );
  expect([retry.status, await retry.text()]).toEqual([409, 'Only the last reply can be retried.']);
});

it('reads each record once for a message', async () => {
  const [inner, read] = [memoryStore(), []];
  const load = (...range) => inner.load(...range).then((records) => (read.push(...records), records));
  const server = serve(['One.', 'Two.'], { store: { ...inner, load } });
  await chunksOf(await server.say('m', 'Hi'));
  await server.allClosed();
  const before = await inner.load('ada/c');
  await chunksOf(await server.say('n', 'Hi'));
  expect(read).toEqual(before);
});

describe('authorize', () => {
  const message = userMessage('m', 'Hi');

  it.each([
    ['list', '', new Request(API)],
    ['read', 'c', new Request(`${API}/c`)],
    ['read', 'c', new Request(`${API}/c/stream`)],
    ['stop', 'c', new Request(`${API}/c/stream`, { method: 'DELETE' })],
    ['rename', 'c', new Request(`${API}/c`, { method: 'PATCH' })],
    ['delete', 'c', new Request(`${API}/c`, { method: 'DELETE' })],
    ['send', 'c', post({ id: 'c', messages: [message] })],
    ['edit', 'c', post({ id: 'c', messageId: 'm', messages: [message] })],
    ['regenerate', 'c', post({ id: 'c', trigger: 'regenerate-message', messages: [message] })],
    ['regenerate', 'c', post({ id: 'c', trigger: 'retry-message', messages: [message] })],
    ['answer', 'c', post({ id: 'c', messageId: 'a', messages: [{ id: 'a', role: 'assistant' }, message] })],
  ])('is told %s, and may refuse it', async (action, chatId, request) => {
    const told = [];
    const server = serve([], {}, { authorize: (_, ...rest) => void told.push(rest) });
    expect([(await server.chat.fetch(request)).status, told]).toEqual([403, [[chatId, action]]]);
  });

  it.each([{ messageId: 'm' }, { trigger: 'regenerate-message' }])(
    'may refuse as a send what comes as %j and is a new message',
    async (fields) => {
      const server = serve([], {}, { authorize: (_, __, action) => action !== 'send' && { owner: 'ada' } });
      expect((await server.chat.fetch(post({ id: 'c', ...fields, messages: [message] }))).status).toBe(403);
    },
  );

  it.each([
    ['GET', ''],
    ['PATCH', '/c'],
    ['DELETE', '/c'],
  ])('does not allow %s %s by giving a sessionId', async (method, path) => {
    const server = serve([], {}, { authorize: () => ({ sessionId: 'shared' }) });
    expect((await server.fetch(API + path, { method })).status).toBe(403);
  });
});

describe('a long chat', () => {
  it('comes in pages that add up to all of it, and only the newest has the reply that is under way', async () => {
    const server = serve((_, { index }) => (index < 6 ? `Reply ${index}` : faults.stall([unclosed('Half')])));
    for (const id of 'abcdef') await chunksOf(await server.say(id, id));
    await server.say('g', 'g');
    await expect.poll(async () => JSON.stringify(await server.history())).toContain('Half');
    const pages = [];
    for (let search = ''; search !== undefined; search = pages[0].cursor && `&cursor=${pages[0].cursor}`) {
      pages.unshift(await (await server.fetch(`${API}/c?limit=3${search}`)).json());
    }
    expect(pages.map(({ messages }) => messages.length)).toEqual([2, 6, 6]);
    expect(pages.flatMap(({ messages }) => messages)).toEqual(await server.history());
    for (const search of ['cursor=9-99-0', 'limit=-1'])
      expect((await server.fetch(`${API}/c?${search}`)).status).toBe(400);
  });

  it('is not read from its start for a message or a page, but is for a repeat of its first message', async () => {
    const server = serve((_, { index }) => `Reply ${index}`);
    for (let turn = 0; turn < 120; turn++) await chunksOf(await server.say(`m${turn}`, 'Hi'));
    await server.allClosed();
    const load = vi.spyOn(server.store, 'load');
    await chunksOf(await server.say('last', 'Hi'));
    await server.fetch(`${API}/c?limit=5`);
    expect(load.mock.calls.filter(([, from]) => !from)).toEqual([]);
    expect(textIn(await chunksOf(await server.say('m0', 'Hi')))).toBe('Reply 0');
  });
});
