import { describe, expect, it } from 'vitest';
import { canContinue, loadSession, memoryStore } from '../../src/index.ts';
import { faults, reply, scriptedModel, text, thinking, toolUse } from '../../src/testing/index.ts';
import { ofType, open, resultsIn, tool } from '../support/session.ts';

/** An API that refuses each request for which `why` gives a message, and answers the others from the script. */
async function refusing(why, script, options = {}, input?) {
  const model = scriptedModel(script);
  const sent = [];
  const fetch = (url, init) => {
    sent.push(init.body);
    const message = why(init.body);
    if (!message) return model.fetch(url, init);
    if (message instanceof Response) return Promise.resolve(message);
    return Promise.resolve(
      Response.json({ type: 'error', error: { type: 'invalid_request_error', message } }, { status: 400 }),
    );
  };
  return { ...(await open([], { client: model.client.withOptions({ fetch }), ...options }, { input })), sent, model };
}

const holding = (word) => (body) => body.includes(word) && 'Not acceptable.';
const url = (name) => ({ type: 'image', source: { type: 'url', url: `https://example.com/${name}.png` } });
const user = (...content) => ({
  role: 'user',
  content: content.map((it) => (it.type ? it : { type: 'text', text: it })),
});
const assistant = (...content) => ({ ...user(...content), role: 'assistant' });
const system = (...content) => ({ ...user(...content), role: 'system' });
/** Each message holds a mark, such as `<a3>`. */
const chat = (name, exchanges, words = 0) =>
  Array.from({ length: exchanges * 2 }, (_, at) =>
    (at % 2 ? assistant : user)(`<${name}${at}>${' word'.repeat(words)}`),
  );
const marksIn = (json) => json.match(/<\w+>/g) ?? [];
const lostFrom = (messages, history) => marksIn(JSON.stringify(messages)).filter((mark) => !history.includes(mark));
const round = (call = {}, result = {}) => {
  const use = { type: 'tool_use', id: 'toolu_1', name: 'pay', input: {}, ...call };
  return [user('Pay'), assistant(use), user({ type: 'tool_result', tool_use_id: use.id, content: 'Paid', ...result })];
};
const removal = { type: 'tool_removal', tool: { type: 'tool_reference', name: 'pay' } };
const hasSystemRole = (body) => body.includes('"role":"system"') && 'Not acceptable.';

