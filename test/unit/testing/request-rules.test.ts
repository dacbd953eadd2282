import { describe, expect, it } from 'vitest';
import { brokenRequestRule, reply, scriptedModel, text, thinking } from '../../../src/testing/index.ts';
import { ask, assistant, params, user } from './conversation.ts';

const call = (id, input = {}) => ({ type: 'tool_use', id, name: 'f', input });
const result = (id, rest) => ({ type: 'tool_result', tool_use_id: id, content: 'ok', ...rest });
const search = { type: 'server_tool_use', id: 's', name: 'web_search', input: {} };
const found = { type: 'web_search_tool_result', tool_use_id: 's', content: [] };
const image = { type: 'image', source: {} };
const system = { role: 'system', content: 'note' };
const tool = (name, schema) => ({ name, input_schema: { type: 'object', ...schema } });
const marked = (ttl) => ({ ...text('a'), cache_control: { type: 'ephemeral', ttl } });
const after = (...messages) => params([user('hi'), ...messages]);
const answered = (rest) => after(assistant([call('a')]), user([result('a', rest)]));
const withTools = (...tools) => params(undefined, { tools });

it.each([
  ['no object', null, 'JSON object'],
  ['no model', { ...params(), model: undefined }, 'model'],
  ['no max_tokens', { ...params(), max_tokens: undefined }, 'max_tokens'],
  ['no messages', params([]), 'at least one'],
  ['a null block', params([user([null])]), 'messages.0: needs'],
  ['a sampling parameter', params(undefined, { temperature: 1 }), 'temperature'],
  ['a call at the end', after(assistant([call('a')])), 'without `tool_result`'],
  ['a missing result', after(assistant([call('a'), call('b')]), user([result('a')])), 'after: b'],
  [
    'a late result',
    after(assistant([call('a'), call('b')]), user([result('a')]), assistant('x'), user([result('b')])),
    'after: b',
  ],
  ['text before a result', after(assistant([call('a')]), user([text('x'), result('a')])), 'after: a'],
  ['an orphan result', after(assistant('x'), user([result('a')])), 'unexpected `tool_use_id` a'],
  ['two results for a call', after(assistant([call('a')]), user([result('a'), result('a')])), 'unexpected'],
  [
    'a repeated id',
    after(assistant([call('a')]), user([result('a')]), assistant([call('a')]), user([result('a')])),
    'unique',
  ],
  ['an ill-formed id', after(assistant([call('a b')]), user([result('a b')])), 'id must match'],
  [
    'a call with no name',
    after(assistant([{ ...call('a'), name: undefined }]), user([result('a')])),
    '1.content.0: name',
  ],
  [
    'a call with an empty name',
    after(assistant([{ ...call('a'), name: '' }]), user([result('a')])),
    '1.content.0: name',
  ],
  [
    'an unknown block from the user',
    params([user([text('a'), { type: 'image_url' }])]),
    "messages.0.content.1: Input tag 'image_url' found using 'type' does not match any of the expected tags",
  ],
  [
    'an unknown block in a result',
    answered({ content: [text('a'), { type: 'audio' }] }),
    "messages.2.content.0.tool_result.content.1: Input tag 'audio'",
  ],
  ['a call from the user', params([user([call('a')])]), 'not allowed in user'],
  ['a document from the assistant', after(assistant([{ type: 'document' }]), user('x')), 'not allowed in assistant'],
  ['citations on user text', params([user([{ ...text('a'), citations: [{}] }])]), 'citations'],
  ['blank text', params([user([text(' \n')])]), 'non-whitespace'],
  ['blank text in a result', answered({ content: [text('')] }), 'non-whitespace'],
  ['a blank system block', params(undefined, { system: [text('')] }), 'system: text'],
  ['an empty message', after(assistant([]), user('x')), 'non-empty'],
  ['an empty error', answered({ is_error: true, content: '' }), 'cannot be empty'],
  ['an error without content', answered({ is_error: true, content: undefined }), 'cannot be empty'],
  ['an image in an error', answered({ is_error: true, content: [image] }), 'must be text'],
  ['an error with a status', answered({ is_error: true, status: 'failed' }), 'exclude'],
  ['a lone surrogate', answered({ content: 'a\ud83d' }), 'surrogate'],
  ['a lone surrogate in a key', after(assistant([call('a', { '\udc00': 1 })]), user([result('a')])), 'surrogate'],
  ['a list as input', after(assistant([call('a', [])]), user([result('a')])), 'must be an object'],
  ['prefill', after(assistant('Sure,')), 'prefill'],
  [
    'text after an open server call',
    after(assistant([search, call('a')]), user([result('a'), text('x')])),
    'unresolved server',
  ],
  ['a system message first', params([system, assistant('x'), user('hi')]), 'system message'],
  ['a system message after the assistant', after(assistant('x'), system), 'system message'],
  ['a system message before the user', after(system, user('x')), 'system message'],
  ['a reply that ends in thinking', after(assistant([text('a'), thinking('b')]), user('x')), 'final block'],
  [
    'an empty signature',
    after(assistant([{ ...thinking('b'), signature: '' }, text('a')]), user('x')),
    'Invalid `signature`',
  ],
  ['two tools of one name', withTools(tool('a'), tool('a')), 'unique'],
  ['a dot in a tool name', withTools(tool('a.b')), 'must match'],
  ['a long tool name', withTools(tool('a'.repeat(129))), 'must match'],
  ['a schema that is no object', withTools(tool('a', { type: 'string' })), '"object"'],
  ['a union at the root of a schema', withTools(tool('a', { anyOf: [] })), 'top level'],
  ['tool_choice without tools', params(undefined, { tool_choice: { type: 'none' }, tools: [] }), 'tool_choice'],
  [
    'a fifth, automatic marker',
    params([user([marked(), marked(), marked(), marked(), text('b')])], { cache_control: {} }),
    'Found 5',
  ],
  ['five markers in a result', answered({ content: Array(5).fill(marked()) }), 'Found 5'],
  ['1h after 5m', params([user([marked('1h')])], { system: [marked()] }), "'1h'"],
  [
    'a marker on thinking',
    after(assistant([{ ...thinking('b'), cache_control: {} }, text('a')]), user('x')),
    'on a thinking',
  ],
])('refuses %s', (_, body, message) => {
  expect(brokenRequestRule(body)).toContain(message);
});

