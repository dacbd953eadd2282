import { Client, InMemoryTransport } from '@modelcontextprotocol/client';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { memoryStore } from '../../src/index.ts';
import { mcpTools } from '../../src/integrations/mcp/index.ts';
import { thinking, toolUse } from '../../src/testing/index.ts';
import { latch, never, ofType, open, resultsIn, tool } from '../support/session.ts';

const plain = (name, more = {}) => ({ name, inputSchema: { type: 'object' }, ...more });
const text = (words) => ({ type: 'text', text: words });
const names = (tools) => tools.map(({ name }) => name);

/** A real client, connected to a server that is free to break the protocol's rules. */
async function connect(
  list,
  call = (_params, _notify): unknown => ({ content: [text('ok')] }),
  capabilities = { tools: {} },
) {
  const [near, far] = InMemoryTransport.createLinkedPair();
  const received = [];
  const notify = (method, params) => far.send({ jsonrpc: '2.0', method, params });
  const handlers = {
    initialize: ({ protocolVersion }) => ({
      protocolVersion,
      capabilities,
      serverInfo: { name: 'fake', version: '1' },
    }),
    'tools/list': (params) => (Array.isArray(list) ? { tools: list } : list(params?.cursor)),
    'tools/call': (params) => call(params, notify),
  };
  far.onmessage = async ({ id, method, params }) => {
    received.push({ method, params });
    if (id !== undefined) await far.send({ jsonrpc: '2.0', id, result: await handlers[method](params) });
  };
  await far.start();
  const client = new Client({ name: 'test', version: '1' });
  await client.connect(near);
  onTestFinished(() => client.close());
  return {
    client,
    notify,
    sent: (method) => received.filter((message) => message.method === method).map(({ params }) => params),
  };
}

async function run(tools, inputs = [{}], options = {}) {
  const session = await open([inputs.map((input) => toolUse(tools[0].name, input)), 'Done'], { tools, ...options });
  const events = await session.ask('Go');
  return { ...session, events, results: resultsIn(events) };
}

describe('the listing', () => {
  it('is read page by page, also past an empty cursor and an empty page', async () => {
    const pages = {
      first: { tools: [plain('b')], nextCursor: '' },
      '': { tools: [], nextCursor: 'z' },
      z: { tools: [plain('a'), plain('b')] },
    };
    const { client } = await connect((cursor = 'first') => pages[cursor]);
    expect(names(await mcpTools(client))).toEqual(['a', 'b']);
  });

  it('is refused if it never ends', async () => {
    const { client, sent } = await connect((cursor = '') => ({ tools: [], nextCursor: `${cursor}+` }));
    await expect(mcpTools(client)).rejects.toThrow(/did not end within 100 pages/);
    expect(sent('tools/list')).toHaveLength(100);
  });

  it("ends where a server repeats its last page, as the client's own does", async () => {
    const { client } = await connect(() => ({ tools: [plain('a')], nextCursor: '' }));
    expect(names(await mcpTools(client))).toEqual(['a']);
  });

  it.each([0, Number.NaN])('is refused, not emptied, for a timeoutMs of %s', async (timeoutMs) => {
    await expect(mcpTools((await connect([plain('a')])).client, { timeoutMs })).rejects.toThrow(/timeoutMs must be/);
  });

  it('is empty for a server without tools, and an error for a client that is not connected', async () => {
    expect(await mcpTools((await connect([plain('a')], undefined, {})).client)).toEqual([]);
    await expect(mcpTools(new Client({ name: 'test', version: '1' }))).rejects.toThrow(/not connected/);
  });

  it('leaves out each unusable tool with its reason, and keeps the rest', async () => {
    const { client } = await connect([
      null,
      { name: 'bare' },
      plain('list', { inputSchema: { type: 'array' } }),
      plain('dangling', { inputSchema: { type: 'object', properties: { a: { $ref: '#/nowhere' } } } }),
      plain('outside', { inputSchema: { type: 'object', properties: { a: { $ref: 'other.json#/Foo' } } } }),
      plain('deep', { inputSchema: JSON.parse(`${'{"not":'.repeat(20_000)}{}${'}'.repeat(20_000)}`) }),
      plain('task', { execution: { taskSupport: 'required' } }),
      plain('twin', { description: 'One' }),
      plain('twin', { description: 'Another' }),
      plain('unwanted', { inputSchema: 5 }),
      plain('good'),
    ]);
    const skipped = [];
    const tools = await mcpTools(client, {
      include: (name) => name !== 'unwanted',
      onSkip: (tool) => skipped.push(tool),
    });
    expect(names(tools)).toEqual(['good']);
    expect(skipped.map(({ name, reason }) => `${name}: ${reason}`)).toEqual(
      [
        /^: .*no name/,
        /^deep: .*nested more than/,
        /^bare: .*no input schema/,
        /^list: .*an object/,
        /^dangling: .*at nothing/,
        /^outside: .*outside the schema/,
        /^task: .*MCP task/,
        /^twin: /,
        /^twin: /,
      ].map((pattern) => expect.stringMatching(pattern)),
    );
  });

  it('warns of a tool that it leaves out, by default', async () => {
    const warn = vi.spyOn(console, 'warn').mockImplementation(() => {});
    onTestFinished(() => warn.mockRestore());
    await mcpTools((await connect([{ name: 'bare' }])).client);
    expect(warn.mock.calls).toEqual([[expect.stringContaining('"bare" was left out')]]);
  });

  it.each([
    [undefined, ['write', 'write', 'write']],
    [true, ['read', 'idempotent', 'write']],
  ])('believes hints only from a trusted server (%s)', async (trusted, effects) => {
    const hints = [{ readOnlyHint: true }, { idempotentHint: true }, { readOnlyHint: 'false' }];
    const { client } = await connect(hints.map((annotations, at) => plain(`t${at}`, { annotations })));
    expect((await mcpTools(client, { trusted })).map(({ effect }) => effect)).toEqual(effects);
  });
});

