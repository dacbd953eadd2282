import { asapScheduler, filter, lastValueFrom, of, subscribeOn, toArray } from 'rxjs';
import { describe, expect, it, vi } from 'vitest';
import { assign, createActor, createMachine, fromEventObservable, sendTo, toPromise, waitFor } from 'xstate';
import { z } from 'zod';
import { getUsage, observe, query } from '../../src/index.ts';
import { faults, pause, thinking, toolUse, unclosed } from '../../src/testing/index.ts';
import { collect, latch, never, ofType, open, resultsIn, tool } from '../support/session.ts';

function hostOf(agent) {
  return createMachine({
    initial: 'working',
    context: { heard: [] },
    states: {
      working: {
        invoke: { id: 'agent', src: agent, input: { context: { user: 'ada' } } },
        on: {
          ask: { actions: sendTo('agent', { type: 'prompt', content: 'Go' }) },
          'agent.approval_request': {
            actions: sendTo('agent', ({ event }) => ({ type: 'approve', toolUseId: event.toolUseId })),
          },
          'agent.result': { target: 'done', actions: assign({ heard: ({ event }) => event.text }) },
          leave: 'done',
        },
      },
      done: {},
    },
  });
}

describe("inside a host's machine", () => {
  it('sends its approval requests and its result to the parent', async () => {
    const write = tool('write', 'write', (_, { context }) => context.user);
    const { agent, model } = await open([[toolUse('write')], 'Done'], { tools: [write], canUseTool: () => 'ask' });
    const host = createActor(hostOf(agent)).start();
    host.send({ type: 'ask' });
    expect((await waitFor(host, (snapshot) => snapshot.matches('done'))).context.heard).toBe('Done');
    expect(model.requests[1].messages.at(-1).content[0].content).toBe('ada');
  });

  it('leaves nothing running when the host stops it in mid-stream', async () => {
    const [started, closed] = [latch(), latch()];
    const read = tool('read', 'read', (_, { signal }) => (started.open(signal), never()), { close: closed.open });
    const { agent, model, server } = await open([[toolUse('read'), unclosed('Hel'), pause(never)]], {
      tools: () => [read],
    });
    const host = createActor(hostOf(agent)).start();
    const child = host.getSnapshot().children.agent;
    const [observed, followed] = [lastValueFrom(observe(child).pipe(toArray())), collect(query(child, 'Go'))];
    const signal = await started;
    host.send({ type: 'leave' });
    expect([signal.aborted, (await followed).at(-1).reason, ofType(await observed, 'result')]).toEqual([
      true,
      'aborted_streaming',
      [],
    ]);
    await closed;
    await vi.waitFor(() => expect([model.open, server.openSockets]).toEqual([0, 0]));
    expect(Object.keys(host.system.getSnapshot()._scheduledEvents)).toEqual([]);
  });
});

it('swaps the model for a fake with provide()', async () => {
  const model = fromEventObservable(({ input }) =>
    of(
      {
        type: 'model.block',
        id: 'msg_1',
        model: 'fake',
        block: { type: 'text', text: `Heard ${input.messages[0].content[0].text}` },
      },
      { type: 'model.done', model: 'fake', stopReason: 'end_turn', usage: {} },
    ).pipe(subscribeOn(asapScheduler)),
  );
  const { agent, start, ask, model: api } = await open(['Real']);
  expect((await start(agent.provide({ actors: { model } })).ask('Hi')).result.text).toBe('Heard Hi');
  expect([api.requests.length, (await ask('Hi')).result.text]).toEqual([0, 'Real']);
  expect(() => agent.provide({ actors: { modle: model } })).toThrow(/actors\.modle is not one of/);
});

