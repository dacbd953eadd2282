import { expect, it } from 'vitest';
import { defineTool, emptyView, getSessionId, loadSession, memoryStore, reduceView, viewOf } from '../../src/index.ts';
import { faults, pause, reply, thinking, toolUse, unclosed } from '../../src/testing/index.ts';
import { latch, open, tool } from '../support/session.ts';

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

it('lists a request to the host for as long as its call waits', async () => {
  const tools = [defineTool({ name: 'ask', inputSchema: { type: 'object' }, run: 'host' })];
  const { ask, actor } = await open([[toolUse('ask')], 'Done'], { tools });
  actor.on('tool_request', ({ toolUseId }) => actor.send({ type: 'respond', toolUseId, output: 'Order 42' }));
  const views = viewsOf(await ask('Go'));
  expect(
    changes(views.map(({ messages, requests }) => messages[1] && `${messages[1].status} ${requests.length}`)),
  ).toEqual(['pending 0', 'awaitingHost 1', 'running 0', 'done 0']);
});

/** What the events, the history and the stored transcript each show at the end. */
async function everyView(script, options, prepare = (_actor) => {}) {
  const store = memoryStore();
  const { ask, actor, messages } = await open(script, { ...options, store }, { input: { sessionId: 's' } });
  prepare(actor);
  const views = viewsOf(await ask('Go'));
  const { transcript } = await loadSession(store, 's');
  return { views, ends: [views.at(-1), viewOf(messages()), viewOf(transcript)].map(shown) };
}

it('shows a background call as running until its outcome, and then that outcome', async () => {
  const built = latch();
  const script = [[toolUse('build')], ['Waiting', pause(() => built.open('Green'))], 'Built'];
  const { views, ends } = await everyView(script, {
    tools: [tool('build', 'write', () => built, { background: true })],
  });
  expect(changes(views.map(({ messages }) => messages[1]?.status))).toEqual(['pending', 'running', 'done']);
  expect(ends).toEqual(Array(3).fill(['prompt', 'tool done Green', 'text Waiting', 'text Built']));
});

it('shows the real outcome of a write that was given up on', async () => {
  const paid = latch();
  const script = [[toolUse('pay')], [pause(() => paid.open('Paid')), pause(20), 'Unsure'], 'Sure'];
  const { views, ends } = await everyView(script, {
    tools: [tool('pay', 'write', () => paid, { timeoutMs: 1 })],
    cancelGraceMs: 1,
  });
  expect(changes(views.map(({ messages }) => messages[1]?.status))).toEqual(['pending', 'error', 'done']);
  expect(ends).toEqual(Array(3).fill(['prompt', 'tool done Paid', 'text Unsure', 'text Sure']));
});

it("shows none of the loop's notes, and no retracted answer", async () => {
  const options = {
    tools: [tool('look', 'read')],
    beforeTurn: () => ({ reminder: 'Be kind' }),
    reviewAnswer: ({ attempt }) => (attempt === 1 ? { retry: 'No', retract: true } : undefined),
  };
  const script = [...Array(4).fill([toolUse('look')]), [], faults.maxTokens(['Sec']), 'ret', 'Fine'];
  const { ends } = await everyView(script, options, (actor) => actor.send({ type: 'note', content: 'A VIP' }));
  expect(ends).toEqual(Array(3).fill(['prompt', ...Array(4).fill('tool done ok'), 'text Fine']));
});

it("shows the input that an approval put in place of the model's, live and from the transcript", async () => {
  const store = memoryStore();
  const options = { store, tools: [tool('write', 'write')], canUseTool: () => 'ask' };
  const { ask, actor } = await open([[toolUse('write', { amount: 80 })], 'Done'], options);
  actor.on('approval_request', ({ toolUseId }) => actor.send({ type: 'approve', toolUseId, input: { amount: 60 } }));
  const live = viewsOf(await ask('Go')).at(-1);
  const stored = viewOf((await loadSession(store, getSessionId(actor.getSnapshot()))).transcript);
  expect([live, stored].map(({ messages }) => messages[1].input)).toEqual([{ amount: 60 }, { amount: 60 }]);
});