it.each([
  [
    'results in any order, over neighbouring messages',
    after(assistant([call('a')]), assistant([call('b')]), user([result('b')]), user([result('a'), text('x')])),
  ],
  ['an unknown block in a reply', after(assistant([{ type: 'novel' }]), user('x'))],
  ['an empty result', answered({ content: '' })],
  [
    'a second result for a running call',
    {
      ...after(assistant([call('a')]), user([result('a', { status: 'running' })]), assistant('x'), user([result('a')])),
      tools: [{ type: 'wait_20261101', name: 'wait' }],
    },
  ],
  ['a paused server call', after(assistant([search]))],
  ['a summary at the end', after(assistant([{ type: 'compaction', content: 's' }]))],
  [
    'text once a server call is resolved',
    after(assistant([search, call('a')]), user([result('a')]), assistant([found]), user('x')),
  ],
  ['a system message between user and assistant', after(system, assistant('x'), user('y'), system)],
  ['server tools', withTools({ type: 'web_search_20250305', name: 'web_search' }, { type: 'mcp_toolset' })],
  ['four markers, 1h first', params([user([marked('1h'), marked(), marked(), marked()])])],
  [
    'a marker-like field in tool input',
    after(assistant([call('a', { cache_control: {} })]), user([result('a'), ...Array(4).fill(marked())])),
  ],
])('accepts %s', (_, body) => {
  expect(brokenRequestRule(body)).toBeUndefined();
});

it('refuses the empty beta header that the SDK sends for an empty list', async () => {
  await expect(ask(scriptedModel(['a']).client, params(undefined, { betas: [] }))).rejects.toThrow('anthropic-beta');
});

it('takes back a reply that it paused, and no other', async () => {
  const { client } = scriptedModel([reply('wait', { stopReason: 'pause_turn' }), 'done']);
  const { content } = await ask(client);
  await expect(ask(client, after(assistant('other')))).rejects.toThrow('prefill');
  expect((await ask(client, after(assistant(content)))).stop_reason).toBe('end_turn');
});

