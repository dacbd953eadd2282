import { describe, expect, it } from 'vitest';
import { waitFor } from 'xstate';
import { indexOf } from '../../src/anthropic/history-index.ts';
import { getPhase, memoryStore } from '../../src/index.ts';
import { faults, text, thinking, toolUse } from '../../src/testing/index.ts';
import { ofType, open, resultsIn, tool } from '../support/session.ts';

const user = (...content) => ({ role: 'user', content: content.map((b) => (typeof b === 'string' ? text(b) : b)) });
const assistant = (...content) => ({ ...user(...content), role: 'assistant' });
const system = (...content) => ({ ...user(...content), role: 'system' });
const change = (type, name) => ({ type: `tool_${type}`, tool: { type: 'tool_reference', name } });
const call = (id, name = 'read') => ({ type: 'tool_use', id, name, input: {} });
const result = (id, more) => ({ type: 'tool_result', tool_use_id: id, content: 'ok', ...more });
const effort = { role: 'system', content: [], output_config: { effort: 'low' } };
const search = { type: 'server_tool_use', id: 'srvtoolu_1', name: 'web_search', input: {} };
const found = (...urls) => ({
  type: 'web_search_tool_result',
  tool_use_id: search.id,
  content: urls.map((url) => ({ type: 'web_search_result', url })),
});
const filler = 'word '.repeat(2_000);
const roles = ({ messages }) => messages.map(({ role }) => role).join(' ');
const takesChanges = { betas: ['mid-conversation-tool-changes-2026-07-01'] };
const importing = (messages, script, options = {}) =>
  open(script, { cache: false, params: takesChanges, ...options }, { input: { messages } });

describe('an imported history', () => {
  it.each([
    ['ends in a system message', [user('Hi'), system('Be brief.', change('addition', 'read'))]],
    ['has two system messages in a row', [user('Hi'), system('One'), system('Two'), assistant('Yes'), user('Go')]],
    ['has a message that clears', [user('Hi'), { ...system('Now'), clear_at: 'next_user_message' }]],
    ['ends in a server call', [user('Hi'), assistant('Looking', search)]],
    ['ends in a server result', [user('Hi'), assistant(search, found())]],
    [
      'answers an async call twice',
      [
        user('Hi'),
        assistant(call('a')),
        user(result('a', { status: 'running' })),
        assistant('Waiting'),
        user(result('a', { status: 'completed' })),
      ],
    ],
  ])('that %s is sent as it is', async (_, messages) => {
    const wait = { type: 'wait_20261101', name: 'wait', run: () => 'ok' };
    const { ask, model } = await importing(messages, ['Done'], { tools: [tool('read', 'read'), wait] });
    const events = await ask();
    expect([model.requests[0].messages, ofType(events, 'repair'), events.result.text]).toEqual([messages, [], 'Done']);
  });

  it.each([
    ['before a reply', [user('Hi'), effort, assistant('Yes'), user('Go')]],
    ['first', [effort, user('Hi')]],
    ['between a reply and a prompt', [user('Hi'), assistant('Yes'), effort, user('Go')]],
    ['after a server result', [user('Hi'), assistant(search, found()), system('Be brief.')]],
  ])('keeps a system message that may stand %s', async (_, history) => {
    expect((await importing(history, [])).messages()).toEqual(history);
  });

  it('takes a new prompt before its closing system message', async () => {
    const { ask, model } = await importing([user('Hi'), system('Be brief.')], ['One', 'Two']);
    for (const prompt of ['Go', 'Again']) await ask(prompt);
    expect(model.requests.map(roles)).toEqual(['user user system', 'user user system assistant user']);
  });

  it('takes a new prompt after a paused reply', async () => {
    const { ask } = await importing([user('Hi'), assistant('Looking', search)], ['Done']);
    expect((await ask('Go')).result.text).toBe('Done');
  });

  it.each([
    ['continue', undefined, 1],
    ['a prompt', 'Go', 0],
  ])('has its open calls answered on %s, and no write runs', async (_, prompt, reads) => {
    const [read, save] = [tool('read', 'read'), tool('save', 'write')];
    const history = [user('Hi'), assistant(call('a'), call('b', 'save'))];
    const { ask } = await importing(history, ['Done'], { tools: [read, save], store: memoryStore() });
    const events = await ask(prompt, { rules: { resumed: true } });
    expect([read.runs.length, save.runs.length, events.result.text]).toEqual([reads, 0, 'Done']);
    expect(resultsIn(events)[1].content).toMatch(/^Outcome unknown/);
  });

  it.each([
    ['removed', [user('Hi'), system(change('removal', 'drop'))], 0],
    ['removed in the wrong place', [system(change('removal', 'drop')), user('Hi')], 0],
    [
      'removed, and added by a user',
      [user('Hi'), system(change('removal', 'drop')), assistant('Yes'), user('Go', change('addition', 'drop'))],
      0,
    ],
    ['added again', [user('Hi'), system(change('removal', 'drop'), change('addition', 'drop'))], 1],
  ])('decides whether a tool runs that it has %s', async (_, history, runs) => {
    const drop = tool('drop', 'read');
    await (await importing(history, [[toolUse('drop')], 'Done'], { tools: [drop] })).ask();
    expect(drop.runs).toHaveLength(runs);
  });
});