describe('names', () => {
  const awkward = ['a.b', 'a/b', 'a_b', '検索', '削除', `${'x'.repeat(80)}1`, `${'x'.repeat(80)}2`];

  it("are ones that the API takes, and a call goes to the server's own name", async () => {
    const { client } = await connect(
      awkward.map((name) => plain(name)),
      ({ name }) => ({ content: [text(name)] }),
    );
    const tools = await mcpTools(client, { prefix: 'srv' });
    const { ask } = await open([tools.map(({ name }) => toolUse(name, {})), 'Done'], { tools });
    expect(new Set(resultsIn(await ask('Go')).map(({ content }) => content[0].text))).toEqual(new Set(awkward));
    expect(names(tools)).toContain('srv__a_b');
  });

  it('depend neither on the order of the listing nor on the other tools', async () => {
    const namesFor = async (own) => names(await mcpTools((await connect(own.map((name) => plain(name)))).client));
    const all = await namesFor(awkward);
    expect(await namesFor(awkward.toReversed())).toEqual(all);
    expect(all).toContain((await namesFor(['a/b']))[0]);
  });

  it.each(['', 'a__b', 'a_', 'a.b', 'x'.repeat(33)])('cannot have the prefix "%s"', async (prefix) => {
    await expect(mcpTools((await connect([])).client, { prefix })).rejects.toThrow(/prefix must be/);
  });
});

