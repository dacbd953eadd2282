import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempDisposable, readFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { expect, onTestFinished, test } from 'vitest';
import { scriptedModel, toolUse } from '../../../src/testing/index.ts';
import { serve } from '../../support/loopback.ts';

const STEPS = ['streaming', 'waiting', 'writing', 'finished'];
const script = ({ messages }) => (messages.length > 1 ? 'Done' : ['Paying', toolUse('pay')]);

/** Only a store can know what came after the snapshot. */
const trials = STEPS.slice(0, -1).flatMap((saveAt) => [
  { saveAt, killAt: saveAt, hasStore: false },
  ...STEPS.slice(STEPS.indexOf(saveAt)).map((killAt) => ({ saveAt, killAt, hasStore: true })),
]);

test.each(trials)(
  'a new process finishes a host saved while $saveAt and killed while $killAt (store: $hasStore)',
  { timeout: 60_000 },
  async ({ hasStore, ...crash }) => {
    const folder = await mkdtempDisposable(join(tmpdir(), 'agentchart-host-'));
    const model = scriptedModel(script);
    const server = await serve(model);
    onTestFinished(() => Promise.all([server.close(), folder.remove()]));
    const [dir, baseURL] = [folder.path, server.baseURL];
    function host(options) {
      const settings = JSON.stringify({ dir, baseURL, hasStore, ...options });
      const args = ['--conditions=agentchart-source', join(import.meta.dirname, 'host-child.ts'), settings];
      const child = spawn(process.execPath, args, { env: {}, timeout: 25_000 });
      return Promise.all([text(child.stdout), text(child.stderr), once(child, 'exit')]);
    }

    expect(await host(crash)).toEqual(['', '', [null, 'SIGKILL']]);
    expect(await readFile(join(dir, 'snapshot.json'), 'utf8')).not.toMatch(/dummy-key|tenant of/);
    const [out, errors] = await host({});
    expect([errors, JSON.parse(out)]).toMatchObject(['', { reason: 'completed', text: 'Done', sessionId: 's' }]);
    expect([await readFile(join(dir, 'effects'), 'utf8'), model.rejected]).toEqual(['tenant of s\n', []]);
    const [{ content }] = model.requests.at(-1).messages.at(-1).content;
    expect(content).toMatch(crash.killAt === 'writing' ? /^Outcome unknown/ : /^ok$/);
  },
);
