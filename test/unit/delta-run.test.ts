import fc from 'fast-check';
import { expect, it } from 'vitest';
import { readDeltaRun } from '../../src/anthropic/transport/delta-run.ts';

const delta = (text, index = 0) => ({ type: 'content_block_delta', index, delta: { type: 'text_delta', text } });
const frame = (event, padding = '') =>
  `event: ${event.type}\ndata: ${JSON.stringify(event).slice(0, -1)}${padding}}\n\n`;

it('joins any texts to what parsing each frame would give, and stops at the end of the run', () => {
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
      const { json, end } = readDeltaRun(run + rest, 0);
      expect([JSON.parse(json), end]).toEqual([delta(parts.map(([words]) => words).join('')), run.length]);
    },
  );
  fc.assert(property, { seed: 1, numRuns: 300 });
});

it('leaves a frame with half an escape to the ordinary reader', () => {
  expect(readDeltaRun(frame(delta('X')).replace('X', '\\u00') + frame(delta('41')), 0)).toBeUndefined();
});

it('reads a frame with a million escapes', () => {
  const text = 'a\n'.repeat(1e6);
  expect(JSON.parse(readDeltaRun(frame(delta(text)), 0).json).delta.text).toBe(text);
});
