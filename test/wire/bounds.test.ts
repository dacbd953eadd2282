import { describe, expect, it, vi } from 'vitest';
import { createActor, toPromise } from 'xstate';
import { agentTool, createAgent, getQueue, memoryStore } from '../../src/index.ts';
import { faults, pause, reply, thinking, toolUse } from '../../src/testing/index.ts';
import { latch, MODEL, never, ofType, open, resultsIn, tool, untilAborted } from '../support/session.ts';

const notesIn = (events) => events.filter(({ synthetic }) => synthetic).map(({ message }) => message.content[0].text);

describe('a forced tool choice', () => {
  it.each([{ type: 'any' }, { type: 'tool', name: 'mail' }])(
    'holds for the first request of each prompt: $type',
    async (choice) => {
      const mail = tool('mail', 'write');
      const script = ({ tool_choice }) => (tool_choice.type === 'auto' ? 'Sent' : [toolUse('mail')]);
      const { ask, model } = await open(script, {
        tools: [mail],
        params: { tool_choice: { ...choice, disable_parallel_tool_use: true } },
      });
      await ask('One');
      await ask('Two');
      expect(model.requests.map(({ tool_choice }) => tool_choice.type)).toEqual([
        choice.type,
        'auto',
        choice.type,
        'auto',
      ]);
      expect(model.requests[1].tool_choice.disable_parallel_tool_use).toBe(true);
    },
  );
});

describe('rounds that repeat', () => {
  const cycle =
    (period) =>
    (_, { index }) => [toolUse('look', { n: index % period })];

  it.each([1, 2, 4])('get a note after four cycles of %i, and end the run after ten', async (period) => {
    const look = tool('look', 'read');
    const { ask } = await open(cycle(period), { tools: [look] });
    const events = await ask('Go');
    expect(events.result).toMatchObject({ reason: 'error', error: { kind: 'repeating' } });
    expect(look.runs).toHaveLength(period * 10);
    expect(notesIn(events)).toEqual([expect.stringContaining('same calls 4 times')]);
  });

  it('count as equal when only the words of their errors differ', async () => {
    const look = tool('look', 'read', () => Promise.reject(new Error(`Request ${look.runs.length} failed`)));
    const { ask } = await open(cycle(1), { tools: [look] });
    expect((await ask('Go')).result.error.kind).toBe('repeating');
  });

  it.each([
    ['a write that returns a new id each time', (id = 0) => tool('look', 'write', () => ({ id: id++ }))],
    ['a tool that polls and always fails', () => tool('look', 'read', () => Promise.reject('No'), { polls: true })],
  ])('end the run with %s', async (_, make) => {
    const look = make();
    const { ask } = await open(cycle(1), { tools: [look], maxTurns: 15 });
    expect([(await ask('Go')).result.error?.kind, look.runs.length]).toEqual(['repeating', 10]);
  });

  it.each(['read', 'write'])('still count when compaction removes them: a %s', async (effect) => {
    const look = tool('look', effect, () => 'word '.repeat(2_000));
    const script = (_, { isSummary }) => (isSummary ? 'Summary' : [toolUse('look')]);
    const { ask } = await open(script, {
      tools: [look],
      contextWindow: 20_000,
      compaction: { threshold: 6_000 },
      maxTurns: 15,
    });
    const events = await ask('Go');
    expect(events.some(({ type }) => type === 'compaction')).toBe(true);
    expect([events.result.error?.kind, look.runs.length]).toEqual(['repeating', 10]);
  });

  it.each([
    ['a write that polls', (count = 0) => tool('look', 'write', () => `step ${count++}`, { polls: true })],
    ['a tool that polls', () => tool('look', 'read', () => 'pending', { polls: true })],
    ['results that differ', (count = 0) => tool('look', 'read', () => `page ${count++}`)],
  ])('go on with %s', async (_, make) => {
    const { ask } = await open(cycle(1), { tools: [make()], maxTurns: 15 });
    const events = await ask('Go');
    expect([events.result.reason, notesIn(events)]).toEqual(['max_turns', []]);
  });
});

describe('maxRequests', () => {
  it('counts retries, and starts afresh with each run', async () => {
    const { ask, model } = await open(() => faults.overloaded(), { maxRequests: 3 });
    expect([(await ask('One')).result.reason, model.requests.length]).toEqual(['max_requests', 3]);
    expect([(await ask('Two')).result.reason, model.requests.length]).toEqual(['max_requests', 6]);
  });

  it('holds for a run with all of its sub-agents, also when they run at once', async () => {
    const script = (_, { index }) => [1, 2, 3].map((n) => toolUse('sub', { prompt: `${index} ${n}` }));
    const tools = () => [
      agentTool({ name: 'sub', description: 'Helps', concurrent: true, agent: createAgent({ model: MODEL, tools }) }),
    ];
    const { ask, model } = await open(script, { tools, maxRequests: 20 });
    expect((await ask('Go')).result.reason).toBe('max_requests');
    expect(model.requests).toHaveLength(20);
  });
});

