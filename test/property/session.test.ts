import * as fc from 'fast-check';
import { test } from 'vitest';
import { createClient } from '../../src/index.ts';
import { holds } from './invariants.ts';
import { runs, timeout } from './runs.ts';
import { scenario } from './scenario.ts';

const store = ['quick', 'slow'];
const onLoopback = ({ baseURL }) => createClient({ apiKey: 'dummy', baseURL });

test.each([
  ['whatever the model, the tools and the host do', 40, { store: ['none', ...store] }, undefined],
  ['in a small context window', 25, { store, windows: ['known', 'unknown'] }, undefined],
  [
    'across crashes, handovers and failed appends',
    100,
    { store, mishaps: true, windows: [undefined, 'known'] },
    undefined,
  ],
  ['over real sockets', 10, { store, mishaps: true }, onLoopback],
])('a session keeps every rule %s', { timeout }, async (_, count, shape, connect) => {
  await fc.assert(
    fc.asyncProperty(scenario(shape), (given) => holds(given, connect)),
    runs(count),
  );
});
