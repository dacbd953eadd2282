import { describe, expect, it, vi } from 'vitest';
import { getPhase, getQueue, query } from '../../src/index.ts';
import { faults, pause, reply, text, thinking, toolUse, unclosed } from '../../src/testing/index.ts';
import { collect, latch, never, ofType, open, resultsIn, tool, untilAborted } from '../support/session.ts';

const abortOn = (actor, when, reason) => ({ onEvent: (event) => when(event) && actor.send({ type: 'abort', reason }) });
const liveText = (words) => (event) => event.event?.delta?.text === words;
const prompts = (request) =>
  request.messages.filter(({ role }) => role === 'user').flatMap(({ content }) => content.flatMap((b) => b.text ?? []));
const hangs = (words = 'Seen') => [unclosed(words), pause(never)];

describe('abort', () => {
  it('charges a reply that was not streamed, when it is aborted between its blocks', async () => {
    const script = [
      faults.cut('Half', { usage: { input_tokens: 100 } }),
      reply([text('One'), text('Two')], { usage: { input_tokens: 2000 } }),
    ];
    const { ask, actor } = await open(script);
    actor.on('assistant', ({ message }) => message.content[0].text === 'One' && actor.send({ type: 'abort' }));
    const { result } = await ask('Go');
    expect([result.reason, result.text, result.usage.input_tokens]).toEqual(['aborted_streaming', 'One', 2100]);
  });

  it('keeps the text that the user saw, and answers calls truthfully', async () => {
    const [read, write] = [tool('read', 'read', untilAborted), tool('write', 'write')];
    const { ask, actor, messages, model } = await open(
      [[toolUse('read'), toolUse('write'), pause(read.started), ...hangs()], 'Fine'],
      { tools: [read, write] },
    );
    const events = await ask('Go', abortOn(actor, liveText('Seen')));
    expect(events.result).toMatchObject({ reason: 'aborted_streaming', text: 'Seen' });
    expect(resultsIn(events).map(({ content }) => content)).toEqual([
      expect.stringMatching(/^Interrupted while running because the user cancelled/),
      expect.stringMatching(/^Never started/),
    ]);
    expect([messages()[1].content.at(-1), write.runs, actor.getSnapshot().value]).toEqual([
      text('Seen'),
      [],
      'aborted',
    ]);
    await vi.waitFor(() => expect(model.open).toBe(0));
    expect((await ask('Again')).result.text).toBe('Fine');
  });

  it.each([{}, { canUseTool: vi.fn(() => 'allow') }])(
    'runs no write and no policy after an abort on the reply',
    async (more) => {
      const write = tool('write', 'write');
      const { actor, ask } = await open([[toolUse('write'), pause(20), 'Written.']], { tools: [write], ...more });
      actor.on('reply', () => actor.send({ type: 'abort' }));
      expect(resultsIn(await ask('Go'))).toMatchObject([{ content: expect.stringMatching(/^Never started/) }]);
      expect([write.runs, more.canUseTool?.mock.calls ?? []]).toEqual([[], []]);
    },
  );

  it('keeps a text block whose last delta made a listener abort', async () => {
    const { ask, actor, history } = await open([reply(['Seen', pause(never)])]);
    actor.on('stream_event', ({ event }) => event.type === 'content_block_stop' && actor.send({ type: 'abort' }));
    await ask('Go');
    expect(history().match(/Seen/g)).toHaveLength(1);
  });

  it('drops thinking and server calls that nothing follows', async () => {
    const search = { type: 'server_tool_use', id: 'srvtoolu_1', name: 'web_search', input: {} };
    const { ask, actor, messages } = await open([[thinking('Hm'), search, pause(never)], 'Fine']);
    const events = await ask(
      'Go',
      abortOn(actor, (event) => event.message?.content?.[0].type === 'server_tool_use' && event.type === 'assistant'),
    );
    expect([ofType(events, 'tombstone').length, messages().length]).toEqual([2, 1]);
    expect((await ask('Again')).result.text).toBe('Fine');
  });

  it.each([
    [
      'finishes in time',
      (_, { signal }) => new Promise((done) => signal.addEventListener('abort', () => done('Saved'))),
      /^Saved$/,
    ],
    ['stops', untilAborted, /^Interrupted while running.*may have partly taken effect/],
    ['ignores its signal', never, /^Outcome unknown/],
  ])('says what is known of a write that %s', async (_, run, expected) => {
    const write = tool('write', 'write', (input, context) => (context.progress(0), run(input, context)));
    const { ask, actor } = await open([[toolUse('write')]], { tools: [write], cancelGraceMs: 30 });
    const events = await ask(
      'Go',
      abortOn(actor, ({ type }) => type === 'progress'),
    );
    expect(events.result.reason).toBe('aborted_tools');
    expect(resultsIn(events)[0].content).toMatch(expected);
  });

  it('ends a backoff, with no retry and no fallback', async () => {
    const { ask, actor, model } = await open([faults.rateLimited({ retryAfterMs: 50_000 })], {
      fallbackModel: 'spare',
    });
    const { result } = await ask(
      'Go',
      abortOn(actor, ({ type }) => type === 'retry'),
    );
    expect([result.reason, result.error, model.requests.length]).toEqual(['aborted_streaming', undefined, 1]);
  });

  it('ends a run whose factory hangs', async () => {
    const { ask, actor } = await open([], { tools: never });
    expect(
      (
        await ask(
          'Go',
          abortOn(actor, ({ type }) => type === 'user'),
        )
      ).result.reason,
    ).toBe('aborted_streaming');
  });

  it("aborts the right run when a listener that comes first aborts a query's signal", async () => {
    const write = tool('write', 'write');
    const { ask, actor } = await open(['Two', 'Three'], { tools: [write] });
    const abortingOn = (type) => {
      const controller = new AbortController();
      const listener = actor.on(type, () => (listener.unsubscribe(), controller.abort()));
      return { signal: controller.signal };
    };
    expect((await ask('One', abortingOn('user'))).map(({ type, reason }) => reason ?? type)).toEqual([
      'user',
      'aborted_streaming',
    ]);
    const runs = await Promise.all([ask('Two', abortingOn('result')), ask('Three')]);
    expect(runs.map(({ result }) => result.text)).toEqual(['Two', 'Three']);
    expect(() => query(actor, 'Four', { signal: new AbortController() })).toThrow(
      'options.signal must be an AbortSignal.',
    );
  });

  it('closes while a factory hangs, and closes its tools when they come', async () => {
    const [asked, made, closed] = [latch(), latch(), latch()];
    const { actor } = await open([], { tools: () => (asked.open(), made) });
    actor.send({ type: 'prompt', content: 'Go' });
    await asked;
    actor.send({ type: 'close' });
    await vi.waitFor(() => expect(actor.getSnapshot().value).toBe('closed'));
    made.open([tool('read', 'read', undefined, { close: () => closed.open('closed') })]);
    expect(await closed).toBe('closed');
  });

  it('sends nothing for a signal that is aborted already', async () => {
    const { ask, messages } = await open([]);
    expect([(await ask('Go', { signal: AbortSignal.abort() })).result.reason, messages()]).toEqual([
      'aborted_streaming',
      [],
    ]);
  });

  it('goes on from the kept text when asked to continue', async () => {
    const { ask, actor, model } = await open([hangs(), 'The rest']);
    await ask('Go', abortOn(actor, liveText('Seen')));
    expect((await ask(undefined)).result.text).toBe('The rest');
    expect(prompts(model.requests[1]).at(-1)).toMatch(/was interrupted/);
  });
});

