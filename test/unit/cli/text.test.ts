import { stripVTControlCharacters } from 'node:util';
import * as fc from 'fast-check';
import { expect, it } from 'vitest';
import { inputRows } from '../../../src/cli/chat/rows.ts';
import { jsonLine, prose } from '../../../src/cli/terminal/escape.ts';
import { Wrapper, widthOf, wrap } from '../../../src/cli/terminal/wrap.ts';

const controls = String.fromCharCode(...Array(0xa0).keys(), 0x202e, 0x2066, 0xd800);

it('lets no control but tab and line feed through, and keeps JSON exact', () => {
  expect(prose(controls)).toMatch(/^[ -~\t\n]+$/);
  expect(jsonLine({ controls })).toMatch(/^[ -~]+\n$/);
  expect(JSON.parse(jsonLine({ controls }))).toEqual({ controls });
});

it('leaves ordinary text alone, whatever its line ends', () => {
  expect(prose('é 漢字 👩‍💻\r\nnext')).toBe('é 漢字 👩‍💻\nnext');
});

it('counts wide characters as two cells and marks as none', () => {
  expect(['a', '漢', '😀', 'e\u0301'].map(widthOf)).toEqual([1, 2, 2, 1]);
});

it('wraps within the width, drops nothing, and gives the same rows however the text is split', async () => {
  const pieces = fc.array(fc.string({ unit: fc.constantFrom('a', ' ', '漢', '😀', '\u0301', '\n') }));
  const property = fc.property(pieces, fc.integer({ min: 2, max: 12 }), (parts, width) => {
    const rows = parts.reduce((wrapper, part) => wrapper.push(part), new Wrapper(width)).rows();
    expect(rows).toEqual(wrap(parts.join(''), width));
    expect(rows.join('')).toBe(parts.join('').replaceAll('\n', ''));
    expect(Math.max(...rows.map(widthOf))).toBeLessThanOrEqual(width);
  });
  await fc.assert(property, { seed: 1 });
});

it('shows every field and every character of a call', () => {
  const rows = inputRows({ command: 'ls\rrm\u200b x\necho 0123456789012345678', restart: true }, 26);
  expect(rows.map(stripVTControlCharacters)).toEqual([
    '  │ $ ls\\u000drm\\u200b x',
    '  │ $ echo 012345678901234',
    '  │   5678',
    '  │ · restart: true',
  ]);
});