it('lets no prompt bring back a tool that a system message removed', async () => {
  const drop = tool('drop', 'read');
  const history = [user('Hi'), system(change('removal', 'drop')), assistant('Yes')];
  const prompt = user('Go', change('addition', 'drop'));
  const { ask, model } = await open([], { tools: [drop] }, { input: { messages: history } });
  const { result: end } = await ask(prompt.content);
  expect([end.error.kind, model.requests]).toEqual(['invalid_prompt', []]);
  // An imported history may hold one all the same.
  expect([...indexOf([...history, prompt]).removedTools]).toEqual(['drop']);
});

describe('compaction', () => {
  it('is not stopped by blocks that are malformed', async () => {
    const junk = [
      { ...text('So'), citations: [null] },
      { ...text('So'), citations: 'all' },
      search,
      { ...found(), content: [null] },
    ];
    const history = [
      user(filler),
      system({ type: 'tool_removal' }),
      assistant(...junk),
      user('More'),
      assistant('Yes'),
    ];
    const compaction = { threshold: 1_000, isObsolete: (round) => JSON.stringify(round).includes(filler) };
    const events = await (await importing(history, ['Done'], { compaction })).ask('Go');
    expect([ofType(events, 'compaction')[0].step, events.result.text]).toEqual(['snip', 'Done']);
  });

  it.each([
    ['a summary', {}],
    ["the host's step", { autocompact: (messages) => messages.slice(-2) }],
  ])('by %s keeps instructions in force, and a removed tool removed', async (_, compaction) => {
    const drop = tool('drop', 'write');
    const orders = system('Answer in French.', change('removal', 'drop'));
    const passing = { ...system('It is noon.'), clear_at: 'next_user_message' };
    const history = [
      user('Hi'),
      orders,
      assistant(filler),
      user('More'),
      passing,
      assistant(filler),
      user('Last'),
      assistant('Yes'),
    ];
    const script = (_, { results, isSummary }) =>
      isSummary ? 'Summary' : results.length === 0 ? [toolUse('drop')] : 'Done';
    const { ask, actor, model } = await importing(history, script, { tools: [drop], compaction });
    actor.send({ type: 'compact' });
    await waitFor(actor, (snapshot) => getPhase(snapshot) === 'idle');
    await ask('Go');
    const { messages } = model.requests.at(-1);
    expect(JSON.stringify(messages)).not.toContain(filler);
    expect([messages.filter(({ role }) => role === 'system'), drop.runs]).toEqual([[orders], []]);
  });

  it('takes citations along with their source, and renumbers the others', async () => {
    const document = (data) => ({ type: 'document', source: { type: 'text', media_type: 'text/plain', data } });
    const hit = (source) => ({ type: 'search_result', source, title: source, content: [text(source)] });
    const inDocument = (document_index, cited_text) => ({ type: 'char_location', document_index, cited_text });
    const inHit = (search_result_index, source) => ({ type: 'search_result_location', search_result_index, source });
    const onWeb = { type: 'web_search_result_location', url: 'https://example.com' };
    const citations = [inDocument(0, 'old'), inDocument(1, 'new'), inHit(0, 'old'), inHit(1, 'new'), onWeb];
    const history = [
      user(document('old'), hit('old'), filler),
      assistant(search, found(onWeb.url), filler),
      user(document('new'), hit('new')),
      assistant({ ...text('So'), citations }),
    ];
    const isObsolete = (round) => JSON.stringify(round).includes(filler);
    const { ask, model } = await importing(history, ['Done'], { compaction: { threshold: 2_000, isObsolete } });
    await ask('Go');
    expect(model.requests[0].messages[1].content).toEqual([
      { ...text('So'), citations: [inDocument(0, 'new'), inHit(0, 'new')] },
    ]);
  });

  it('never leaves a reply first', async () => {
    const compaction = { threshold: 1_000, isObsolete: (round) => JSON.stringify(round).includes(filler) };
    const { ask, model } = await importing([user(filler), assistant('Yes')], ['Done'], { compaction });
    await ask('Go');
    expect(roles(model.requests[0])).toBe('user assistant user');
  });
});