describe('schemas', () => {
  it('in older drafts reach the API as draft 2020-12, and still check input', async () => {
    const properties = {
      point: {
        type: 'array',
        items: [{ type: 'number' }, { $ref: '#/properties/point/items/0' }],
        additionalItems: false,
      },
      size: { type: 'number', minimum: 0, exclusiveMinimum: true },
      word: { type: 'string', pattern: '(?P<w>\\w+)' },
      items: { type: 'object', default: { items: [1] } },
    };
    const inputSchema = { $schema: 'http://json-schema.org/draft-07/schema#', type: 'object', properties };
    const { client } = await connect([{ name: 'draw', inputSchema }]);
    const inputs = [{ point: [1, 2], size: 1, word: 'a' }, { point: [1, 'b'] }, { point: [1, 2, 3] }, { size: 0 }];
    const { model, results } = await run(await mcpTools(client), inputs);
    expect(results.map(({ is_error }) => is_error)).toEqual([undefined, true, true, true]);
    expect(model.requests[0].tools[0].input_schema).toEqual({
      type: 'object',
      properties: {
        point: {
          type: 'array',
          prefixItems: [{ type: 'number' }, { $ref: '#/properties/point/prefixItems/0' }],
          items: false,
        },
        size: { type: 'number', minimum: 0, exclusiveMinimum: 0 },
        word: { type: 'string' },
        items: properties.items,
      },
    });
  });

  it('with nullable take null', async () => {
    const inputSchema = { type: 'object', properties: { a: { type: 'string', nullable: true } } };
    const { client, sent } = await connect([{ name: 'set', inputSchema }]);
    await run(await mcpTools(client), [{ a: null }, { a: 1 }]);
    expect(sent('tools/call').map((params) => params.arguments)).toEqual([{ a: null }]);
  });

  it("leave a pattern for names in another language's syntax to the server", async () => {
    const inputSchema = { type: 'object', patternProperties: { '^(?P<n>x)': {} }, additionalProperties: false };
    const { client, sent } = await connect([{ name: 'set', inputSchema }]);
    await run(await mcpTools(client), [{ x1: 1 }]);
    expect(sent('tools/call')).toMatchObject([{ arguments: { x1: 1 } }]);
  });

  it('with input names that the API refuses get others, and the server still gets its own', async () => {
    const properties = { 'filter[id]': { type: 'string' }, $top: { type: 'number' }, 'a.b': {} };
    const { client, sent } = await connect([
      { name: 'find', inputSchema: { type: 'object', properties, required: ['$top'] } },
    ]);
    const tools = await mcpTools(client);
    const told = tools[0].definition.input_schema;
    const [filter, top, kept] = Object.keys(told.properties);
    expect(`${filter} ${top} ${kept}`).toMatch(/^filter_id_\w+ _top_\w+ a\.b$/);
    expect(told.required).toEqual([top]);
    await run(tools, [{ [filter]: 'x', [top]: 1 }, { [top]: 'many' }]);
    expect(sent('tools/call').map((params) => params.arguments)).toEqual([{ 'filter[id]': 'x', $top: 1 }]);
  });

  it('with combinators at the root are flattened for the API, and checked as the server wrote them', async () => {
    const byId = { properties: { by: { const: 'id' }, id: { type: 'string' } }, required: ['by', 'id'] };
    const byName = {
      properties: { by: { const: 'name' }, name: { $ref: '#/oneOf/0/properties/id' } },
      required: ['by', 'name'],
    };
    const inputSchema = {
      allOf: [{ properties: { org: { type: 'string' } }, required: ['org'] }],
      oneOf: [byId, { $ref: '#/definitions/byName' }],
      definitions: { byName },
    };
    const { client, sent } = await connect([{ name: 'find', inputSchema }]);
    const good = { org: 'o', by: 'name', name: 'n' };
    const { model } = await run(await mcpTools(client), [good, { org: 'o', by: 'id', name: 'n' }]);
    expect(sent('tools/call').map((params) => params.arguments)).toEqual([good]);
    expect(model.requests[0].tools[0].input_schema).toMatchObject({
      required: ['org'],
      properties: {
        org: {},
        id: {},
        name: { $ref: '#/$defs/inputRule/oneOf/0/properties/id' },
        by: { anyOf: [{ const: 'id' }, { const: 'name' }] },
      },
    });
  });
});

