import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { createActor } from 'xstate';
import { createAgent, getMessages, query } from '../../src/index.ts';
import { brokenEventRules, scriptedModel } from '../../src/testing/index.ts';
import { stepMaker } from './model.ts';
import { runs, timeout } from './runs.ts';

const is = fc.constant;
const id = fc.constantFrom('a', 'b', 'a_2', 'no spaces!', '');
const serverId = fc.constantFrom('srvtoolu_1', 'srvtoolu_2');
const words = fc.constantFrom('Hello', '', ' \n', 'lone \udc00');
const text = fc.record({ type: is('text'), text: words });
const image = is({ type: 'image', source: { type: 'base64', media_type: 'image/png', data: 'AAAA' } });

const block = fc.oneof(
  text,
  fc.record({ type: is('tool_use'), id, name: is('read'), input: fc.constantFrom({}, null, [], 'text') }),
  fc.record(
    {
      type: is('tool_result'),
      tool_use_id: id,
      content: fc.oneof(words, is(null), fc.array(fc.oneof(text, image), { maxLength: 2 })),
      is_error: fc.boolean(),
    },
    { requiredKeys: ['type', 'tool_use_id'] },
  ),
  fc.oneof(
    image,
    fc.record({ type: is('thinking'), thinking: words, signature: fc.constantFrom('', 'forged') }),
    is({ type: 'redacted_thinking', data: 'opaque' }),
    is({ type: 'text', text: 'Cited', citations: [{ type: 'char_location', cited_text: 'a' }] }),
    is({ type: 'text', text: 'Marked', cache_control: { type: 'ephemeral' } }),
    is({ type: 'novel_block' }),
  ),
  fc.oneof(
    fc.record({ type: is('server_tool_use'), id: serverId, name: is('web_search'), input: is({}) }),
    fc.record({ type: is('web_search_tool_result'), tool_use_id: serverId, content: is([]) }),
  ),
);

const history = fc.array(
  fc.record({
    role: fc.constantFrom('user', 'assistant', 'user', 'assistant', 'system'),
    content: fc.oneof({ weight: 5, arbitrary: fc.array(block, { maxLength: 4 }) }, { weight: 1, arbitrary: words }),
  }),
  { maxLength: 7 },
);

const plain = createAgent({ model: 'm', client: scriptedModel([]).client });
const repaired = (messages) => getMessages(createActor(plain, { input: { messages } }).getSnapshot());

test('repair gives the same history each time, leaves its input alone, and has nothing to do a second time', {
  timeout,
}, async () => {
  const property = fc.property(history, (messages) => {
    const before = JSON.stringify(messages);
    const once = repaired(messages);
    expect(repaired(messages)).toEqual(once);
    expect(repaired(once)).toEqual(once);
    expect(JSON.stringify(messages)).toBe(before);
  });
  await fc.assert(property, runs(300));
});

test.each([
  ['a prompt', 'Go on'],
  ['continue', undefined],
])('any history gives an accepted request on %s', { timeout }, async (_, prompt) => {
  const property = fc.asyncProperty(history, async (messages) => {
    const stepFor = stepMaker();
    const model = scriptedModel((request) => stepFor(request));
    const actor = createActor(createAgent({ model: 'm', client: model.client }), { input: { messages } }).start();
    const events = [];
    for await (const event of query(actor, prompt)) events.push(event);
    actor.stop();
    // Only the API can tell that a signature is forged or a block's type unknown, and the loop then removes that block.
    expect(model.rejected.filter((rule) => !/signature|Input tag 'novel_block'/.test(rule))).toEqual([]);
    expect(brokenEventRules(events, { resumed: messages.at(-1)?.role === 'assistant' })).toEqual([]);
    expect(events.at(-1).reason).toBe('completed');
  });
  await fc.assert(property, runs(100));
});

test('what is no history at all is repaired or refused by name', { timeout }, async () => {
  const junk = fc.jsonValue({ maxDepth: 2 });
  const type = fc.constantFrom('text', 'tool_use', 'tool_result', 'thinking', 'server_tool_use');
  const fields = Object.fromEntries(
    ['id', 'tool_use_id', 'input', 'content', 'text', 'caller', 'citations'].map((key) => [key, junk]),
  );
  const content = fc.array(fc.record({ type, ...fields }, { requiredKeys: ['type'] }), { maxLength: 2 });
  const messages = fc.oneof(
    junk,
    fc.array(fc.record({ role: fc.constantFrom('user', 'assistant'), content }), { maxLength: 3 }),
  );
  const property = fc.property(messages, (messages) => {
    const { error } = createActor(plain, { input: { messages } }).getSnapshot();
    expect(error?.message ?? 'messages accepted').toMatch(/^messages/);
  });
  await fc.assert(property, runs(200));
});
