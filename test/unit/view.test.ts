import { expect, it } from 'vitest';
import { emptyView, reduceView, viewOf } from '../../src/index.ts';
import { faults, reply, thinking, toolUse, unclosed } from '../../src/testing/index.ts';
import { open, tool } from '../support/session.ts';

function viewsOf(events) {
  let view = emptyView;
  return events.map((event) => (view = reduceView(Object.freeze(view), event)));
}
const shown = ({ messages }) =>
  messages.map(({ kind, text, status, result }) => [kind, text ?? status, result].filter(Boolean).join(' '));
const changes = (values) => values.filter((value, at) => value !== undefined && value !== values[at - 1]);

it('shows live output, then takes back all of a discarded attempt', async () => {
  const script = [
    faults.cut([thinking('Hm'), 'Stale', toolUse('write'), unclosed('More')]),
    [toolUse('write')],
    'Done',
  ];
  const { ask, messages } = await open(script, { tools: [tool('write', 'write')] });
  const events = await ask('Go');
  const views = viewsOf(events);
  expect(changes(views.map(({ live }) => live?.text || undefined))).toEqual(['Hm', 'Stale', 'More', 'Done']);
  expect(views[events.findIndex(({ type }) => type === 'fallback')]).toMatchObject({
    live: undefined,
    messages: [{ kind: 'prompt' }],
  });
  expect(shown(views.at(-1))).toEqual(['prompt', 'tool done ok', 'text Done']);
  expect([views.at(-1).runId, views.at(-1).result.reason, shown(viewOf(messages()))]).toEqual([
    undefined,
    'completed',
    shown(views.at(-1)),
  ]);
});

it("follows a call's partial input and status", async () => {
  const write = tool('write', 'write', (_, { progress }) => progress('half'));
  const script = [reply([toolUse('write', { path: 'notes.txt' })], { deltaSize: 12, paceMs: 30 }), 'Done'];
  const { ask, actor } = await open(script, { tools: [write], canUseTool: () => 'ask' });
  actor.on('approval_request', ({ toolUseId }) => actor.send({ type: 'approve', toolUseId }));
  const views = viewsOf(await ask('Go'));
  expect(changes(views.map(({ live }) => live?.input?.path)).at(-1)).toBe('notes.txt');
  expect(changes(views.map(({ messages }) => messages[1]?.status))).toEqual([
    'pending',
    'awaitingApproval',
    'running',
    'done',
  ]);
  expect([changes(views.map(({ approvals }) => approvals.length)), views.at(-1).messages[1].progress]).toEqual([
    [0, 1, 0],
    'half',
  ]);
});

it('previews a long input with work in proportion to its length', () => {
  const live = (event) => ({ type: 'stream_event', runId: 'r', event });
  const json = JSON.stringify({ content: 'x'.repeat(200_000) });
  const views = viewsOf([
    live({
      type: 'content_block_start',
      index: 0,
      content_block: { type: 'tool_use', id: 't', name: 'write', input: {} },
    }),
    ...json
      .match(/.{1,16}/g)
      .map((partial_json) =>
        live({ type: 'content_block_delta', index: 0, delta: { type: 'input_json_delta', partial_json } }),
      ),
  ]);
  expect([views[1].live.input, views.at(-1).live.json]).toEqual([{ content: 'xxxx' }, json]);
  expect(views.at(-1).live.input.content.length).toBeGreaterThan(175_000);
  expect(changes(views.map(({ live }) => live.parsedLength)).reduce((sum, length) => sum + length)).toBeLessThan(
    json.length * 10,
  );
});
