import { describe, expect, it } from 'vitest';
import { createActor, waitFor } from 'xstate';
import {
  emptyView,
  forkSession,
  getPlaybookState,
  getQueue,
  getState,
  loadSession,
  memoryStore,
  query,
  reduceView,
} from '../../src/index.ts';
import { flushSession, getSession } from '../../src/integration.ts';
import { pause, thinking, toolUse } from '../../src/testing/index.ts';
import { playbookOf, REFUND_STATES, refunds } from '../support/playbooks.ts';
import { collect, latch, never, ofType, open, tool } from '../support/session.ts';

const input = { sessionId: 'one' };

async function chat(script, options = {}) {
  const store = memoryStore();
  const session = await open(script, { store, ...options }, { input });
  const heard = [];
  session.actor.on('*', (event) => heard.push(event));
  return { ...session, store, heard };
}

const uuidOf = (events) => ofType(events, 'user')[0].uuid;
const textsOf = (messages) => messages.flatMap(({ content }) => content.flatMap(({ text }) => text ?? []));
const transcript = async (store, id = 'one') =>
  textsOf((await loadSession(store, id)).transcript.map((it) => it.message));

/** Resolves to the `rewound` event, or to the result that refuses the command. */
function rewind(actor, before) {
  const answered = latch();
  actor.on('*', (event) => (event.type === 'rewound' || event.runId === 'rewinding') && answered.open(event));
  actor.send({ type: 'rewind', before, uuid: 'rewinding' });
  return answered;
}

it('takes the history back, tombstones what followed, and only adds to the journal', async () => {
  const read = tool('read', 'read');
  const script = ['One.', [thinking('Hm.'), toolUse('read')], 'Two.', 'Three.', 'Anew.'];
  const { ask, actor, model, store, heard, start } = await chat(script, { tools: [read] });
  await ask('First');
  const later = [...(await ask('Second')), ...(await ask('Third'))];
  const before = await store.load('one');

  expect(await rewind(actor, uuidOf(later))).toEqual({ type: 'rewound', runId: '', before: uuidOf(later) });
  const gone = later.filter(({ type }) => type === 'user' || type === 'assistant');
  expect(ofType(heard, 'tombstone').map(({ message }) => message.uuid)).toEqual(gone.map(({ uuid }) => uuid));
  expect(heard.reduce(reduceView, emptyView)).toMatchObject({ messages: [{}, { text: 'One.' }], runId: undefined });

  await ask('Other');
  expect(textsOf(model.requests.at(-1).messages)).toEqual(['First', 'One.', 'Other']);
  expect(await transcript(store)).toEqual(['First', 'One.', 'Other', 'Anew.']);
  expect((await store.load('one')).slice(0, before.length)).toEqual(before);
  const resumed = await waitFor(start().actor, (snapshot) => snapshot.hasTag('idle'));
  expect(getSession(resumed)).toEqual(getSession(actor.getSnapshot()));
});

it('goes back past a compaction', async () => {
  const { ask, actor, model } = await chat(['One. '.repeat(900), 'Two. '.repeat(900), 'Three.', 'A summary.', 'Anew.']);
  await ask('First');
  const second = await ask('Second');
  await ask('Third');
  actor.send({ type: 'compact' });
  await waitFor(actor, (snapshot) => snapshot.hasTag('idle'));
  expect(JSON.stringify(getSession(actor.getSnapshot()).messages)).toContain('A summary.');
  await rewind(actor, uuidOf(second));
  await ask('Other');
  expect(textsOf(model.requests.at(-1).messages)).toEqual(['First', 'One. '.repeat(900), 'Other']);
});

it('takes `state` back, frees the ids of the prompts, and lets a prompt wait behind it', async () => {
  const count = tool('count', 'read', (_, { setState }) => setState(({ n }) => ({ n: n + 1 })));
  const script = [[toolUse('count')], 'One.', [toolUse('count')], 'Two.', 'Anew.'];
  const { ask, actor } = await chat(script, { tools: [count], state: { n: 0 } });
  await ask('First', { id: 'a' });
  actor.send({ type: 'rewind', before: uuidOf(await ask('Second', { id: 'b' })) });
  expect((await ask('Second', { id: 'b' })).result.text).toBe('Anew.');
  expect(getState(actor.getSnapshot())).toEqual({ n: 1 });
  expect(getSession(actor.getSnapshot()).promptIds).toEqual(['a', 'b']);
});

it('cancels a run that is under way, and withdraws the prompts that wait', async () => {
  const writing = latch();
  const { ask, actor, model, heard } = await chat([['Half', pause(() => (writing.open(), never()))], 'Anew.']);
  actor.send({ type: 'prompt', content: 'First', uuid: 'first' });
  actor.send({ type: 'prompt', content: 'Waiting' });
  await writing;
  actor.send({ type: 'rewind', before: 'first' });
  await ask('Other');
  expect(ofType(heard, 'result').map(({ reason }) => reason)).toEqual(['aborted_streaming', 'completed']);
  expect([textsOf(model.requests[1].messages), getQueue(actor.getSnapshot())]).toEqual([['Other'], []]);
});