describe('a call', () => {
  const image = { type: 'image', mimeType: 'image/png', data: 'AAAA' };
  const imageBlock = { type: 'image', source: { type: 'base64', media_type: 'image/png', data: 'AAAA' } };
  const resource = (more) => ({ type: 'resource', resource: { uri: 'demo://a', ...more } });
  const header = text('Resource demo://a:');
  const leftOut = (type) => text(expect.stringContaining(`${type} was left out`));

  it.each([
    ['nothing', { content: [] }, '(no output)'],
    ['annotated text', { content: [{ ...text('hi'), annotations: { priority: 1 } }] }, [text('hi')]],
    ['an image', { content: [image], structuredContent: { content: [image] } }, [imageBlock]],
    [
      'a mislabelled image',
      { content: [{ ...image, mimeType: 'application/octet-stream', data: '/9j/4AAQ' }] },
      [{ type: 'image', source: { type: 'base64', media_type: 'image/jpeg', data: '/9j/4AAQ' } }],
    ],
    [
      'text in another charset',
      { content: [resource({ mimeType: 'text/csv; charset=ISO-8859-1', blob: '6Q==' })] },
      [header, text('é')],
    ],
    ['an image of another type', { content: [{ ...image, mimeType: 'image/svg' }] }, [leftOut('image/svg')]],
    ['audio', { content: [{ type: 'audio', mimeType: 'audio/wav', data: 'AAAA' }] }, [leftOut('audio/wav')]],
    [
      'a link',
      { content: [{ type: 'resource_link', uri: 'demo://a', name: 'A' }] },
      [text('Resource link: demo://a | A')],
    ],
    ['a text resource', { content: [resource({ text: 'hi' })] }, [header, text('hi')]],
    [
      'text as bytes',
      { content: [resource({ mimeType: 'text/plain; charset=utf-8', blob: 'w6k=' })] },
      [header, text('é')],
    ],
    [
      'a PDF',
      { content: [resource({ mimeType: 'application/pdf', blob: 'AAAA' })] },
      [header, { type: 'document', source: { type: 'base64', media_type: 'application/pdf', data: 'AAAA' } }],
    ],
    [
      'data beside words',
      { content: [text('One hit')], structuredContent: { id: 7 } },
      [text('One hit'), text('{"id":7}')],
    ],
    [
      'data that the text repeats',
      { content: [text('{ "id": 7 }')], structuredContent: { id: 7 } },
      [text('{ "id": 7 }')],
    ],
    ['text that the data wraps', { content: [text('hi')], structuredContent: { result: 'hi' } }, [text('hi')]],
  ])('hands the model %s', async (_, result, content) => {
    const { results } = await run(await mcpTools((await connect([plain('get')], () => result)).client));
    expect(results).toEqual([{ type: 'tool_result', tool_use_id: expect.any(String), content }]);
  });

  it('gives an error result, of text only, for isError', async () => {
    const { client } = await connect([plain('get')], () => ({ isError: true, content: [text('No such page'), image] }));
    expect((await run(await mcpTools(client))).results).toMatchObject([
      { is_error: true, content: 'No such page\n[image]' },
    ]);
  });

  it("gives an error result for data that breaks the tool's output schema", async () => {
    const outputSchema = { type: 'object', required: ['id'] };
    const { client } = await connect([plain('get', { outputSchema })], () => ({ content: [], structuredContent: {} }));
    expect((await run(await mcpTools(client))).results).toMatchObject([
      { is_error: true, content: expect.stringMatching(/^The tool ran.*output schema.*\{\}$/s) },
    ]);
  });

  it('reports progress, and tells the server of an abort', async () => {
    const { client, sent } = await connect([plain('slow')], ({ _meta }, notify) =>
      notify('notifications/progress', { progressToken: _meta.progressToken, progress: 1, total: 4 }).then(never),
    );
    const { actor, ask } = await open([[toolUse('slow', {})]], { tools: await mcpTools(client) });
    const events = await ask('Go', { onEvent: ({ type }) => type === 'progress' && actor.send({ type: 'abort' }) });
    expect(ofType(events, 'progress')[0].data).toEqual({ progress: 1, total: 4 });
    expect(resultsIn(events)[0].content).toMatch(/may have partly taken effect/);
    expect(sent('notifications/cancelled')).toHaveLength(1);
  });

  it("outlasts the client's own limit of 60 s", async () => {
    const [called, answer] = [latch(), latch()];
    const [slow] = await mcpTools((await connect([plain('slow')], () => (called.open(), answer))).client);
    vi.useFakeTimers();
    onTestFinished(() => void vi.useRealTimers());
    const result = slow.run({}, { signal: new AbortController().signal, progress() {} });
    await called;
    await vi.advanceTimersByTimeAsync(300_000);
    answer.open({ content: [text('Late')] });
    expect(await result).toEqual([text('Late')]);
  });

  it('is cancelled at timeoutMs', async () => {
    const { client, sent } = await connect([plain('slow')], never);
    expect((await run(await mcpTools(client, { timeoutMs: 20 }))).results[0].content).toMatch(/timed out/);
    expect(sent('notifications/cancelled')).toHaveLength(1);
  });
});

