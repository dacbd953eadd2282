import { setImmediate } from 'node:timers/promises';
import { describe, expect, it, vi } from 'vitest';
import { callModel } from '../../src/anthropic/call-model.ts';
import { query } from '../../src/index.ts';
import { faults, incomplete, pause, ping, text, thinking, toolUse, unclosed } from '../../src/testing/index.ts';
import { blocksIn, CLIENTS, latch, never, ofType, open, outline, resultsIn, tool } from '../support/session.ts';

const start = (message = {}) => ({
  type: 'message_start',
  message: {
    id: 'msg_1',
    role: 'assistant',
    model: 'm',
    content: [],
    usage: { input_tokens: 5, output_tokens: 1 },
    ...message,
  },
});
const begin = (index, content_block) => ({ type: 'content_block_start', index, content_block });
const delta = (index, delta) => ({ type: 'content_block_delta', index, delta });
const says = (index, words) => delta(index, { type: 'text_delta', text: words });
const stop = (index) => ({ type: 'content_block_stop', index });
const end = (stop_reason = 'end_turn') => ({
  type: 'message_delta',
  delta: { stop_reason },
  usage: { output_tokens: 3 },
});
const deltasOf = (events) => ofType(events, 'stream_event').flatMap(({ event }) => event.delta?.text ?? []);

describe.each(Object.keys(CLIENTS))('a stream through %s', (transport) => {
  it('gives live events, then each block, the reply and one result', async () => {
    const { ask } = await open([[thinking('Hm.'), text('Hello there')]], {}, { transport });
    const events = await ask('Hi');
    expect(outline(events)).toEqual(['user', 'stream_request_start', 'assistant', 'assistant', 'reply', 'result']);
    expect(deltasOf(events).join('')).toBe('Hello there');
    expect(
      ofType(events, 'stream_event')
        .filter((e) => 'ttftMs' in e)
        .map((e) => e.event.type),
    ).toEqual(['message_start']);
    expect(events.result).toMatchObject({ reason: 'completed', text: 'Hello there', turnCount: 1 });
    for (const { uuid } of ofType(events, 'assistant'))
      expect(uuid).toMatch(/^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/);
  });

  it('uses one connection for many rounds', async () => {
    const script = (_, { results }) => (results.length < 5 ? [toolUse('read')] : 'Done');
    const { ask, server } = await open(script, { tools: [tool('read', 'read')] }, { transport });
    expect((await ask('Go')).result.turnCount).toBe(6);
    // Node's fetch frees a connection a tick after its body ends, so it alternates between two.
    expect(server.connections).toBeLessThanOrEqual(transport === 'stock' ? 2 : 1);
  });

  it('joins deltas that arrive together, and holds none back', async () => {
    const seen = latch();
    const words = Array.from({ length: 50 }, (_, n) => says(0, `${n} `));
    const frames = [start(), begin(0, text('')), ...words].map(
      (e) => `event: ${e.type}\ndata: ${JSON.stringify(e)}\n\n`,
    );
    const { ask } = await open(
      [faults.raw({ events: [frames.join(''), pause(seen), stop(0), end()] })],
      {},
      { transport },
    );
    const events = await ask('Hi', { onEvent: ({ event }) => event?.delta?.text?.endsWith('49 ') && seen.open() });
    expect(deltasOf(events)).toEqual([words.map((word) => word.delta.text).join('')]);
  });

  it('stops reading while the consumer is behind, and loses nothing', async () => {
    const chunk = 'x'.repeat(20_000);
    let served = 0;
    const blocks = Array.from({ length: 2_000 }, () => [says(0, chunk), pause(() => served++)]).flat();
    const { actor } = await open(
      [faults.raw({ events: [start(), begin(0, text('')), ...blocks, stop(0), end()] })],
      {},
      { transport },
    );
    const events = query(actor, 'Hi');
    await events.next();
    for (let before = -1; served === 0 || before !== served; await new Promise((done) => setTimeout(done, 300)))
      before = served;
    expect(served).toBeLessThan(1_000);
    let length = 0;
    for await (const { event } of events) length += event?.delta?.text?.length ?? 0;
    expect(length).toBe(chunk.length * 2_000);
  });

  it('closes the socket when the consumer leaves', async () => {
    const { actor, model } = await open([[unclosed('Hel'), pause(never)]], {}, { transport });
    for await (const { event } of query(actor, 'Hi')) if (event?.delta) break;
    await vi.waitFor(() => expect([model.open, actor.getSnapshot().value]).toEqual([0, 'aborted']));
  });

  it('retries a silent stream, but not one that pings', async () => {
    const pings = Array.from({ length: 15 }, () => [pause(100), ping()]).flat();
    const { ask } = await open(
      [faults.stall('Lost'), ['Slow', ...pings]],
      {},
      { transport, clientOptions: { streamIdleTimeout: 1_000 } },
    );
    const events = await ask('Hi');
    expect(ofType(events, 'retry').map(({ error }) => error.kind)).toEqual(['timeout']);
    expect(events.result.text).toBe('Slow');
  });

  it('does not pay twice for a whole reply whose connection then breaks or hangs', async () => {
    const whole = [start(), begin(0, text('')), says(0, 'Whole'), stop(0), end()];
    const script = [
      faults.cut('Whole', { afterEvents: 5 }),
      faults.raw({ events: [...whole, { type: 'message_stop' }, pause(never)] }),
    ];
    const { ask, model } = await open(script, {}, { transport });
    expect([(await ask('One')).result.text, (await ask('Two')).result.text]).toEqual(['Whole', 'Whole']);
    await vi.waitFor(() => expect([model.requests.length, model.open]).toEqual([2, 0]));
  });
});