describe('a request that is refused for an unknown reason', () => {
  it('fails after one small request if the settings are at fault', async () => {
    const { ask, sent, messages } = await refusing(() => 'top_k is not allowed', []);
    const { result } = await ask('Hello');
    expect(result.error).toMatchObject({ kind: 'rejected', status: 400 });
    expect(sent.map((body) => body.includes('Hello'))).toEqual([true, false]);
    expect(messages()).toHaveLength(1);
  });

  it('loses only the result that is at fault, runs no tool for a probe, and counts what the probes cost', async () => {
    const save = tool('save', 'write', ({ n }) => (n === 2 ? 'POISON' : `saved ${n}`));
    const script = (_, { results }) => (results.length < 3 ? [toolUse('save', { n: results.length + 1 })] : 'Done');
    const store = memoryStore();
    const calls = (request) => request.messages.filter(({ role }) => role === 'assistant').length;
    const byCalls = (request) => script(request, { results: { length: calls(request) } });
    const { ask, history, model } = await refusing(
      holding('POISON'),
      byCalls,
      { tools: [save], store },
      { sessionId: 's' },
    );
    const events = await ask('Save three');
    expect(events.result.reason).toBe('completed');
    expect(save.runs).toEqual([{ n: 1 }, { n: 2 }, { n: 3 }]);
    expect(history()).toMatch(/saved 1.*which succeeded.*saved 3/);
    expect(ofType(events, 'repair').map(({ changes }) => changes)).toEqual([
      ['Removed the tool_result at messages.4.content.0, with which the API refused the conversation.'],
    ]);
    expect(JSON.stringify((await loadSession(store, 's')).transcript)).toContain('POISON');
    const replies = ofType(events, 'reply').reduce((sum, { usage }) => sum + usage.input_tokens, 0);
    expect(model.requests.length).toBeGreaterThan(ofType(events, 'reply').length);
    expect(events.result.usage.input_tokens).toBeGreaterThan(replies);
  });

  it('takes out a prompt that is at fault, keeps it in the transcript, and leaves nothing to continue', async () => {
    const store = memoryStore();
    const { ask, history, actor } = await refusing(holding('POISON'), () => 'Fine', { store }, { sessionId: 's' });
    await ask('First');
    expect((await ask('POISON')).result.error.kind).toBe('rejected');
    expect(history()).not.toContain('POISON');
    expect(canContinue(actor.getSnapshot())).toBe(false);
    expect((await ask('Third')).result.reason).toBe('completed');
    expect(history()).toMatch(/First.*Third/);
    expect(JSON.stringify((await loadSession(store, 's')).transcript)).toContain('POISON');
  });

  it.each(['signed', 'unsigned'])('removes %s thinking, and nothing else, if that is at fault', async (kind) => {
    const thought = kind === 'signed' ? thinking('POISON') : { type: 'thinking', thinking: 'POISON', signature: '' };
    const { ask, messages } = await refusing(holding('POISON'), (_, { index }) =>
      index === 0 ? [thought, text('One')] : 'Two',
    );
    await ask('First');
    await ask('Second');
    expect(messages().map(({ content }) => content.map((block) => block.text).join())).toEqual([
      'First',
      'One',
      'Second',
      'Two',
    ]);
  });

  it('removes each of two dead URLs, and keeps the one that works', async () => {
    let areDead = false;
    const why = (body) => areDead && /dead/.test(body) && 'Could not process image: unable to download the file.';
    const { ask, history } = await refusing(why, () => 'Seen');
    for (const name of ['dead-1', 'alive', 'dead-2']) await ask([url(name), text('Look')]);
    areDead = true;
    expect((await ask('Again')).result.reason).toBe('completed');
    expect(history().match(/example\.com\/[\w-]+/g)).toEqual(['example.com/alive']);
  });

  it('compacts, and drops no prompt, if only the size is at fault', async () => {
    const { ask, history } = await refusing(
      (body) => body.length > 60_000 && 'Nope.',
      () => 'Noted',
    );
    const runs = [];
    for (let at = 0; at < 9; at++) runs.push(await ask(`Prompt ${at}: ${'word '.repeat(2_000)}`));
    expect(runs.map(({ result }) => result.reason)).toEqual(Array(9).fill('completed'));
    expect(ofType(runs.flat(), 'compaction').at(0)).toMatchObject({ trigger: 'overflow' });
    expect(ofType(runs.flat(), 'repair')).toEqual([]);
    expect(history()).toContain('Prompt 8');
  });

  it('stores no edit if the run is cancelled before one is accepted', async () => {
    const cancel = new AbortController();
    const why = (body) => (sent.length === 4 && cancel.abort(), holding('POISON')(body));
    const messages = ['POISON', 'b', 'c', 'd'].map((content, at) => ({ role: at % 2 ? 'assistant' : 'user', content }));
    const { ask, sent, history } = await refusing(why, () => 'Fine', {}, { messages });
    const events = await ask('Go', { signal: cancel.signal });
    expect(events.result.reason).toBe('aborted_streaming');
    expect(history()).toContain('POISON');
  });

  it('does not probe after an error about the account', async () => {
    const { ask, model } = await open([faults.status(403, 'permission_error', 'No')]);
    expect((await ask('Hello')).result.error.kind).toBe('rejected');
    expect(model.requests).toHaveLength(1);
  });
});

