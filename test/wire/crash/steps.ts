import { appendFileSync, existsSync, writeSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { fileStore } from '../../../src/node.ts';

/** What a host process is told. It kills itself at step `killAt`. */
export const settings = JSON.parse(process.argv[2]);
const { dir, prompts, killAt, waitsFor } = settings;

export const report = (line) => writeSync(1, `${JSON.stringify(line)}\n`);

let steps = 0;
export function step(name) {
  report({ step: name });
  if (++steps === killAt) process.kill(process.pid, 'SIGKILL');
}

const files = fileStore(join(dir, 'sessions'));
export const store = {
  ...files,
  async load(sessionId) {
    const records = await files.load(sessionId);
    if (!waitsFor) return records;
    // Both racers read the journal before either appends to it.
    appendFileSync(join(dir, prompts[0]), '');
    while (!existsSync(join(dir, waitsFor))) await setTimeout(1);
    return records;
  },
  async append(sessionId, position, record) {
    const types = record.entries.map(({ type }) => type).join(', ');
    step(`before appending ${types}`);
    await files.append(sessionId, position, record);
    step(`after appending ${types}`);
  },
};

export function takeEffect(name) {
  step(`before the effect of ${name}`);
  appendFileSync(join(dir, 'effects'), `${name}\n`);
  step(`after the effect of ${name}`);
}
