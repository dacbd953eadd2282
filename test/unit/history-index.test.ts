import * as fc from 'fast-check';
import { expect, it } from 'vitest';
import { indexOf } from '../../src/anthropic/history-index.ts';

const cache_control = { type: 'ephemeral' };
const text = { type: 'text', text: 'Hi' };
const pool = [
  { role: 'user', content: [text] },
  { role: 'user', content: [text, { ...text, cache_control }] },
  { role: 'user', content: [{ type: 'tool_result', tool_use_id: 'a', content: [{ ...text, cache_control }] }] },
  ...['a', 'b', 'c'].map((id) => ({ role: 'assistant', content: [text, { type: 'tool_use', id }] })),
];

it('finds the calls and the markers of a history, however it has changed since the last request', async () => {
  const change = fc.tuple(fc.nat(12), fc.nat(2), fc.array(fc.constantFrom(...pool), { maxLength: 3 }));
  const property = fc.property(fc.array(change), (changes) => {
    let history = [];
    for (const [at, gone, added] of changes) {
      history = history.toSpliced(at, gone, ...added);
      const { callIds, spots } = indexOf(history);
      expect(callIds).toEqual(new Set(history.flatMap(({ content }) => content[1]?.id ?? [])));
      expect(spots.map(({ place }) => place[0])).toEqual(
        [...history.keys()].filter((n) => JSON.stringify(history[n]).includes('cache_control')),
      );
    }
  });
  await fc.assert(property, { seed: 3, numRuns: 300 });
});