describe('a tool that is gone', () => {
  const reference = (tool_name) => ({ type: 'tool_reference', tool_name });
  const history = [
    user('Hi'),
    system(change('addition', 'crm')),
    assistant(
      { ...search, name: 'tool_search_tool_regex' },
      {
        type: 'tool_search_tool_result',
        tool_use_id: search.id,
        content: { type: 'tool_search_tool_search_result', tool_references: [reference('crm'), reference('notes')] },
      },
      call('a', 'notes'),
    ),
    user(result('a', { content: [reference('crm')] })),
    assistant('Found'),
  ];

  it.each(['configure', 'a deploy'])('after %s is mentioned nowhere', async (how) => {
    const [crm, notes] = [tool('crm', 'read'), tool('notes', 'read')];
    const options = { tools: [crm, notes], store: memoryStore() };
    const setup = { input: { sessionId: 'one', messages: history } };
    const first = await open([[thinking('Hm'), 'One'], 'Two', 'Three'], { ...options, params: takesChanges }, setup);
    await first.ask('Go');
    if (how === 'configure') first.actor.send({ type: 'configure', tools: ['notes'] });
    else first.actor.stop();
    const { ask } = how === 'configure' ? first : first.start(first.agentWith({ tools: [notes] }));
    expect(ofType(await ask('Next'), 'repair')[0].changes).toEqual([
      'Removed the references to the tool crm, which is gone.',
    ]);
    expect(ofType(await ask('Again'), 'repair')).toEqual([]);
    const sent = first.model.requests.map(({ messages }) =>
      JSON.stringify(messages)
        .match(/"(crm|notes)"/g)
        .join(),
    );
    expect(sent.slice(0, 2)).toEqual(['"crm","crm","notes","notes","crm"', '"notes","notes"']);
  });

  it('takes along the params that need it', async () => {
    const params = {
      tool_choice: { type: 'tool', name: 'crm' },
      mcp_servers: [{ type: 'url', name: 'wiki', url: 'https://example.com' }],
    };
    const tools = [tool('crm', 'read'), tool('notes', 'read'), { type: 'mcp_toolset', mcp_server_name: 'wiki' }];
    const { ask, actor, model } = await open(['Done'], { tools, params });
    actor.send({ type: 'configure', tools: ['notes'] });
    await ask('Go');
    expect([model.requests[0].tool_choice, model.requests[0].mcp_servers]).toEqual([undefined, undefined]);
  });
});

describe("a gateway's unsigned thinking", () => {
  const unsigned = { type: 'thinking', thinking: 'I should look.', signature: '' };
  const message = { id: 'msg_1', role: 'assistant', content: [unsigned, text('Hi')], stop_reason: 'end_turn' };
  const whole = faults.raw({ events: [{ type: 'message_start', message }, { type: 'message_stop' }] });

  it('is kept, and removed if the API then refuses it', async () => {
    const { ask, messages } = await open([whole, 'Two'], {}, { mayReject: /signature/ });
    await ask('One');
    expect(messages()[1].content[0]).toEqual(unsigned);
    expect((await ask('Two')).result.text).toBe('Two');
  });

  it.each([
    ['gateway-model', [unsigned, text('Yes')]],
    ['claude-main', [text('Yes')]],
  ])('is imported for %s as %j', async (model, content) => {
    const { messages } = await importing([user('Hi'), assistant(unsigned, 'Yes')], [], { model });
    expect(messages()[1].content).toEqual(content);
  });
});