describe('prompts during a run', () => {
  it('gives two queries on one actor each its own run', async () => {
    const { ask } = await open(['First', 'Second']);
    const [one, two] = await Promise.all([ask('One'), ask('Two')]);
    expect([one.result.text, two.result.text]).toEqual(['First', 'Second']);
    expect([one, two].map((events) => new Set(events.map(({ runId }) => runId)).size)).toEqual([1, 1]);
    expect(one.result.runId).not.toBe(two.result.runId);
  });

  it("steers after the round's results, within the same run", async () => {
    let steered: Promise<{ result: unknown }>;
    const read = tool('read', 'read', async () => {
      steered = session.ask('Left', { delivery: 'steer' });
      await vi.waitFor(() => expect(getQueue(session.actor.getSnapshot())).toHaveLength(1));
    });
    const session = await open([[toolUse('read')], 'Turned'], { tools: [read] });
    const { result } = await session.ask('Go');
    expect((await steered).result).toEqual(result);
    expect(session.model.requests[1].messages.slice(2).map(({ content }) => content[0].type)).toEqual([
      'tool_result',
      'text',
    ]);
  });

  it('interrupts, ahead of prompts that wait', async () => {
    const { ask, actor, model } = await open([hangs(), 'B', 'C']);
    const streaming = latch();
    const first = ask('Go', { onEvent: (event) => liveText('Seen')(event) && streaming.open() });
    await streaming;
    const runs = await Promise.all([first, ask('Later'), ask('Now', { delivery: 'interrupt' })]);
    expect(runs.map(({ result }) => result.reason)).toEqual(['aborted_streaming', 'completed', 'completed']);
    expect([prompts(model.requests[2]), getPhase(actor.getSnapshot())]).toEqual([['Go', 'Now', 'Later'], 'idle']);
  });

  it.each([
    ['a cancel', hangs()],
    ['a failure', faults.status(403, 'permission_error', 'No')],
  ])('holds waiting prompts after %s, until continue', async (_, step) => {
    const { ask, actor, model } = await open([step, 'Answer']);
    const first = ask('Go', abortOn(actor, liveText('Seen')));
    actor.on(
      'stream_request_start',
      () => model.requests.length === 0 && actor.send({ type: 'prompt', content: 'Held' }),
    );
    await first;
    actor.send({ type: 'compact' });
    await vi.waitFor(() => expect(actor.getSnapshot().value).toBe('idle'));
    expect([getQueue(actor.getSnapshot()).length, model.requests.length]).toEqual([1, 1]);
    expect((await ask()).result.text).toBe('Answer');
  });

  it('runs a prompt that follows an abort at once', async () => {
    const { ask, actor } = await open([[toolUse('write')], 'Answer'], {
      tools: [tool('write', 'write', (_, { progress }) => (progress(0), never()))],
      cancelGraceMs: 50,
    });
    let next: Promise<{ result: { text: string } }>;
    await ask('Go', {
      onEvent: ({ type }) => type === 'progress' && void (actor.send({ type: 'abort' }), (next = ask('Next'))),
    });
    expect((await next).result.text).toBe('Answer');
  });

  it('withdraws a waiting prompt whose query is left, and leaves the active run alone', async () => {
    const goOn = latch();
    const { ask, actor, history } = await open([[pause(goOn), 'First']]);
    const first = ask('One');
    const second = query(actor, 'Two');
    const pending = second.next();
    await vi.waitFor(() => expect(getQueue(actor.getSnapshot())).toHaveLength(1));
    await second.return();
    goOn.open();
    expect([(await pending).done, (await first).result.reason, getQueue(actor.getSnapshot())]).toEqual([
      true,
      'completed',
      [],
    ]);
    expect(history()).not.toContain('Two');
  });

  it('takes a withdrawn id again, and does not call a failed one completed', async () => {
    const goOn = latch();
    const { ask, actor } = await open([reply([pause(goOn)], { stopReason: 'refusal' }), 'Second']);
    const [first, controller] = [ask('One', { id: 'a' }), new AbortController()];
    const withdrawn = ask('Two', { id: 'b', signal: controller.signal });
    await vi.waitFor(() => expect(getQueue(actor.getSnapshot())).toHaveLength(1));
    controller.abort();
    await withdrawn.then(goOn.open).then(() => first);
    expect((await ask('One', { id: 'a' })).result.reason).toBe('refusal');
    expect((await ask('Two', { id: 'b' })).result.text).toBe('Second');
    expect((await ask('One', { id: 'a' })).result).toMatchObject({ reason: 'refusal', error: { kind: 'earlier_run' } });
  });

  it('counts a repeated id once, whether it is active, waiting or done', async () => {
    const { ask, actor, model } = await open(['First', 'Second']);
    const again = (id) => collect(query(actor, id, { id })).then((events) => events.at(-1).text);
    expect(await Promise.all(['a', 'a', 'b', 'b'].map(again))).toEqual(['First', 'First', 'Second', 'Second']);
    expect([await again('b'), (await ask('a', { id: 'a' })).result.reason, model.requests.length]).toEqual([
      'Second',
      'completed',
      2,
    ]);
  });

  it.each([[' \n'], [[]], [42], [[{ type: 'tool_result', tool_use_id: 'x' }]], [[{ type: 'text', text: 'a', n: 1n }]]])(
    'refuses the bad prompt number %#, and stays usable',
    async (prompt) => {
      const { ask } = await open(['Fine']);
      expect((await ask(prompt)).result.error.kind).toBe('invalid_prompt');
      expect((await ask('Good \ud83d')).result.text).toBe('Fine');
    },
  );
});