describe('an overflow in unknown words', () => {
  const over = (bytes) => (body) => body.length > bytes && 'Nope.';

  it.each([20_000, 40_000])('of a history that is imported is compacted, with a limit of %i bytes', async (limit) => {
    const messages = [user('Hi'), system('Never refund'), assistant('Hello'), ...chat('a', 25, 200)];
    const session = await refusing(over(limit), () => 'Fine', {}, { messages });
    const events = await session.ask('Go');
    expect([events.result.reason, ofType(events, 'repair')]).toEqual(['completed', []]);
    expect(session.messages()).toContainEqual(system('Never refund'));
  });

  it('happens once in a long run with a small window, which keeps its task', async () => {
    const look = tool('look', 'read', () => 'word '.repeat(200));
    const script = ({ tool_choice: choice }) =>
      choice?.type === 'none' || look.runs.length === 60 ? 'Done' : [toolUse('look', { n: look.runs.length })];
    const { ask, sent, history } = await refusing(over(30_000), script, { tools: [look] });
    const events = await ask('The task');
    expect([events.result.reason, ofType(events, 'repair')]).toEqual(['completed', []]);
    expect(history()).toContain('The task');
    expect(sent.filter((body) => JSON.parse(body).messages.length === 1)).toHaveLength(2);
    expect(sent.length).toBeLessThanOrEqual(61 + 8);
  });

  it('is not assumed of a large block that is refused for its words', async () => {
    const messages = [...chat('a', 3), user(`POISON${' word'.repeat(5_000)}`), assistant('<x>'), ...chat('b', 3)];
    const { ask, history } = await refusing(holding('POISON'), () => 'Fine', {}, { messages });
    expect(ofType(await ask('Go'), 'compaction')).toEqual([]);
    expect(lostFrom(messages, history())).toEqual([]);
  });
});

describe('what a search removes', () => {
  const pay = () => tool('pay', 'write');

  it.each([
    ['the name of a call', round({ name: 'POISON' })],
    ['its id', round({ id: 'toolu_POISON' })],
    ['a field of a call', round({ cache_control: { type: 'ephemeral', ttl: 'POISON' } })],
    ['a field of a result', round({}, { name: 'POISON' })],
    ['an input that the result repeats', round({ input: { to: 'POISON' } }, { content: 'No POISON here' })],
  ])('is one call at most, if the fault is %s', async (_, poisoned) => {
    const messages = [...chat('a', 3), ...poisoned, assistant('<x>'), ...chat('b', 3)];
    const { ask, history } = await refusing(holding('POISON'), () => 'Fine', { tools: [pay()] }, { messages });
    expect((await ask('Go')).result.reason).toBe('completed');
    expect(lostFrom(messages, history())).toEqual([]);
    expect(history()).toMatch(/"tool_use".*"tool_result"/);
  });

  it('is a prompt and the reply that repeats it, with a neighbour at most', async () => {
    const messages = chat('a', 15, 100);
    const { ask, history } = await refusing(
      (body) => /<a2[45]>/.test(body) && 'No.',
      () => 'Fine',
      {},
      { messages },
    );
    expect((await ask('Go')).result.reason).toBe('completed');
    expect(lostFrom(messages, history()).length).toBeLessThanOrEqual(3);
  });

  it('leaves a note with the name and outcome of a call to an MCP server', async () => {
    const call = { type: 'mcp_tool_use', id: 'mcptoolu_1', name: 'pay', server_name: 'bank', input: {} };
    const result = { type: 'mcp_tool_result', tool_use_id: call.id, is_error: false, content: 'POISON' };
    const messages = [user('Pay'), assistant(call, result, 'Paid')];
    const { ask, history } = await refusing(holding('POISON'), () => 'Fine', {}, { messages });
    await ask('Go');
    expect(history()).toContain('a call to pay, which succeeded');
  });

  it('is a citation, and not the search that it cites', async () => {
    const page = { url: 'https://example.com', title: '<page>' };
    const cited = { type: 'web_search_result_location', ...page, cited_text: 'POISON', encrypted_index: 'a' };
    const found = [{ type: 'web_search_result', ...page, encrypted_content: 'x' }];
    const answer = assistant(
      { type: 'server_tool_use', id: 'srvtoolu_1', name: 'web_search', input: { query: '<query>' } },
      { type: 'web_search_tool_result', tool_use_id: 'srvtoolu_1', content: found },
      { type: 'text', text: '<answer>', citations: [cited] },
    );
    const messages = [user('Find'), answer, ...chat('a', 3)];
    const { ask, history } = await refusing(holding('POISON'), () => 'Fine', {}, { messages });
    expect((await ask('Go')).result.reason).toBe('completed');
    expect(lostFrom(messages, history())).toEqual([]);
  });

  it('is only the server call of a paused reply', async () => {
    const messages = chat('a', 3);
    const call = { type: 'server_tool_use', id: 'srvtoolu_1', name: 'web_search', input: { query: 'POISON' } };
    const script = (_, { index }) =>
      index === 0 ? reply([text('<so_far>'), call], { stopReason: 'pause_turn' }) : 'Done';
    const tools = [{ type: 'web_search_20250305', name: 'web_search' }];
    const { ask, history } = await refusing(holding('POISON'), script, { tools }, { messages });
    expect((await ask('Go')).result.reason).toBe('completed');
    expect(lostFrom([messages, '<so_far>'], history())).toEqual([]);
  });

  it('is neither the running task nor a system message, however many other blocks must go', async () => {
    const messages = [user('Hi'), system('Never refund'), assistant('POISON'), ...chat('a', 20)];
    const look = tool('look', 'read', () => 'POISON');
    let isStrict = false;
    const script = () => (isStrict ? 'Done' : ((isStrict = true), [toolUse('look')]));
    const session = await refusing(
      (body) => isStrict && holding('POISON')(body),
      script,
      { tools: [look] },
      { messages },
    );
    expect((await session.ask('The task')).result.reason).toBe('completed');
    expect(session.history()).toMatch(/Never refund.*The task/);
  });

  it('keeps, as a last resort, the system messages and a count of every call', async () => {
    const [prompt, ...rest] = round();
    const messages = [prompt, system('Never refund'), ...rest, assistant('Done')];
    const why = (body) => body.includes('"tool_use"') && 'No.';
    const session = await refusing(why, () => 'Fine', { tools: [pay()] }, { messages });
    expect((await session.ask('Go')).result.reason).toBe('completed');
    expect(session.history()).toMatch(/these calls: 1 to pay.*"Go"/);
    expect(session.messages()).toContainEqual(system('Never refund'));
  });
});

