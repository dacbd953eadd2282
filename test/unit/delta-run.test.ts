import * as fc from 'fast-check';
import { expect, it } from 'vitest';
import { joinDeltaRuns } from '../../src/anthropic/transport/delta-run.ts';

const delta = (text, index = 0) => ({ type: 'content_block_delta', index, delta: { type: 'text_delta', text } });
const frame = (event, padding = '') =>
  `event: ${event.type}\ndata: ${JSON.stringify(event).slice(0, -1)}${padding}}\n\n`;
const dataOf = (one) => JSON.parse(one.slice(one.indexOf('{')));

it('joins any texts to what parsing each frame would give, and stops at the end of the run', async () => {
  const text = fc.oneof(fc.string({ unit: 'binary' }), fc.constantFrom('"}}\n\n', '\\', '\ud83d', '\ude00', '\u2028'));
  const after = fc.constantFrom(
    frame(delta('other block', 1)),
    frame({ ...delta('again'), replayed: true }),
    frame(delta('cut')).slice(0, -1),
    '',
  );
  const property = fc.property(
    fc.array(fc.tuple(text, fc.constantFrom('', '   ')), { minLength: 1 }),
    after,
    (parts, rest) => {
      const run = parts.map(([words, padding]) => frame(delta(words), padding)).join('');
      const joined = joinDeltaRuns(run + rest);
      const end = joined.indexOf('\n\n') + 2;
      expect(dataOf(joined.slice(0, end))).toEqual(delta(parts.map(([words]) => words).join('')));
      expect(joined.slice(end)).toBe(rest);
    },
  );
  await fc.assert(property, { seed: 1, numRuns: 300 });
});

it.each(['\\u00', '\\x', '\t', '\r'])('leaves a frame whose text %j is no JSON as it is', (broken) => {
  const frames = frame(delta('a')) + frame(delta('X')).replace('X', broken) + frame(delta('41'));
  expect(joinDeltaRuns(frames)).toBe(frames);
});

it('reads a frame with a million escapes', () => {
  const text = 'a\n'.repeat(1e6);
  expect(dataOf(joinDeltaRuns(frame(delta(text)) + frame(delta('b')))).delta.text).toBe(`${text}b`);
});
