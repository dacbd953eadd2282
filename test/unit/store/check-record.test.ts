import { expect, it } from 'vitest';
import { checkRecord } from '../../../src/stores/check-record.ts';

it.each([
  [null, ' must be an object'],
  [{ type: 'constructor' }, '.type must be a known entry type'],
  [{ type: 'claimed' }, '.owner must be a string'],
  [{ type: 'started', toolUseId: 't', effect: 'read' }, '.effect must be idempotent or write'],
  [{ type: 'answered', toolUseId: 't', answer: { approved: 'no' } }, '.answer.approved must be true or false'],
  [{ type: 'seeded', messages: [{ role: 'user', content: 'hi' }] }, '.messages[0].content must be a list'],
  [{ type: 'configured', config: { system: [{ type: 'text' }] } }, '.config.system[0].text must be a string'],
  [{ type: 'edited', edit: { parts: [[0, -1]], request: [] } }, '.edit.parts[0] must be a range [from, to]'],
])('names the field that is wrong in %j', (entry, fault) => {
  expect(() => checkRecord({ id: 'r', entries: [entry] })).toThrow(`record.entries[0]${fault}`);
});

it('accepts block types and fields that it does not know', () => {
  const entry = { type: 'seeded', extra: 1, messages: [{ role: 'user', content: [{ type: 'hologram' }] }] };
  expect(() => checkRecord({ id: 'r', entries: [entry] })).not.toThrow();
});