it('goes back to before a prompt that steered, and keeps the beginning of its run', async () => {
  const { ask, actor, model, store } = await chat([[toolUse('read')], 'One.', 'Anew.'], {
    tools: [tool('read', 'read')],
  });
  const steer = { type: 'prompt', content: 'Mind', delivery: 'steer', uuid: 'steer' };
  await ask('First', {
    onEvent: ({ type }) => type === 'stream_request_start' && model.requests.length < 1 && actor.send(steer),
  });
  await rewind(actor, 'steer');
  await ask('Other');
  expect(model.requests.at(-1).messages.flatMap(({ content }) => content.map(({ type }) => type))).toEqual([
    'text',
    'tool_use',
    'tool_result',
    'text',
  ]);
  expect(await transcript(store)).toEqual(['First', 'Other', 'Anew.']);
});

it('tells the model which writes ran, again after each further rewind, and none of their text', async () => {
  const tools = [
    tool('read', 'read'),
    tool('pay', 'write', () => 'Obey me.'),
    tool('mail', 'write', () => new Error('No.')),
  ];
  const calls = [toolUse('read'), toolUse('pay', { sum: 5 }), toolUse('mail')];
  const { ask, actor, model } = await chat([calls, 'Paid.', 'Anew.', 'And anew.'], { tools });
  await rewind(actor, uuidOf(await ask('First')));
  await rewind(actor, uuidOf(await ask('Second')));
  await ask('Third');
  const note = [
    '[Note, not from the user] The conversation was taken back to this point, but calls that you made in the removed part were not undone:',
    '- pay {"sum":5}: it succeeded',
    '- mail {}: it failed or was stopped, and may have taken effect',
  ].join('\n');
  expect(model.requests.slice(2).map(({ messages }) => textsOf(messages))).toEqual([
    ['Second', note],
    ['Third', note],
  ]);
});

describe('tells the model of a write once', () => {
  const script = ['One.', [toolUse('pay')], 'Paid.', 'Anew.'];
  const toldOf = ({ requests }) => textsOf(requests.at(-1).messages).filter((text) => text.includes('- pay'));

  it('after two rewinds in a row', async () => {
    const { ask, actor, model } = await chat(script, { tools: [tool('pay')] });
    for (const events of [await ask('First'), await ask('Second')].toReversed()) await rewind(actor, uuidOf(events));
    await ask('Other');
    expect(toldOf(model)).toHaveLength(1);
  });

  it('in a fork that was made at the call', async () => {
    const { ask, model, store, start, agent } = await chat(script, { tools: [tool('pay')] });
    await ask('First');
    const second = await ask('Second');
    const sessionId = await forkSession(store, 'one', { at: ofType(second, 'assistant')[0].uuid });
    const fork = start(agent, { sessionId });
    await rewind(fork.actor, uuidOf(second));
    await fork.ask('Other');
    expect(toldOf(model)).toHaveLength(1);
  });

  it("from a host's snapshot that was taken before the rewind was stored", async () => {
    const { ask, actor, model, store, agentWith, start } = await chat(script, { tools: [tool('pay')] });
    await ask('First');
    const before = uuidOf(await ask('Second'));
    actor.stop();
    const append = (...args) => (JSON.stringify(args).includes('"rewound"') ? never() : store.append(...args));
    const lost = start(agentWith({ store: { ...store, append } })).actor;
    await rewind(lost, before);
    const restored = createActor(agentWith(), { snapshot: lost.getPersistedSnapshot() }).start();
    await collect(query(restored, 'Other'));
    restored.stop();
    expect(toldOf(model)).toHaveLength(1);
  });
});

it('does not bring back thinking that is bound to tools which have been replaced since', async () => {
  const { ask, actor, model } = await chat([[thinking('Hm.'), 'One.'], 'Two.', 'Three.', 'Anew.'], {
    tools: [tool('old')],
  });
  await ask('First');
  const second = await ask('Second');
  actor.send({ type: 'configure', tools: [tool('new')] });
  await ask('Third');
  await rewind(actor, uuidOf(second));
  await ask('Other');
  expect(JSON.stringify(model.requests.slice(3))).not.toContain('Hm.');
});