describe('factories', () => {
  it('run once for each actor with its context, and their tools close with it', async () => {
    const closed = [];
    const system = vi.fn(async ({ context, sessionId }) => `For ${context.user} in ${sessionId}`);
    const tools = ({ context }) => [tool('read', 'read', undefined, { close: () => closed.push(context.user) })];
    const { agent, start, model } = await open(() => 'Hi', { system, tools });
    const [ada, bob] = ['ada', 'bob'].map((user) => start(agent, { sessionId: `s-${user}`, context: { user } }));
    for (const session of [ada, ada, bob]) await session.ask('Go');
    ada.actor.send({ type: 'close' });
    await toPromise(ada.actor);
    expect(model.requests.map((request) => request.system[0].text)).toEqual([
      'For ada in s-ada',
      'For ada in s-ada',
      'For bob in s-bob',
    ]);
    expect([system.mock.calls.length, closed, ada.actor.getSnapshot().value]).toEqual([2, ['ada'], 'closed']);
    expect(JSON.stringify(bob.actor.getSnapshot())).not.toContain('"user":"bob"');
  });

  it('fail the run when they throw, and are tried again', async () => {
    const system = vi.fn().mockRejectedValueOnce(new Error('db down')).mockResolvedValue('Be brief');
    const { ask } = await open(['Fine'], { system });
    expect((await ask('Go')).result.error).toMatchObject({
      kind: 'configuration',
      message: expect.stringContaining('db down'),
    });
    expect((await ask(undefined)).result.text).toBe('Fine');
  });
});

describe('consumers', () => {
  it('survives an observer that throws, piped or not', async () => {
    const { ask, actor } = await open(['Fine']);
    const errors = [];
    const observer = { next: () => JSON.parse('{'), error: (error) => errors.push(error) };
    const results = observe(actor).pipe(filter(({ type }) => type === 'result'));
    results.subscribe(observer);
    observe(actor).subscribe(observer);
    const events = await ask('Go');
    expect([events.result.text, errors.length]).toEqual(['Fine', events.length + 1]);
  });

  it('aborts the run when a query consumer throws', async () => {
    const { ask, actor } = await open([[unclosed('Hel'), pause(never)], 'Fine']);
    await expect(collect(query(actor, 'Go'), ({ event }) => event?.delta && JSON.parse('{'))).rejects.toThrow(
      SyntaxError,
    );
    expect((await ask('Again')).result.text).toBe('Fine');
  });

  it('keeps only the newest progress for a consumer that is behind', async () => {
    const chatty = tool('chatty', 'read', (_, { progress }) => {
      for (let n = 1; n <= 5_000; n++) progress(n);
    });
    const reports = ofType(
      await (await open([[toolUse('chatty')], 'Done'], { tools: [chatty] })).ask('Go'),
      'progress',
    );
    expect([reports.length < 100, reports.at(-1).data]).toEqual([true, 5_000]);
  });

  it('gets a result from an actor that is not started yet, has stopped, or had bad input', async () => {
    const { agent } = await open(['Fine']);
    const actor = createActor(agent);
    const early = collect(query(actor, 'Go'));
    await new Promise((done) => setTimeout(done));
    actor.start();
    expect((await early).at(-1).text).toBe('Fine');
    expect((await collect(query(actor.stop(), 'Go')))[0].error.message).toMatch(/has stopped/);
    const broken = createActor(agent, { input: { messages: [{ role: 'robot', content: 'Hi' }] } });
    expect((await collect(query(broken, 'Go')))[0].error.message).toBe(
      'messages[0].role must be user, assistant or system.',
    );
  });
});

