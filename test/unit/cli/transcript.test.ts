import { stripVTControlCharacters } from 'node:util';
import { expect, it, vi } from 'vitest';
import { createActor } from 'xstate';
import { Transcript } from '../../../src/cli/chat/transcript.ts';
import { Wrapper } from '../../../src/cli/terminal/wrap.ts';
import { createAgent, defineTool, emptyView, observe, query } from '../../../src/index.ts';
import { faults, pause, reply, scriptedModel, thinking, toolUse, unclosed } from '../../../src/testing/index.ts';

const HEIGHT = 10;
const read = defineTool({
  name: 'read',
  description: 'Read',
  inputSchema: { type: 'object' },
  effect: 'read',
  run: () => 'found\x1b[2J',
});

/** Draws after every batch of events. */
async function watch(script, options = {}) {
  const transcript = new Transcript(emptyView, 40);
  const lasting = [];
  const frames = [];
  const draw = () => {
    lasting.push(...transcript.takeLasting());
    frames.push(transcript.passing(HEIGHT));
  };
  const { client } = scriptedModel(script);
  const actor = createActor(createAgent({ model: 'm', client, tools: [read], retryDelayMs: 1, ...options })).start();
  observe(actor).subscribe((event) => transcript.apply(event));
  for await (const _ of query(actor, 'go')) draw();
  const plain = (rows) => stripVTControlCharacters(rows.join('\n'));
  return { lasting: plain(lasting), frames: frames.map(plain) };
}

it.each([
  ['a cut', faults.cut([thinking('WRONG'), 'WRONG\n'.repeat(30), toolUse('read', { file_path: 'WRONG' })])],
  ['an overload', faults.errorEvent(['WRONG', unclosed('WRONG '.repeat(200))])],
  ['max_tokens in a call', faults.maxTokens(['Start', toolUse('read', { file_path: 'WRONG' })])],
])('shows output live, and keeps none of it after %s', async (_, fault) => {
  const { lasting, frames } = await watch([fault, 'Right']);
  expect(frames.join()).toContain('WRONG');
  expect(Math.max(...frames.map((frame) => frame.split('\n').length))).toBeLessThanOrEqual(HEIGHT);
  expect(lasting).not.toContain('WRONG');
  expect(lasting).toMatch(/Right$/);
  expect(frames.at(-1)).toBe('');
});

it('keeps each call with its escaped result, in order', async () => {
  const { lasting } = await watch([[thinking('Hm'), toolUse('read', { file_path: 'a' })], 'Done']);
  expect(lasting).toBe('\n› go\n\n  Hm\n\n● read a\n  └ found\\u001b[2J\n\n  Done');
});

it('does layout work in proportion to the reply, however often it is drawn', async () => {
  const push = vi.spyOn(Wrapper.prototype, 'push');
  const answer = 'word '.repeat(4_000);
  const { frames } = await watch([reply([answer], { deltaSize: 200, paceMs: 1 })]);
  expect(frames.length).toBeGreaterThan(50);
  expect(push.mock.calls.reduce((sum, [text]) => sum + text.length, 0)).toBeLessThan(answer.length * 3.1);
  push.mockRestore();
});

it('goes on past a background call, then tells of its outcome and of why the run was stopped', async () => {
  const { promise, resolve } = Promise.withResolvers();
  const tools = [defineTool({ name: 'make', inputSchema: { type: 'object' }, background: true, run: () => promise })];
  const beforeTurn = ({ messages }) => (messages.length > 3 ? { stop: 'No credit' } : undefined);
  const script = [[toolUse('make')], ['Waiting', pause(() => resolve('Green\nand more'))]];
  expect((await watch(script, { tools, beforeTurn })).lasting.split(/\s*\n\s*/).slice(2)).toEqual([
    '● make',
    'Waiting',
    '! An earlier make call has ended: Green',
    '! Stopped before a turn: No credit',
  ]);
});