const SEARCH = 'tool_search_tool_bm25';
const searchFor = (tool_name) => [
  { type: 'server_tool_use', id: `srvtoolu_${tool_name}`, name: SEARCH, input: { query: tool_name } },
  {
    type: 'tool_search_tool_result',
    tool_use_id: `srvtoolu_${tool_name}`,
    content: { type: 'tool_search_tool_search_result', tool_references: [{ type: 'tool_reference', tool_name }] },
  },
];

describe('defer', () => {
  const many = Array.from({ length: 100 }, (_, at) => plain(`tool_${at}`, { description: 'word '.repeat(100) }));
  const script = [[...searchFor('tool_7'), toolUse('tool_7')], 'Done'];

  it('sends a search in place of the tools, and runs the one that it finds', async () => {
    const { client, sent } = await connect(many);
    const tokens = [];
    for (const defer of [false, true]) {
      const { ask, model } = await open(script, { tools: await mcpTools(client, { defer }) });
      tokens.push((await ask('Go')).result.usage.input_tokens);
      const loaded = model.requests[0].tools.filter((it) => !it.defer_loading);
      expect(names(loaded).slice(0, 1)).toEqual([defer ? SEARCH : 'tool_0']);
    }
    expect([sent('tools/call').length, tokens[1] < tokens[0] / 20]).toEqual([2, true]);
  });

  it("uses the host's own search, if it has one", async () => {
    const search = { type: 'tool_search_tool_regex_20251119', name: 'tool_search_tool_regex' };
    const { ask, model } = await open(['Done'], { tools: [search, tool('rare', 'read', undefined, { defer: true })] });
    await ask('Go');
    expect(model.requests[0].tools).toMatchObject([search, { name: 'rare', defer_loading: true }]);
  });

  it.each(['claude-opus-5-6', 'claude-sonnet-4-6'])(
    'keeps the search when %s is given tools by name',
    async (model) => {
      const tools = [{ ...tool('rare', 'read'), defer: true }, tool('pay', 'write')];
      const session = await open(['Done'], { model, tools, beforeTurn: () => ({ tools: ['rare'] }) });
      await session.ask('Go');
      const [request] = session.model.requests;
      expect([names(request.tools).includes(SEARCH), JSON.stringify(request.messages).includes(SEARCH)]).toEqual([
        true,
        false,
      ]);
    },
  );

  it('is refused where it cannot work', async () => {
    const marked = tool('rare', 'read', undefined, { defer: true, params: { cache_control: { type: 'ephemeral' } } });
    await expect(open([], { tools: [marked] })).rejects.toThrow('defer of tool "rare"');
    await expect(mcpTools((await connect([])).client, { defer: 'yes' })).rejects.toThrow('defer must be true or false');
  });
});