describe('configure', () => {
  it('takes effect between rounds, and strips the thinking that it makes stale', async () => {
    const other = tool('other', 'read');
    const read = tool('read', 'write', () =>
      session.actor.send({ type: 'configure', model: 'next', system: 'New', tools: [other] }),
    );
    const script = [[thinking('Hm'), toolUse('read'), toolUse('read')], [thinking('Kept'), toolUse('other')], 'Done'];
    const session = await open(script, { system: 'Old', tools: [read] });
    expect(resultsIn(await session.ask('Go')).some(({ is_error }) => is_error)).toBe(false);
    const last = session.model.requests[2];
    expect([last.model, last.system[0].text, last.tools.map(({ name }) => name)]).toEqual(['next', 'New', ['other']]);
    expect(JSON.stringify(last).match(/"thinking":"\w+"/g)).toEqual(['"thinking":"Kept"']);
  });

  it('withdraws a tool from a call that waits for its approval', async () => {
    const write = tool('write');
    const options = { tools: [write, tool('read', 'read')], canUseTool: () => 'ask' };
    const { ask, actor } = await open([[toolUse('write')], 'Done'], options);
    actor.on('approval_request', ({ toolUseId }) => {
      actor.send({ type: 'configure', tools: ['read'] });
      actor.send({ type: 'approve', toolUseId });
    });
    expect(resultsIn(await ask('Go'))[0].content).toMatch(
      /^Not allowed: "write".*The tools that you have now: read\.$/,
    );
    expect(write.runs).toEqual([]);
  });

  it('keeps thinking when only the model changes', async () => {
    const { ask, actor, history } = await open([[thinking('Hm'), 'One'], 'Two']);
    await ask('Go');
    actor.send({ type: 'configure', model: 'next' });
    await ask('Again');
    expect(history()).toContain('"Hm"');
  });
});

describe('structured output', () => {
  const output = z.object({ city: z.string(), people: z.number().min(1) });

  it('asks for the format, and gives the validated value, also across a continuation', async () => {
    const { ask, model } = await open([faults.maxTokens('{"city":"Os'), 'lo","people":7}'], { output });
    expect((await ask('Go')).result.output).toEqual({ city: 'Oslo', people: 7 });
    expect(model.requests[0].output_config.format).toMatchObject({
      type: 'json_schema',
      schema: { additionalProperties: false },
    });
  });

  it('takes the answer from the last reply, not from text before a server call', async () => {
    const search = { type: 'server_tool_use', id: 'srvtoolu_1', name: 'web_search', input: {} };
    const found = { type: 'web_search_tool_result', tool_use_id: 'srvtoolu_1', content: [] };
    const { ask } = await open([['Looking.', search, found, '{"city":"Oslo","people":7}']], { output });
    expect((await ask('Go')).result.output).toEqual({ city: 'Oslo', people: 7 });
  });

  it("keeps draft 7's definitions within reach", async () => {
    const schema = {
      type: 'object',
      properties: { a: { $ref: '#/definitions/name' } },
      definitions: { name: { type: 'string' } },
    };
    const { ask, model } = await open(['{"a":"b"}'], { output: schema });
    expect((await ask('Go')).result.output).toEqual({ a: 'b' });
    expect(model.requests[0].output_config.format.schema).toMatchObject({
      properties: { a: { $ref: '#/$defs/name' } },
      $defs: { name: { type: 'string' } },
    });
  });

  it('fails with what is wrong', async () => {
    const { ask, model } = await open(() => '{"city":"Oslo","people":0}', { output });
    const { result } = await ask('Go', { id: 'a' });
    expect([(await ask('Go', { id: 'a' })).result.reason, model.requests.length]).toEqual(['error', 4]);
    expect(result).toMatchObject({
      reason: 'error',
      error: { kind: 'invalid_output', message: expect.stringContaining('people') },
    });
  });
});

it('sums usage by model over the run and over the session', async () => {
  const usage = { input_tokens: 10, output_tokens: 2 };
  const overloaded = faults.errorEvent('A', { usage });
  const fine = { kind: 'reply', blocks: ['B'], usage };
  const { ask, actor } = await open([overloaded, overloaded, overloaded, fine, fine], { fallbackModel: 'spare' });
  expect((await ask('Go')).result.usage.byModel).toMatchObject({ 'claude-main': { input_tokens: 30 }, spare: usage });
  await ask('Again');
  expect(getUsage(actor.getSnapshot()).input_tokens).toBe(50);
});
