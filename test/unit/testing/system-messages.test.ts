import { expect, test } from 'vitest';
import { scriptedModel } from '../../../src/testing/index.ts';

const look = { name: 'look', input_schema: { type: 'object' } };
const removal = { type: 'tool_removal', tool: { type: 'tool_reference', name: 'look' } };
const addition = { type: 'tool_addition', tool: { type: 'tool_definition', definition: { ...look, name: 'new' } } };
const [CHANGES, INLINE] = ['mid-conversation-tool-changes-2026-07-01', 'inline-tools-2026-09-15'];

function send(block, betas, options?) {
  const messages = [
    { role: 'user', content: 'Hi' },
    { role: 'system', content: [block] },
  ];
  const { client } = scriptedModel(['Ok'], options);
  return client.beta.messages.create({ model: 'm', max_tokens: 9, tools: [look], messages, betas });
}

test('a change of tools needs its beta', async () => {
  await expect(send(removal, undefined)).rejects.toThrow(`needs the beta ${CHANGES}`);
  await expect(send(addition, [CHANGES])).rejects.toThrow(`needs the beta ${INLINE}`);
  expect((await send(removal, ['other', CHANGES])).stop_reason).toBe('end_turn');
  expect((await send(addition, [INLINE])).stop_reason).toBe('end_turn');
});

test('the model can play one that takes no system messages', async () => {
  const text = { type: 'text', text: 'Be terse' };
  expect((await send(text, undefined)).stop_reason).toBe('end_turn');
  await expect(send(text, undefined, { systemMessages: false })).rejects.toThrow('messages.1.role');
});
