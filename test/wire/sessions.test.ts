import { describe, expect, it, vi } from 'vitest';
import { toPromise, waitFor } from 'xstate';
import { forkSession, getPendingApprovals, getPhase, getQueue, loadSession, memoryStore } from '../../src/index.ts';
import { faults, pause, reply, toolUse, unclosed } from '../../src/testing/index.ts';
import { latch, never, ofType, open, resultsIn, tool, untilAborted } from '../support/session.ts';

const input = { sessionId: 's' };
const resumed = { rules: { resumed: true } };
const phase = (actor, name) => waitFor(actor, (snapshot) => getPhase(snapshot) === name);
const contents = (request) =>
  request.messages.flatMap(({ content }) => content).flatMap((b) => (b.type === 'tool_result' ? [b.content] : []));
const close = (actor) => (actor.send({ type: 'close' }), toPromise(actor));

/** A store whose appends go through `around`, which is given the real append to call. */
function wrapped(around, store = memoryStore()) {
  const append = (id, position, record) =>
    around(
      () => store.append(id, position, record),
      record.entries.map(({ type }) => type),
    );
  return { load: (id) => store.load(id), list: () => store.list(), delete: (id) => store.delete(id), append };
}

describe('write ordering', () => {
  it('holds the request and each write for the store, and never the stream', async () => {
    const log = [];
    const textSeen = latch();
    const store = wrapped(async (append, types) => {
      if (types.includes('configured')) await textSeen;
      await append();
      log.push(...types.filter((type) => ['delivered', 'replied', 'started'].includes(type)));
    });
    const script = (_, { index }) => {
      log.push('request');
      // This append stays open until text has come through.
      if (index === 0) session.actor.send({ type: 'configure', model: 'next' });
      return index === 0 ? ['Live', toolUse('write')] : 'Done';
    };
    const session = await open(script, { store, tools: [tool('write', 'write', () => log.push('write'))] }, { input });
    await session.ask('Go', { onEvent: ({ event }) => event?.delta?.text === 'Live' && textSeen.open() });
    expect(log).toEqual(['delivered', 'request', 'replied', 'started', 'write', 'request', 'replied']);
  });

  it.each(['delivered', 'replied', 'started'])(
    'stops before any further effect when "%s" cannot be stored, and loses nothing',
    async (type) => {
      let isFull = true;
      const store = wrapped((append, types) =>
        isFull && types.includes(type) ? Promise.reject(new Error('disk full')) : append(),
      );
      const write = tool('write', 'write');
      const { ask, messages, model } = await open(
        (_, { index }) => (index === 0 && isFull ? [toolUse('write')] : 'Fine'),
        { store, tools: [write] },
        { input },
      );
      expect((await ask('Go')).result.error).toEqual({
        kind: 'store',
        message: 'The session could not be stored: disk full',
      });
      expect([write.runs, model.requests.length]).toEqual([[], type === 'delivered' ? 0 : 1]);
      isFull = false;
      await ask('Again');
      expect((await loadSession(store, 's')).messages).toEqual(messages());
    },
  );

  it('is not harmed by an acknowledgement that gets lost', async () => {
    let losses = 1;
    const store = wrapped((append) => append().then(() => losses-- > 0 && Promise.reject(new Error('timeout'))));
    const { ask } = await open(['Fine'], { store }, { input });
    await ask('Go');
    expect((await ask(undefined)).result.text).toBe('Fine');
    expect((await loadSession(store, 's')).transcript).toHaveLength(2);
  });

  it('ends a cancelled run even though the store hangs', async () => {
    const { ask, actor } = await open([], { store: wrapped(never), cancelGraceMs: 10 }, { input });
    expect((await ask('Go', { onEvent: () => actor.send({ type: 'abort' }) })).result.reason).toBe('aborted_streaming');
  });
});

