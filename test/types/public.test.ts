import { spawnSync } from 'node:child_process';
import { expect, it } from 'vitest';

it('infers tool input, context and output, and rejects what does not fit', () => {
  const { status, stdout } = spawnSync('npx', ['tsc', '-p', 'test/types'], { encoding: 'utf8' });
  expect({ status, stdout }).toEqual({ status: 0, stdout: '' });
});
