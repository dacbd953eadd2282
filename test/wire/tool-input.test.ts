import { describe, expect, it } from 'vitest';
import { MAX_DEPTH } from '../../machines/messages/depth.ts';
import { Assembler } from '../../src/anthropic/assembler.ts';
import { memoryStore } from '../../src/index.ts';
import { faults, toolUse } from '../../src/testing/index.ts';
import { open, resultsIn, tool } from '../support/session.ts';

const call = (input, at) => `{"type":"tool_use","id":"toolu_${at}","name":"put","input":${input}}`;
const message = (content, stop) =>
  `{"id":"m","type":"message","role":"assistant","model":"m","content":[${content}],"stop_reason":${stop},"usage":{"input_tokens":1,"output_tokens":1}}`;
const frame = (type, fields = '') => `event: ${type}\ndata: {"type":"${type}"${fields}}\n\n`;
const delta = (partial_json, at) =>
  frame('content_block_delta', `,"index":${at},"delta":${JSON.stringify({ type: 'input_json_delta', partial_json })}`);
const blockFrames = (inputs, streams = false) => [
  frame('message_start', `,"message":${message('', null)}`),
  ...inputs.flatMap((input, at) => [
    frame('content_block_start', `,"index":${at},"content_block":${call(streams ? '{}' : input, at)}`),
    ...(streams ? [input.slice(0, 20), input.slice(20)].map((part) => delta(part, at)) : []),
    frame('content_block_stop', `,"index":${at}`),
  ]),
  frame('message_delta', ',"delta":{"stop_reason":"tool_use"},"usage":{}'),
  frame('message_stop'),
];
const whole = (inputs) => message(inputs.map(call), '"tool_use"');

/** Each way in which a reply can bring the JSON of its calls' inputs. */
const WAYS = {
  'in deltas': (inputs) => [{ kind: 'raw', events: blockFrames(inputs, true) }],
  'in the start of a block': (inputs) => [{ kind: 'raw', events: blockFrames(inputs) }],
  'in frames with CRLF': (inputs) => [
    { kind: 'raw', events: blockFrames(inputs).map((text) => text.replaceAll('\n', '\r\n')) },
  ],
  'in the start of the message': (inputs) => [
    { kind: 'raw', events: [frame('message_start', `,"message":${whole(inputs)}`), frame('message_stop')] },
  ],
  'without a stream': (inputs) => [
    faults.cut('Cut'),
    { kind: 'raw', headers: { 'content-type': 'application/json' }, body: whole(inputs) },
  ],
};

const CHANGED = [
  ...['1917043659912705297', '-9007199254740993', '1917043659912705300', '1152921504606846976'],
  ...['0.1000000000000000000001', '3.141592653589793238', '1e400', '-1E+999', '1e-400', '2.5e-324'],
];
const KEPT = ['1.0', '1e3', '0.1', '9007199254740991', '0.30000000000000004', '6.022e23', '1e308', '5e-324', '0e999'];

const nested = (levels) => `${'{"a":'.repeat(levels)}1${'}'.repeat(levels)}`;

describe.each(['createClient', 'stock'])('with %s', (transport) => {
  describe.each(Object.keys(WAYS))('input that comes %s', (way) => {
    async function send(inputs) {
      const put = tool('put', 'write');
      const options = { tools: [put], store: memoryStore() };
      const { ask } = await open([...WAYS[way](inputs), 'Done'], options, { transport });
      const events = await ask('Go');
      expect(events.result.reason).toBe('completed');
      return { runs: put.runs, results: resultsIn(events).map(({ content }) => content) };
    }

    it('runs no tool with a number that parsing changed, and every tool with one that it kept', async () => {
      const kept = [...KEPT.map((n) => `{"rows":[ ${n}]}`), '{"text":"id: 1917043659912705297, 1e400"}'];
      const { runs, results } = await send([...CHANGED.map((n) => `{"rows":[{"id": ${n}}]}`), ...kept]);
      expect(runs).toEqual(kept.map((json) => JSON.parse(json)));
      for (const [at, number] of CHANGED.entries())
        expect(results[at]).toContain(`rows.0.id: a 64-bit float cannot hold the number that you wrote (${number})`);
    });

    it('is refused past the limit of depth, and the session goes on', async () => {
      const { runs, results } = await send([nested(MAX_DEPTH), nested(MAX_DEPTH + 1), nested(20_000)]);
      expect(runs).toHaveLength(1);
      expect(results).toEqual(['ok', ...Array(2).fill(expect.stringMatching(/nested more than 128 levels deep/))]);
    });
  });
});

it.each([
  ['a changed number', '{"id":1917043659912705297}', '1917043659912705297'],
  ['broken JSON', '{"id":', 'not one whole, valid JSON object'],
  ['a list for its input', '[1]', 'not one whole, valid JSON object'],
])('refuses a stored call with %s in whichever actor finds it open', async (_, rawInput, why) => {
  const store = memoryStore();
  const put = tool('put', 'write');
  const script = [[toolUse('put', {}, { rawInput })], 'Done', 'Done'];
  const { ask, start, agentWith } = await open(script, { tools: [put], store }, { input: { sessionId: 's' } });
  await ask('Go');
  const entries = (await store.load('s')).flatMap((record) => record.entries);
  const cut = memoryStore();
  const [first] = await store.load('s');
  await cut.append('s', 0, { ...first, entries: entries.slice(0, entries.findIndex((e) => e.type === 'replied') + 1) });
  const events = await start(agentWith({ store: cut })).ask(undefined, { rules: { resumed: true } });
  expect([resultsIn(events)[0].content, put.runs]).toEqual([expect.stringContaining(why), []]);
});

it('doubts a long whole number that a client parsed out of sight', () => {
  const input = { id: Number('1917043659912705297'), far: Number.POSITIVE_INFINITY, round: 1e21 };
  const content = [{ type: 'tool_use', id: 'a', name: 'put', input }];
  expect(new Assembler().take({ type: 'message_start', message: { content } })[0].input).toEqual({
    id: '[inexact number ~1917043659912705300]',
    far: '[inexact number ~Infinity]',
    round: 1e21,
  });
});