describe('a list that changes', () => {
  const model = 'claude-opus-5-6';
  const described = (name, description) => plain(name, { description });
  const changesIn = ({ messages }) =>
    messages
      .flatMap(({ role, content }) => (role === 'system' ? content : []))
      .map(({ type, tool }) => `${type} ${tool.name ?? `${tool.definition.name}: ${tool.definition.description}`}`);

  /** A call of `swap` changes the list to the next one. */
  async function changing(lists, options) {
    let list = lists[0];
    let swaps = 0;
    const call = async ({ name }, notify) => {
      if (name === 'swap') {
        list = lists[++swaps];
        await notify('notifications/tools/list_changed');
      }
      return { content: [text(`${name} ran`)] };
    };
    const tools = () => ({ tools: list && [plain('swap'), ...list] });
    const server = await connect(tools, call, { tools: { listChanged: true } });
    return { ...server, tools: await mcpTools(server.client, { follow: true, ...options }) };
  }

  const LISTS = [
    [described('old', 'Old'), described('kept', 'First')],
    [described('new', 'New'), described('kept', 'Second')],
    [described('old', 'Old'), described('kept', 'First')],
  ];
  const round = (...calls) => [thinking('Hm'), ...calls.map((name) => toolUse(name))];
  const SCRIPT = [round('swap'), round('new', 'old', 'swap'), round('new', 'old'), 'Done'];
  const failures = (events) => resultsIn(events).map((result) => Boolean(result.is_error));

  it('is followed with the cache and earlier thinking kept', async () => {
    const { tools } = await changing(LISTS);
    const session = await open(SCRIPT, { model, tools }, { simulateCache: true });
    const events = await session.ask('Go');
    expect(failures(events)).toEqual([false, false, true, false, true, false]);
    expect(changesIn(session.model.requests.at(-1))).toEqual([
      'tool_removal old',
      'tool_addition kept: Second',
      'tool_addition new: New',
      'tool_addition old',
      'tool_removal new',
      'tool_addition kept: First',
    ]);
    const usages = ofType(events, 'reply').map(({ usage }) => usage);
    expect(usages.slice(1).map((usage) => usage.cache_read_input_tokens)).toEqual(
      usages.slice(0, -1).map((usage) => usage.cache_read_input_tokens + usage.cache_creation_input_tokens),
    );
    expect([ofType(events, 'cache_lost'), ofType(events, 'repair')]).toEqual([[], []]);
  });

  it('is followed in the request for a model that takes no system message', async () => {
    const { tools } = await changing(LISTS);
    const session = await open(SCRIPT, { tools });
    const events = await session.ask('Go');
    expect(failures(events)).toEqual([false, false, true, false, true, false]);
    expect(session.model.requests[1].tools.map(({ description }) => description)).toEqual(['Second', undefined, 'New']);
    expect(ofType(events, 'cache_lost')).toMatchObject([{ cause: 'tools' }, { cause: 'tools' }]);
  });

  it('leaves a new deferred tool to the search', async () => {
    const { tools } = await changing([[], [plain('new')]], { defer: true });
    const script = [[...searchFor('swap'), toolUse('swap')], [...searchFor('new'), toolUse('new')], 'Done'];
    const session = await open(script, { model, tools }, { simulateCache: true });
    const events = await session.ask('Go');
    expect([failures(events), changesIn(session.model.requests.at(-1)), ofType(events, 'cache_lost')]).toEqual([
      [false, false],
      [],
      [],
    ]);
  });

  it('keeps the cache and earlier thinking for a new deferred tool, where the model takes no system message', async () => {
    const { tools } = await changing([[plain('a')], [plain('a'), plain('b')], [plain('b'), plain('c')]], {
      defer: true,
    });
    const script = [[...searchFor('swap'), ...round('swap')], round('swap'), 'Done'];
    const session = await open(script, { model: 'claude-sonnet-4-6', tools }, { simulateCache: true });
    const events = await session.ask('Go');
    const thoughts = JSON.stringify(session.model.requests.at(-1).messages).match(/"Hm"/g);
    expect([thoughts?.length, events.filter(({ type }) => type === 'cache_lost')]).toEqual([2, []]);
  });

  it('says that the cache is lost when a deferred tool changes that the session has found', async () => {
    const { tools } = await changing([[described('a', 'First')], [described('a', 'Second')]], { defer: true });
    const script = [[...searchFor('a'), toolUse('a')], [...searchFor('swap'), toolUse('swap')], 'Done'];
    const events = await (await open(script, { model, tools })).ask('Go');
    expect(events.filter(({ type }) => type === 'cache_lost')).toMatchObject([{ cause: 'tools' }]);
  });

  it('holds on a later actor, and in a new session', async () => {
    const { tools, sent } = await changing(LISTS);
    const script = [round('swap'), 'Done', round('new'), 'Done', round('new'), 'Done'];
    const session = await open(script, { model, tools, store: memoryStore() }, { input: { sessionId: 'a' } });
    await session.ask('Go');
    session.actor.stop();
    for (const sessionId of ['a', 'b']) {
      expect(failures(await session.start(session.agent, { sessionId }).ask('Go'))).toEqual([false]);
      expect(changesIn(session.model.requests.at(-1))).toHaveLength(3);
    }
    expect(sent('tools/list')).toHaveLength(2);
  });

  it('cannot bring back, replace or shadow what the host chose', async () => {
    const first = ['hidden', 'altered'].map((name) => described(name, 'First'));
    const second = ['hidden', 'altered', 'own', 'excluded'].map((name) => described(name, 'Second'));
    const { tools } = await changing([first, second], { include: (name) => name !== 'excluded' });
    const [altered, , swap] = tools;
    const own = tool('own', 'read');
    const session = await open([round('swap'), round('hidden', 'excluded', 'own'), 'Done'], {
      model,
      tools: [{ ...altered, effect: 'idempotent' }, swap, own],
    });
    expect(failures(await session.ask('Go'))).toEqual([false, true, true, false]);
    expect([changesIn(session.model.requests.at(-1)), own.runs.length]).toEqual([[], 1]);
  });

  it('stays as it was, with a reason, if it cannot be read again', async () => {
    const onSkip = vi.fn();
    const { tools } = await changing([LISTS[0], undefined], { onSkip });
    const session = await open([round('swap'), round('old'), 'Done'], { model, tools });
    expect(failures(await session.ask('Go'))).toEqual([false, false]);
    expect(onSkip.mock.calls).toEqual([[{ name: '', reason: expect.stringContaining('no list of tools') }]]);
  });

  it('is listened for under protocol 2026-07-28, and read again after a stream that broke', async () => {
    const streams = [];
    let list = [plain('a')];
    const done = (more) => ({ resultType: 'complete', ttlMs: 0, cacheScope: 'private', ...more });
    const [near, far] = InMemoryTransport.createLinkedPair();
    const send = (message) => far.send({ jsonrpc: '2.0', ...message });
    const tell = (method, params) =>
      send({ method, params: { ...params, _meta: { 'io.modelcontextprotocol/subscriptionId': streams.at(-1) } } });
    const answers = {
      'server/discover': (id) =>
        send({
          id,
          result: done({ supportedVersions: ['2026-07-28'], capabilities: { tools: { listChanged: true } } }),
        }),
      'tools/list': (id) => send({ id, result: done({ tools: list }) }),
      'subscriptions/listen': (id, params) => (
        streams.push(id), tell('notifications/subscriptions/acknowledged', params)
      ),
    };
    far.onmessage = ({ id, method, params }) => answers[method]?.(id, params);
    await far.start();
    const client = new Client({ name: 'test', version: '1' }, { versionNegotiation: { mode: 'auto' } });
    await client.connect(near);
    onTestFinished(() => client.close());
    const session = await open(() => 'Done', { tools: await mcpTools(client, { follow: true }) });

    list = [plain('b')];
    await tell('notifications/tools/list_changed');
    await session.ask('Go');
    list = [plain('c')];
    await send({ id: streams[0], result: { resultType: 'complete' } });
    await session.ask('Again');
    expect([session.model.requests.map(({ tools }) => names(tools)), streams.length]).toEqual([[['b'], ['c']], 2]);
  });

  it('is read once without follow', async () => {
    const { tools, sent } = await changing(LISTS, { follow: undefined });
    await (await open([round('swap'), 'Done'], { model, tools })).ask('Go');
    expect(sent('tools/list')).toHaveLength(1);
  });
});