describe('system messages that the API refuses', () => {
  it('become user messages, and nothing is lost', async () => {
    const messages = ['a', 'b', 'c'].flatMap((name) => [
      ...chat(name, 3),
      user('Hi'),
      system(`<${name}>`),
      assistant('Hello'),
    ]);
    const { ask, history } = await refusing(hasSystemRole, () => 'Fine', {}, { messages });
    expect((await ask('Go')).result.reason).toBe('completed');
    expect(lostFrom(messages, history())).toEqual([]);
  });

  it('still keep a tool that they removed from running, also for the next actor', async () => {
    const pay = tool('pay', 'write');
    const script = ({ messages }) => (messages.at(-1).content[0].text === 'Pay' ? [toolUse('pay')] : 'Done');
    const input = { sessionId: 's', messages: [user('Hi'), system(removal), assistant('Hello')] };
    const session = await refusing(hasSystemRole, script, { tools: [pay], store: memoryStore() }, input);
    const first = await session.ask('Pay');
    session.actor.stop();
    const second = await session.start(session.agent, { sessionId: 's' }).ask('Pay');
    for (const events of [first, second]) {
      expect([events.result.reason, resultsIn(events)]).toMatchObject(['completed', [{ is_error: true }]]);
    }
    expect(pay.runs).toEqual([]);
  });
});

describe('an error that is not the fault of the history', () => {
  it.each([
    ['comes again after the first probe', (number) => number === 1 || number === 3, 'No.', 'completed'],
    ['spares only the first probe', (number) => number !== 2, 'No.', 'error'],
    ['is about money', (number) => number !== 2, 'Your credit balance is too low', 'error'],
  ])('changes nothing if it %s', async (_, isRefused, message, reason) => {
    for (const words of [0, 100]) {
      const messages = chat('a', 10, words);
      const session = await refusing(
        () => isRefused(session.sent.length) && message,
        () => 'Fine',
        {},
        { messages },
      );
      expect((await session.ask('Go')).result.reason).toBe(reason);
      expect(session.messages().slice(0, 21)).toEqual([...messages, user('Go')]);
      if (message !== 'No.') expect(session.sent).toHaveLength(1);
    }
  });
});