it('takes back a paused reply without the blank text that ended it', async () => {
  const { client } = scriptedModel([reply(['wait', ' '], { stopReason: 'pause_turn' }), 'done']);
  await ask(client);
  expect((await ask(client, after(assistant('wait')))).stop_reason).toBe('end_turn');
});

describe('thinking', () => {
  /** Adds a reply with thinking, from a model that has seen none of the earlier requests. */
  async function grow(body, step = [thinking(`thought ${body.messages.length}`), 'answer']) {
    const { content } = await ask(scriptedModel([step]).client, body);
    return { ...body, messages: [...body.messages, assistant(content), user('go on')] };
  }
  const start = params(undefined, { system: 'be brief', tools: [tool('f')] });
  const threeRounds = async () => structuredClone(await grow(await grow(await grow(start))));
  const strip = (body, ...at) => at.forEach((m) => body.messages[m].content.shift());

  it.each([
    ['nothing changes', () => {}],
    ['the first is removed', (body) => strip(body, 1)],
    ['the last is removed', (body) => strip(body, 5)],
    ['all are removed', (body) => strip(body, 1, 3, 5)],
    ['a marker is added', (body) => (body.messages[0].content = [{ ...marked(), text: 'hi' }])],
    ['keys change order', (body) => (body.tools = [{ input_schema: { type: 'object' }, name: 'f' }])],
    ['a deferred tool is added', (body) => body.tools.push({ ...tool('g'), defer_loading: true })],
    ['the model changes', (body) => (body.model = 'other')],
    [
      'stale blocks may be dropped',
      (body) =>
        Object.assign(body, { system: 'x', thinking: { block_binding: { prefix_mismatch_behavior: 'drop_block' } } }),
    ],
    [
      'a server summary replaces the start',
      (body) => body.messages.splice(0, 2, assistant([{ type: 'compaction', content: 's' }])),
    ],
  ])('stays valid when %s', async (_, edit) => {
    const body = await threeRounds();
    edit(body);
    expect(brokenRequestRule(body)).toBeUndefined();
  });

  it.each([
    ['the system prompt changes', (body) => (body.system = 'be long'), 1],
    ['a tool changes', (body) => (body.tools[0].description = 'new'), 1],
    ['an earlier message changes', (body) => (body.messages[2].content = 'stop'), 3],
    ['a round is cut', (body) => body.messages.splice(1, 2), 1],
    ['the middle one is removed', (body) => strip(body, 3), 5],
  ])('is stale when %s', async (_, edit, at) => {
    const body = await threeRounds();
    edit(body);
    expect(brokenRequestRule(body)).toMatch(
      new RegExp(`^messages.${at}.content.0: .*bound to a different conversation`),
    );
  });

  it('is stale when removed thinking comes back', async () => {
    const body = await threeRounds();
    const removed = body.messages[1].content.shift();
    const longer = await grow(body);
    expect(brokenRequestRule(longer)).toBeUndefined();
    longer.messages[1].content.unshift(removed);
    expect(brokenRequestRule(longer)).toMatch(/^messages.7.*different conversation/);
  });

  it('is invalid when its text changes', async () => {
    const body = await threeRounds();
    body.messages[3].content[0].thinking = 'edited';
    expect(brokenRequestRule(body)).toBe('messages.3.content.0: Invalid `signature` in `thinking` block');
  });

  it('stays valid when the thinking before a fallback block is dropped', async () => {
    const body = await grow(await grow(start), [thinking('a'), { type: 'fallback' }, thinking('b'), 'answer']);
    strip(body, 3);
    expect(brokenRequestRule(body)).toBeUndefined();
  });

  it('stays valid whether a paused reply and its sequel are one message or two', async () => {
    const paused = (await grow(start, [thinking('a'), search])).messages.slice(0, 2);
    const body = await grow({ ...start, messages: paused }, [found, thinking('b'), 'answer']);
    const [first, one, two, last] = body.messages;
    expect(brokenRequestRule(body)).toBeUndefined();
    expect(
      brokenRequestRule({ ...body, messages: [first, assistant([...one.content, ...two.content]), last] }),
    ).toBeUndefined();
  });
});