describe('resuming', () => {
  it('appends nothing for an actor that only reads, and seeds only a new session', async () => {
    const store = memoryStore();
    const seeded = (words) => ({ ...input, messages: [{ role: 'user', content: words }] });
    const { actor, agent, start } = await open(['Fine'], { store }, { input: seeded('Unused') });
    await close(actor);
    expect(await store.list()).toEqual([]);
    await start(agent, seeded('Seed')).ask(undefined);
    const later = start(agent, seeded('Ignored'));
    await phase(later.actor, 'idle');
    expect(later.history()).toMatch(/^[^I]*Seed.*Fine/);
  });

  it('keeps finished results, runs reads and idempotent calls again, and never a started write', async () => {
    let hangs = true;
    const maybe = () => (hangs ? never() : 'again');
    const [done, ...stuck] = [
      tool('done', 'write'),
      ...['read', 'idempotent', 'write'].map((effect) => tool(effect, effect, maybe, { concurrent: true })),
    ];
    const calls = [done, ...stuck].map(({ name }) => toolUse(name));
    const first = await open([calls, 'Done'], { store: memoryStore(), tools: [done, ...stuck] }, { input });
    first.actor.send({ type: 'prompt', content: 'Go' });
    await vi.waitFor(() => expect(stuck.map(({ runs }) => runs.length)).toEqual([1, 1, 1]));
    first.actor.stop();
    hangs = false;
    const second = first.start();
    const resuming = phase(second.actor, 'resuming');
    await second.ask(undefined, resumed);
    await resuming;
    expect(contents(first.model.requests[1])).toEqual([
      'ok',
      'again',
      'again',
      expect.stringMatching(/^Outcome unknown/),
    ]);
    expect([done, ...stuck].map(({ runs }) => runs.length)).toEqual([1, 2, 2, 1]);
  });

  it('hands work over with a background abort', async () => {
    const read = tool('read', 'read', (input, context) =>
      read.runs.length > 1 ? 'read' : (context.progress(0), untilAborted(input, context)),
    );
    const write = tool('write', 'write');
    const { actor, start, model } = await open(
      [[toolUse('read'), toolUse('write')], 'Done', 'Queued'],
      { store: memoryStore(), tools: [read, write] },
      { input },
    );
    for (const content of ['Go', 'Next']) actor.send({ type: 'prompt', content });
    await phase(actor, 'toolExecuting');
    await vi.waitFor(() => expect(read.runs).toHaveLength(1));
    actor.send({ type: 'abort', reason: 'background' });
    await phase(actor, 'aborted');
    const second = start();
    await second.ask(undefined, resumed);
    await phase(second.actor, 'idle');
    expect([contents(model.requests[1]), write.runs.length]).toEqual([['read', 'ok'], 1]);
    expect(second.history()).toMatch(/Done.*Next.*Queued/);
  });

  it('answers open calls before a new prompt, without running them', async () => {
    const write = tool('write', 'write', never);
    const { actor, start, model } = await open(
      [[toolUse('write'), toolUse('write')], 'Fine'],
      { store: memoryStore(), tools: [write] },
      { input },
    );
    actor.send({ type: 'prompt', content: 'Go' });
    await vi.waitFor(() => expect(write.runs).toHaveLength(1));
    actor.stop();
    await start().ask('Never mind', resumed);
    expect([contents(model.requests[1]), write.runs.length]).toEqual([
      [expect.stringMatching(/^Outcome unknown/), expect.stringMatching(/^Not completed/)],
      1,
    ]);
  });

  it('keeps configure, prompt ids and waiting prompts, and no tombstoned output', async () => {
    const tools = [tool('read', 'read'), tool('write', 'write')];
    const first = await open(
      [faults.cut('Stale'), 'One', [unclosed('Hm'), pause(never)], 'Two', 'Three'],
      { store: memoryStore(), tools },
      { input },
    );
    first.actor.send({ type: 'configure', model: 'next', system: 'New', tools: ['read'] });
    await first.ask('1', { id: 'a' });
    for (const id of ['b', 'c']) first.actor.send({ type: 'prompt', content: id, id });
    await vi.waitFor(() => expect(first.model.requests).toHaveLength(3));
    first.actor.stop();
    const second = first.start();
    await second.ask('1', { id: 'a' });
    expect(getQueue(second.actor.getSnapshot()).map(({ id }) => id)).toEqual(['c']);
    expect((await second.ask('c', { id: 'c' })).result.text).toBe('Three');
    const last = first.model.requests.at(-1);
    expect([last.model, last.system[0].text, last.tools.length, last.messages.length]).toEqual(['next', 'New', 1, 5]);
    expect(second.history()).not.toContain('Stale');
  });

  it.each([
    ['max_turns', { maxTurns: 3 }],
    ['max_budget', { maxCostUsd: 2.5, prices: { 'claude-main': { input: 0, output: 1 } } }],
  ])('reaches %s however often the run changes hands', async (reason, limits) => {
    const script = () => reply([toolUse('write')], { usage: { output_tokens: 1e6 } });
    const options = {
      ...limits,
      store: memoryStore(),
      tools: [tool('write', 'write')],
      canUseTool: () => 'ask',
      contextWindow: 1e8,
    };
    const { start, model, actor: first } = await open(script, options, { input });
    const reasons = [];
    first.send({ type: 'prompt', content: 'Go' });
    for (let [actor, turn] = [first, 0]; turn < 3; turn++) {
      const [{ toolUseId }] = getPendingApprovals(await phase(actor, 'awaitingApproval'));
      await close(actor);
      actor = start().actor;
      actor.on('result', (result) => reasons.push(result.reason));
      actor.send({ type: 'approve', toolUseId });
    }
    await vi.waitFor(() => expect([reasons.at(-1), model.requests.length]).toEqual([reason, 3]));
  });

  it('fails the loser of two actors before it runs a tool', async () => {
    const write = tool('write', 'write');
    const first = await open(
      (_, { results }) => (results.length ? 'Done' : [toolUse('write')]),
      { store: memoryStore(), tools: [write] },
      { input },
    );
    const second = first.start();
    await Promise.all([first, second].map(({ actor }) => phase(actor, 'idle')));
    const runs = await Promise.all([first.ask('A'), second.ask('B')]);
    expect([runs.map(({ result }) => result.error?.code), write.runs.length]).toEqual([[undefined, 'conflict'], 1]);
  });

  it('fails each prompt while the journal cannot be read, and then recovers', async () => {
    const store = wrapped((append) => append());
    store.load = vi
      .fn(store.load)
      .mockRejectedValueOnce(new Error('line 3 is damaged'))
      .mockRejectedValueOnce(new Error('still'));
    const { ask, actor } = await open(['Fine'], { store }, { input });
    await phase(actor, 'failed');
    expect((await ask('Go')).result.error.message).toBe('The session could not be read: still');
    expect((await ask('Go')).result.text).toBe('Fine');
  });
});