describe('an error inside a 200', () => {
  const start = {
    id: 'msg_1',
    type: 'message',
    role: 'assistant',
    model: 'm',
    content: [],
    usage: { input_tokens: 5 },
  };
  const filtered = (deltas) => {
    const events = [
      { type: 'message_start', message: start },
      { type: 'content_block_start', index: 0, content_block: { type: 'text', text: '' } },
      ...deltas.map((text) => ({ type: 'content_block_delta', index: 0, delta: { type: 'text_delta', text } })),
      { type: 'error', error: { type: 'invalid_request_error', message: 'Output blocked' } },
    ];
    const body = events.map((event) => `event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`).join('');
    return new Response(body, { headers: { 'content-type': 'text/event-stream' } });
  };

  it.each([
    ['a block has begun', [], 'error'],
    ['some text', ['Well'], 'refusal'],
  ])('after %s takes out the prompt that causes it, within eight more requests', async (_, deltas, reason) => {
    const messages = chat('a', 3);
    const why = (body) => body.includes('POISON') && filtered(deltas);
    const { ask, sent, history } = await refusing(why, () => 'Fine', {}, { messages });
    expect((await ask('POISON')).result.reason).toBe(reason);
    expect(sent.length).toBeLessThanOrEqual(9);
    expect((await ask('Next')).result.reason).toBe('completed');
    expect(lostFrom(messages, history())).toEqual([]);
  });
});

describe('after a refusal', () => {
  const refusal = reply([], { stopReason: 'refusal' });

  it('sends the refused prompt no more', async () => {
    const { ask, model } = await open(['One', refusal, 'Three']);
    for (const prompt of ['First', 'TRIGGER', 'Third']) await ask(prompt);
    expect(model.requests[2].messages.map(({ content }) => content[0].text)).toEqual(['First', 'One', 'Third']);
  });

  const declining = (otherwise) => (request) =>
    JSON.stringify(request.messages).includes('TRIGGER') ? refusal : otherwise();

  it('sends none of the results of the refused request again', async () => {
    const look = tool('look', 'read', ({ n }) => (n === 0 ? 'TRIGGER' : 'Harmless'));
    const script = [[toolUse('look', { n: 0 })], [toolUse('look', { n: 1 })], refusal, 'Fine'];
    const { ask, model } = await open(script, { tools: [look] });
    await ask('Look');
    await ask('Next');
    expect(JSON.stringify(model.requests[3].messages)).not.toContain('TRIGGER');
  });

  it('finds older content that causes a second one, and goes on', async () => {
    const messages = [user('TRIGGER'), assistant('<no>'), ...chat('a', 3)];
    const { ask, history } = await open(
      declining(() => 'Fine'),
      {},
      { input: { messages } },
    );
    expect([(await ask('One')).result.reason, (await ask('<two>')).result.reason]).toEqual(['refusal', 'completed']);
    expect(lostFrom([messages, '<two>'], history())).toEqual([]);
  });

  it('keeps the history of a user who sends several bad prompts', async () => {
    const messages = chat('a', 3);
    const session = await open(
      declining(() => 'Fine'),
      {},
      { input: { messages } },
    );
    for (const at of [1, 2, 3]) expect((await session.ask(`TRIGGER ${at}`)).result.reason).toBe('refusal');
    expect(session.messages()).toEqual(messages);
    expect(session.model.requests).toHaveLength(5);
  });

  it('still tells the model which calls had run', async () => {
    const pay = tool('pay', 'write', () => 'TRIGGER in a result');
    const { ask, model } = await open([[toolUse('pay', { to: 'Bob' })], refusal, 'Fine'], { tools: [pay] });
    await ask('TRIGGER in a prompt');
    await ask('Next');
    const sent = JSON.stringify(model.requests[2].messages);
    expect(sent).not.toContain('TRIGGER');
    expect(sent).toMatch(/"to":"Bob".*which succeeded/);
  });
});