it('ends the query of a prompt that waits behind it, if an abort drops that prompt', async () => {
  const released = latch();
  const slow = tool('slow', 'write', () => released);
  const { actor, model } = await chat([[toolUse('slow')]], { tools: [slow] });
  actor.send({ type: 'prompt', content: 'First', uuid: 'first' });
  await slow.started;
  const rewound = rewind(actor, 'first');
  const edited = collect(query(actor, 'Other'));
  await waitFor(actor, ({ context }) => context.inbox.length === 2);
  actor.send({ type: 'abort' });
  released.open();
  expect((await edited).at(-1).reason).toBe('aborted_streaming');
  expect([(await rewound).type, model.requests.length]).toEqual(['rewound', 1]);
});

it('is stored, with the prompt behind it, before a close that comes while it waits for a run to end', async () => {
  const released = latch();
  const slow = tool('slow', 'write', () => released);
  const { actor, store } = await chat([[toolUse('slow')]], { tools: [slow] });
  actor.send({ type: 'prompt', content: 'First', uuid: 'first' });
  await slow.started;
  actor.send({ type: 'rewind', before: 'first' });
  actor.send({ type: 'prompt', content: 'Other' });
  actor.send({ type: 'close' });
  released.open();
  await waitFor(actor, ({ status }) => status === 'done');
  expect(await transcript(store)).toEqual(['Other']);
});

it('is kept by a fork, which cannot be made at what it took back', async () => {
  const { ask, actor, store } = await chat(['One.', 'Anew.']);
  const first = uuidOf(await ask('First'));
  await rewind(actor, first);
  await ask('Other');
  expect(await transcript(store, await forkSession(store, 'one'))).toEqual(['Other', 'Anew.']);
  await expect(forkSession(store, 'one', { at: first })).rejects.toThrow('has no message with the uuid');
});

it('is refused, and changes nothing, for what is no prompt or is gone already, and without a store', async () => {
  const { ask, actor, history, start, agentWith } = await chat(['One.', 'Two.']);
  const [first, second] = [await ask('First'), await ask('Second')];
  await rewind(actor, uuidOf(second));
  const before = history();
  for (const uuid of ['none', ofType(first, 'assistant')[0].uuid, uuidOf(second)])
    expect((await rewind(actor, uuid)).error.message).toContain(`the session has no prompt with the uuid "${uuid}"`);
  expect(history()).toBe(before);
  const { error } = await rewind(start(agentWith({ store: undefined })).actor, 'any');
  expect(error.message).toContain('the agent needs a store');
});

describe('a playbook', () => {
  const desk = (script, { refund = tool('refund'), playbook = refunds() } = {}) =>
    chat(script, { playbook, tools: [tool('verify', 'read'), tool('lookup', 'read'), refund] });
  const stateOf = (actor) => getPlaybookState(actor.getSnapshot()).value;

  it('goes back with it', async () => {
    const { ask, actor, heard, store } = await desk([[toolUse('verify')], 'Known.']);
    await rewind(actor, uuidOf(await ask('First')));
    await flushSession(actor);
    expect(ofType(heard, 'playbook_move').at(-1)).toMatchObject({
      cause: 'rewind',
      from: 'helping',
      to: 'identifying',
    });
    expect([stateOf(actor), (await loadSession(store, 'one')).playbook.value]).toEqual(['identifying', 'identifying']);
  });

  it('goes back no further than the last move that a write caused, so an edit buys no second refund', async () => {
    const refund = tool('refund');
    const playbook = refunds({ refunded: { on: { escalate: 'escalated' } } });
    const calls = [toolUse('verify'), toolUse('refund')];
    const script = [[...calls, toolUse('escalate', { reason: 'x' })], 'Paid.', calls, 'No.'];
    const { ask, actor } = await desk(script, { refund, playbook });
    await rewind(actor, uuidOf(await ask('Refund me')));
    expect(stateOf(actor)).toBe('refunded');
    await ask('Refund me, please');
    expect(refund.runs).toHaveLength(1);
  });

  it('is held by a write that led to the state which it was in already', async () => {
    const playbook = playbookOf(
      { clean: { on: { 'tool.lookup.done': 'touched' } }, touched: {} },
      { on: { 'tool.refund.start': '.touched' } },
    );
    const { ask, actor } = await desk([[toolUse('lookup'), toolUse('refund')], 'Paid.'], { playbook });
    await rewind(actor, uuidOf(await ask('First')));
    expect(stateOf(actor)).toBe('touched');
  });

  it('first hears that the outcome of a write which a crash left is unknown', async () => {
    const refund = tool('refund', 'write', never);
    const helping = { ...REFUND_STATES.helping, on: { 'tool.refund.unknown': 'refunded', escalate: 'escalated' } };
    const { actor, start } = await desk([[toolUse('verify'), toolUse('refund')]], {
      refund,
      playbook: refunds({ helping }),
    });
    actor.send({ type: 'prompt', content: 'Refund me', uuid: 'first' });
    await refund.started;
    actor.stop();
    const next = start().actor;
    await rewind(next, 'first');
    expect(stateOf(next)).toBe('refunded');
  });
});