describe('approvals', () => {
  async function asking(options = {}) {
    const write = tool('write', 'write', ({ path }) => `wrote ${path}`, {
      inputSchema: { type: 'object', required: ['path'] },
    });
    const canUseTool = ({ input }) => (input.path === 'secret' ? { decision: 'deny', message: 'Not there.' } : 'ask');
    const script = [[toolUse('write', { path: 'a' }, { id: 'call' })], 'Done'];
    return {
      write,
      ...(await open(
        script,
        { store: memoryStore(), tools: [write], canUseTool, toolTimeoutMs: 20, ...options },
        { input },
      )),
    };
  }

  it.each([
    [{ type: 'approve' }, /^wrote a$/, 'approved'],
    [
      { type: 'approve', input: { path: 'b' } },
      /The approval changed this call's input to \{"path":"b"\}\n\nwrote b$/,
      'approved',
    ],
    // The invalid edit is refused, so the plain approval that follows it counts.
    [{ type: 'approve', input: {} }, /^wrote a$/, 'approved'],
    [{ type: 'approve', input: { path: 'secret' } }, /^Permission denied.*Not there/, 'approved'],
    [{ type: 'deny', message: 'Use b.' }, /^Permission denied.*Use b/, 'denied'],
    [{ type: 'abort' }, /^Never started/, 'withdrawn'],
  ])('takes %j, here or days later in another actor', async (answer, expected, outcome) => {
    for (const isLater of [false, true]) {
      const first = await asking();
      first.actor.send({ type: 'prompt', content: 'Go' });
      await phase(first.actor, 'awaitingApproval');
      await (isLater ? close(first.actor) : new Promise((done) => setTimeout(done, 40)));
      const { actor } = isLater ? first.start() : first;
      const events = [];
      actor.on('*', (event) => events.push(event));
      await waitFor(actor, (snapshot) => getPendingApprovals(snapshot)[0]?.input.path === 'a');
      for (const command of [
        { type: 'approve', toolUseId: 'stray' },
        { ...answer, toolUseId: 'call' },
        { type: 'approve', toolUseId: 'call' },
      ])
        actor.send(command);
      await waitFor(actor, (snapshot) => !snapshot.matches('running'));
      expect(resultsIn(events).map(({ content }) => content)).toEqual([expect.stringMatching(expected)]);
      expect([ofType(events, 'approval_resolved').map((e) => e.outcome), ofType(events, 'approval_request')]).toEqual([
        [outcome],
        [],
      ]);
    }
  });

  it.each([
    ['throws', () => JSON.parse('{')],
    ['answers true', () => true],
    ['answers nothing', () => {}],
  ])('denies when the policy %s', async (_, canUseTool) => {
    const { ask, write } = await asking({ canUseTool });
    expect([resultsIn(await ask('Go'))[0].content, write.runs]).toEqual([
      expect.stringMatching(/^Permission denied/),
      [],
    ]);
  });

  it('asks about a read only once its reply is stored', async () => {
    const script = [faults.cut([toolUse('read'), pause(50)]), 'Done'];
    const { ask } = await open(script, { tools: [tool('read', 'read')], canUseTool: () => 'ask' });
    expect(ofType(await ask('Go'), 'approval_request')).toEqual([]);
  });
});

it('forks from any earlier message, with its calls answered and the original untouched', async () => {
  const [store, write] = [memoryStore(), tool('write', 'write')];
  const messages = [
    { role: 'user', content: 'Old' },
    { role: 'assistant', content: 'Older' },
  ];
  const script = (_, { index }) => (index === 0 ? ['Writing', toolUse('write')] : 'Done');
  const { ask, agent, start } = await open(script, { store, tools: [write] }, { input: { ...input, messages } });
  await ask('Go');
  const original = await loadSession(store, 's');
  const lengths = [];
  for (const { uuid } of original.transcript) {
    const fork = start(agent, { sessionId: await forkSession(store, 's', { at: uuid }) });
    await fork.ask('Elsewhere');
    lengths.push(fork.messages().length - 2);
  }
  expect([lengths, write.runs.length, await loadSession(store, 's')]).toEqual([[1, 2, 3, 5, 5, 5, 6], 1, original]);
  await expect(forkSession(store, 's', { at: 'nope' })).rejects.toThrow(/no message with the uuid "nope"/);
  await expect(forkSession(store, 's', { sessionId: 's' })).rejects.toThrow(/exists already/);
});