it('gives each batch of live events the draft of its moment, from a client that has only `create`', async () => {
  const batches = [[start(), begin(0, text('')), says(0, 'A')], [says(0, 'B')], [says(0, 'C'), stop(0)], [end()]];
  async function* events() {
    for (const batch of batches) yield* await setImmediate(batch);
  }
  const client = { beta: { messages: { create: async () => events() } } };
  const drafts = [];
  const ticket = { noteBegun() {}, noteReply() {}, release() {} };
  await callModel({
    client,
    ticket,
    params: { model: 'm' },
    history: [],
    stream: true,
    ready: () => undefined,
  }).forEach((event) => event.type === 'model.live' && drafts.push(event.draft));
  expect(drafts.map((draft) => [draft.text, draft.usage.output_tokens])).toEqual([
    ['A', 1],
    ['AB', 1],
    ['ABC', 1],
    ['', 3],
  ]);
});

describe('assembly', () => {
  it('passes citations, server tools, compaction and unknown blocks through, and sends them back', async () => {
    const citation = {
      type: 'web_search_result_location',
      url: 'https://example.com',
      cited_text: 'x',
      encrypted_index: 'e',
    };
    const blocks = [
      { type: 'compaction', content: 'Earlier things' },
      { type: 'server_tool_use', id: 'srvtoolu_1', name: 'web_search', input: { query: 'q' } },
      { type: 'web_search_tool_result', tool_use_id: 'srvtoolu_1', content: [] },
      { type: 'hologram', shape: { sides: 3 } },
      { type: 'text', text: 'Cited', citations: [citation] },
    ];
    const { ask, model } = await open([blocks, 'Again']);
    expect(ofType(await ask('One'), 'assistant').map(({ message }) => message.content[0])).toEqual(blocks);
    await ask('Two');
    expect(model.requests[1].messages[1].content).toEqual(blocks);
  });

  it('extends a newer block type with its own deltas', async () => {
    const more = (value) => delta(0, { type: 'aside_delta', aside: value });
    const { ask } = await open([
      faults.raw({ events: [start(), begin(0, { type: 'aside', aside: '' }), more('a'), more('b'), stop(0), end()] }),
    ]);
    expect(blocksIn(await ask('Hi'), 'aside')).toEqual([{ type: 'aside', aside: 'ab' }]);
  });

  it('announces interleaved blocks in order, and shows a replayed delta once', async () => {
    const replayed = { ...says(0, 'A'), replayed: true };
    const events = [start(), begin(0, text('')), begin(1, text('')), says(1, 'B'), replayed, stop(1), stop(0), end()];
    const run = await (await open([faults.raw({ events })])).ask('Hi');
    expect([run.result.text, deltasOf(run)]).toEqual(['AB', ['B']]);
  });

  it.each([
    [
      'a second reply inside the first',
      [
        start(),
        begin(0, text('')),
        says(0, 'Old'),
        stop(0),
        start(),
        begin(0, text('')),
        says(0, 'Old'),
        stop(0),
        end(),
      ],
    ],
    ['blocks that begin again', [start(), begin(0, text('Old')), stop(0), begin(0, text('Old')), stop(0), end()]],
    ['a seeded block that is streamed too', [start({ content: [text('Old')] }), begin(0, text('Old')), stop(0), end()]],
    ['a stop reason that only message_start has', [start({ stop_reason: 'end_turn' }), begin(0, text('Old')), stop(0)]],
    ['a call with no name', [start(), begin(0, { type: 'tool_use', id: 'Old', input: {} }), stop(0), end('tool_use')]],
    ['a delta for no block', [start(), says(0, 'Old'), end()]],
    ['a block that never closes', [start(), begin(0, text('')), says(0, 'Old'), end()]],
    ['no message_start', [begin(0, text('Old')), stop(0), end()]],
    ['a frame that is no JSON', [start(), 'event: content_block_start\ndata: {"ty\n\n']],
    ['a frame that is null', [start(), 'event: content_block_start\ndata: null\n\n']],
  ])('takes %s for a broken stream', async (_, events) => {
    const { ask, history } = await open([faults.raw({ events }), 'New'], {}, { clientOptions: { logLevel: 'off' } });
    const run = await ask('Hi');
    expect([ofType(run, 'fallback')[0].error.kind, run.result.text]).toEqual(['broken_stream', 'New']);
    expect(history()).not.toContain('Old');
  });

  it('renames the call ids that a gateway repeats or misspells, and drops a call that comes twice', async () => {
    const call = (n) => toolUse('read', { n }, { id: 'call:0' });
    const { ask } = await open([[call(1), call(2), call(2)], [call(1)], 'Done'], { tools: [tool('read', 'read')] });
    expect(resultsIn(await ask('Go')).map((result) => result.tool_use_id)).toEqual(['call_0', 'call_0_2', 'call_0_4']);
  });

  it('runs no call that a fallback block disowns, or that is marked incomplete', async () => {
    const write = tool('write', 'write');
    const handover = { type: 'fallback', from: { model: 'a' }, to: { model: 'b' } };
    const first = [
      text('Kept'),
      toolUse('write', { n: 1 }),
      incomplete(toolUse('write', { n: 2 })),
      handover,
      toolUse('write', { n: 3 }),
    ];
    const { ask, messages } = await open([first, 'Done'], { tools: [write] });
    const events = await ask('Go');
    expect(write.runs).toEqual([{ n: 3 }]);
    expect(messages()[1].content.map(({ type }) => type)).toEqual(['text', 'fallback', 'tool_use']);
    expect(ofType(events, 'reply')[0].model).toBe('b');
  });

  const write = (index) => [
    begin(index, { type: 'tool_use', id: `t${index}`, name: 'write', input: { index } }),
    stop(index),
  ];

  it.each([
    ['a refusal that a later stop reason hides', [...write(0), end('refusal'), end('tool_use')], []],
    ['a cut that a later stop reason hides', [...write(0), end('max_tokens'), end()], []],
    ['a cut call with blank text after it', [...write(0), begin(1, text('\n')), stop(1), end('max_tokens')], []],
    ['a call after message_stop', [...write(0), end('tool_use'), { type: 'message_stop' }, ...write(1)], [0]],
    ['a call long after an early stop reason', [end(), pause(700), ...write(0), end('tool_use')], [0]],
    ['a delta of null', [write(0)[0], delta(0, { type: 'input_json_delta', partial_json: null }), stop(0), end()], [0]],
  ])('runs the right calls after %s', async (_, events, expected) => {
    const own = tool('write', 'write');
    await (await open([faults.raw({ events: [start(), ...events] }), 'Done'], { tools: [own] })).ask('Go');
    expect(own.runs.map(({ index }) => index)).toEqual(expected);
  });

  it('keeps the spacing of blank text in the result, but never sends it', async () => {
    const { ask } = await open([['One.', ' ', 'Two.'], 'Fine']);
    expect((await ask('Hi')).result.text).toBe('One. Two.');
    expect((await ask('Again')).result.reason).toBe('completed');
  });
});