describe('a reply with nothing usable', () => {
  it.each([
    ['no blocks', []],
    ['blank text', [' \n']],
    ['only thinking', [thinking('Hm')]],
    [
      'only a server call and its result',
      [
        { type: 'server_tool_use', id: 'srvtoolu_1', name: 'web_search', input: {} },
        { type: 'web_search_tool_result', tool_use_id: 'srvtoolu_1', content: [] },
      ],
    ],
    ['only an unknown block', [{ type: 'hologram' }]],
    ['a stop for calls, and none', reply([], { stopReason: 'tool_use' })],
  ])('is asked for again with a note: %s', async (_, empty) => {
    const { ask } = await open([empty, 'Answer']);
    const events = await ask('Go');
    expect(events.result.reason).toBe('completed');
    expect(events.result.text.trim()).toBe('Answer');
    expect(notesIn(events)).toEqual([expect.stringContaining('no answer')]);
  });

  it('fails the run if it keeps coming', async () => {
    const { ask, model } = await open(() => []);
    expect((await ask('Go')).result).toMatchObject({ reason: 'error', error: { kind: 'empty_reply' } });
    expect(model.requests).toHaveLength(4);
  });

  it('is fine at the end of an answer that was cut', async () => {
    const { ask } = await open([faults.maxTokens('All of it'), []]);
    expect((await ask('Go')).result).toMatchObject({ reason: 'completed', text: 'All of it' });
  });
});

describe('a write that ignores its signal', () => {
  const script = (request) => {
    const last = request.messages.at(-1).content.at(-1);
    return last.type === 'text' ? [toolUse(last.text)] : 'Done';
  };

  it('holds back the writes of the next actor of its session', async () => {
    const end = latch();
    const [slow, save] = [tool('slow', 'write', () => end), tool('save', 'write')];
    const session = await open(script, { tools: [slow, save], store: memoryStore() }, { input: { sessionId: 's' } });
    void session.ask('slow', { rules: { stopped: true } }).catch(() => {});
    await slow.started;
    session.actor.stop();
    const next = session.start();
    const second = next.ask('save', { rules: { resumed: true } });
    const waits = () => Object.values(next.actor.getSnapshot().children.turn?.getSnapshot().children ?? {});
    await vi.waitFor(() => expect(waits().map((call) => call.getSnapshot().value)).toEqual(['awaitingEarlierWrites']));
    expect(save.runs).toEqual([]);
    end.open();
    expect(ofType(await second, 'late_outcome')).toMatchObject([{ name: 'slow', isError: false }]);
    expect(save.runs).toEqual([]);
  });

  it('fails the run that waited for it in vain, and blocks no later one', async () => {
    const [hung, save] = [tool('hung', 'write', never, { timeoutMs: 1 }), tool('save', 'write')];
    const { ask } = await open(script, { tools: [hung, save], cancelGraceMs: 1, lingeringWriteWaitMs: 5 });
    await ask('hung');
    const blocked = await ask('save');
    expect(blocked.result.error.kind).toBe('write_still_running');
    expect(resultsIn(blocked)[0].content).toMatch(/^Never started/);
    expect(save.runs).toEqual([]);
    expect([(await ask('save')).result.reason, save.runs.length]).toEqual(['completed', 1]);
  });
});

describe('a query that waits', () => {
  it('withdraws its prompt and ends when the run ahead of it fails', async () => {
    const { ask, actor } = await open([faults.status(403, 'permission_error', 'No')]);
    const [, second] = await Promise.all([ask('One'), ask('Two')]);
    expect(second.result).toMatchObject({ reason: 'error', error: { kind: 'earlier_run' } });
    expect(getQueue(actor.getSnapshot())).toEqual([]);
  });

  it('withdraws its prompt and ends when the run ahead of it is cancelled', async () => {
    const wait = tool('wait', 'read', untilAborted);
    const { ask, actor } = await open([[toolUse('wait'), pause(never)]], { tools: [wait] });
    const both = Promise.all([ask('One'), ask('Two')]);
    await wait.started;
    actor.send({ type: 'abort' });
    expect((await both)[1].result.reason).toBe('aborted_streaming');
    expect(getQueue(actor.getSnapshot())).toEqual([]);
  });

  it('does not take up a cancelled run for a repeat of its id', async () => {
    const pay = tool('pay', 'write', () => (session.actor.send({ type: 'abort' }), 'Paid'));
    const session = await open(() => [toolUse('pay')], { tools: [pay] });
    const first = await session.ask('Pay', { id: 'once' });
    expect((await session.ask('Pay', { id: 'once' })).result.reason).toBe(first.result.reason);
    expect(session.model.requests).toHaveLength(1);
  });
});

describe('close', () => {
  it.each(['load', 'append'])('ends with an error on a store whose %s hangs', async (method) => {
    const asked = latch();
    const store = { ...memoryStore(), [method]: () => (asked.open(), never()) };
    const actor = createActor(createAgent({ model: MODEL, store, closeWaitMs: 5 })).start();
    actor.send({ type: 'prompt', content: 'Go' });
    await asked;
    actor.send({ type: 'close' });
    expect((await toPromise(actor)).error).toMatchObject({ kind: 'store', code: 'timeout' });
  });
});

describe('a lasting lack of capacity', () => {
  it.each([
    [503, 'api_error', 3],
    [429, 'rate_limit_error', 5],
  ])('reaches the fallback model: %i', async (status, type, tries) => {
    const script = ({ model }) => (model === MODEL ? faults.status(status, type, 'Busy') : 'Hi');
    const { ask, model } = await open(script, { fallbackModel: 'claude-spare' });
    const events = await ask('Go');
    expect([events.result.reason, model.requests.length]).toEqual(['completed', tries + 1]);
    expect(ofType(events, 'fallback')).toMatchObject([{ kind: 'model', to: 'claude-spare' }]);
  });
});
