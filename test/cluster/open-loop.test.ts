import { describe, expect, it, vi } from 'vitest';
import { assign, createMachine } from 'xstate';
import { z } from 'zod';
import { agentTool, createAgent, definePlaybook, defineTool, loadSession } from '../../src/index.ts';
import { sessionClient } from '../../src/integrations/temporal/index.ts';
import { faults, pause, toolUse } from '../../src/testing/index.ts';
import { MODEL, ofType } from '../support/session.ts';
import { attempts, HANG, prompt } from './support/attempts.ts';
import { gate, lines, never } from './support/watch.ts';

const ask = defineTool({ name: 'ask', inputSchema: z.object({}), outputSchema: z.string(), run: 'host' });
const ASK = [toolUse('ask', {}, { id: 'call' })];
const respond = (output) => ({ type: 'respond', toolUseId: 'call', output });
const LONG = 'A long answer. '.repeat(400);

const entries = async (s, type) =>
  ofType(
    (await s.owner.load('s')).flatMap((record) => record.entries),
    type,
  );
const sent = (s) => JSON.stringify(s.model.requests.at(-1).messages);

/** An attempt dies once a letter of this type has had its effect, and the next one finds it in the inbox. */
async function deliverTwice(s, type) {
  const dying = s.onSettle((types) => {
    if (types.includes(type)) throw new Error('Dead');
  });
  await expect(s.attempt().ended).rejects.toThrow('Dead');
  dying.mockRestore();
  await s.attempt().ended;
  await s.settled();
}

async function run(s, ...commands) {
  await s.post(...commands);
  await s.attempt().ended;
}

describe('a letter that is delivered again', () => {
  it('stores a note once, as it does one that is sent again', async () => {
    const s = await attempts(['One.', 'Two.']);
    const note = { type: 'note', uuid: 'n', content: 'A VIP' };
    await s.post(note, note);
    await deliverTwice(s, 'note');
    await run(s, prompt('One'));
    await run(s, note, prompt('Two'));
    expect(sent(s).match(/A VIP/g)).toHaveLength(1);
  });

  it('stores each configure once, and in order with prompts', async () => {
    const s = await attempts(['One.'], { tools: () => [ask] });
    await s.post(
      { type: 'configure', system: 'First', tools: [] },
      { type: 'configure', system: 'Second' },
      prompt('One'),
    );
    await deliverTwice(s, 'configure');
    expect((await entries(s, 'configured')).map(({ config }) => config.system)).toEqual(['First', 'Second']);
    expect(JSON.stringify(s.model.requests[0].system)).toContain('Second');
  });

  it('takes an answer once, and before the letter behind it', async () => {
    const s = await attempts([ASK, 'Done.'], { tools: [ask] });
    await run(s, prompt('One'));
    await s.post(respond('First'), { type: 'respond', toolUseId: 'call', error: 'Second' });
    await deliverTwice(s, 'respond');
    expect(await entries(s, 'answered')).toMatchObject([{ answer: { output: 'First' } }]);
    await s.expectLevel(s.watcher, 1);
    expect(ofType(s.watcher.events, 'tool_request')).toHaveLength(1);
  });

  it('moves a playbook once for each command, at rest and in a run', async () => {
    const machine = createMachine({
      context: { count: 0 },
      on: { more: { actions: assign({ count: ({ context }) => context.count + 1 }) } },
    });
    const s = await attempts([ASK, 'Done.'], { tools: [ask], playbook: definePlaybook({ machine }) });
    const more = { type: 'playbook', event: { type: 'more' } };
    await s.post(more, more, prompt('One'));
    await deliverTwice(s, 'playbook');
    await s.post({ ...more, uuid: 'm' }, respond('Yes'));
    await deliverTwice(s, 'playbook');
    await run(s, { ...more, uuid: 'm' });
    await s.expectLevel(s.watcher, 1);
    expect(ofType(s.watcher.events, 'playbook_move').map(({ context }) => context.count)).toEqual([1, 2, 3]);
    expect((await loadSession(s.owner, 's')).playbook.context).toEqual({ count: 3 });
  });

  it('rewinds once, and followers stay level if the next worker dies too', async () => {
    const s = await attempts(['One.', 'Two.', HANG, 'Three.']);
    await run(s, prompt('One'), prompt('Two'));
    await s.post({ type: 'rewind', before: 'Two' });
    await deliverTwice(s, 'rewind');
    await s.post(prompt('Three'));
    await s.kill(await s.hangs());
    await s.attempt().ended;
    await s.expectLevel(s.watcher, 3);
    expect(lines(s.watcher.view)).toEqual(['> One', 'One.', '> Three', 'Three.']);
  });

  it('compacts once', async () => {
    const s = await attempts([LONG, LONG, 'A summary.', 'Another.']);
    await run(s, prompt('One'), prompt('Two'));
    await s.post({ type: 'compact' });
    await deliverTwice(s, 'compact');
    expect([s.model.requests.length, (await entries(s, 'edited')).length]).toEqual([3, 1]);
  });
});

describe('compact', () => {
  it('outlives a worker that dies in the summary, and takes up no failed run', async () => {
    const summary = gate();
    const forbidden = faults.status(403, 'permission_error', 'No');
    const s = await attempts([LONG, forbidden, [pause(summary.pass)], 'A summary.']);
    await run(s, prompt('One'), prompt('Two'));
    await s.post({ type: 'compact' });
    const first = s.attempt();
    await expect.poll(() => summary.arrivals).toBe(1);
    await s.kill(first);
    await s.attempt().ended;
    await s.settled();
    expect([s.model.requests.length, (await entries(s, 'edited')).length]).toEqual([4, 1]);
  });

  it('waits without a worker for the answer that comes behind it', async () => {
    const s = await attempts([LONG, ASK, 'A summary.', 'Done.'], { tools: [ask] });
    await run(s, prompt('One'), prompt('Two'));
    await run(s, { type: 'compact' });
    expect(s.model.requests).toHaveLength(2);
    await run(s, respond('Order 42'));
    await s.settled();
    expect(sent(s)).toContain('A summary.');
    expect(lines(s.watcher.view).at(-1)).toBe('Done.');
  });
});

describe('followers', () => {
  it('are told to follow again if a rewind was stored and never announced', async () => {
    const s = await attempts(['One.', 'Two.', 'Three.']);
    await run(s, prompt('One'), prompt('Two'));
    await s.expectLevel(s.watcher, 2);
    s.startActor().send({ type: 'rewind', before: 'Two' });
    await s.stored('"rewound"');
    await run(s, prompt('Three'));
    await expect.poll(() => String(s.watcher.error)).toContain('Follow it again');
    expect(lines((await s.follow()).view)).toEqual(['> One', 'One.', '> Three', 'Three.']);
  });

  it('are told each move of a run once, if a dead worker had announced only some', async () => {
    const machine = createMachine({ initial: 'a', states: { a: { on: { go: 'b' } }, b: { on: { go: 'c' } }, c: {} } });
    const s = await attempts([HANG, 'Done.'], { playbook: definePlaybook({ machine }) });
    await s.post(prompt('One'), { type: 'playbook', event: { type: 'go' } });
    await s.kill(await s.hangs());
    await s.append({ type: 'moved', from: 'b', state: { value: 'c', context: {} }, cause: 'host' });
    await s.attempt().ended;
    await s.expectLevel(s.watcher, 1);
    expect(ofType(s.watcher.events, 'playbook_move').map(({ to }) => to)).toEqual(['b', 'c']);
  });

  it("are asked again if the answer to a sub-agent's request does not fit", async () => {
    const sub = agentTool({ name: 'sub', description: 'Asks', agent: createAgent({ model: MODEL, tools: [ask] }) });
    const s = await attempts([[toolUse('sub', { prompt: 'Ask' })], ASK, 'Child done.', 'Done.'], { tools: [sub] });
    await run(s, prompt('One'));
    const [{ toolUseId }] = (await loadSession(s.owner, 's')).pendingRequests;
    await run(s, { ...respond(42), toolUseId });
    await expect.poll(() => ofType(s.watcher.events, 'tool_request')).toHaveLength(2);
    await run(s, { ...respond('Order 42'), toolUseId: ofType(s.watcher.events, 'tool_request')[1].toolUseId });
    expect(JSON.stringify(s.model.requests[2])).toContain('Order 42');
  });

  it('hear of a refused answer or configure, and the request stays open', async () => {
    const s = await attempts([ASK, 'Done.'], { tools: [ask] });
    await run(s, prompt('One'));
    await run(s, respond(42), { type: 'configure', tools: ['nope'] });
    await expect
      .poll(() => s.watcher.results.map(({ error }) => error.kind))
      .toEqual(['invalid_answer', 'configuration']);
    expect((await loadSession(s.owner, 's')).pendingRequests).toMatchObject([{ toolUseId: 'call' }]);
    await run(s, respond('Order 42'));
    await s.expectLevel(s.watcher, 3);
    expect(s.watcher.results[2]).toMatchObject({ runId: 'One', text: 'Done.' });
  });

  it('are told what a dead worker stored: an answer, a late outcome, a retraction and the output', async () => {
    const s = await attempts([ASK], { tools: [ask] });
    await run(s, prompt('One'));
    const said = (text) => ({
      type: 'replied',
      uuids: [text],
      content: [{ type: 'text', text }],
      model: 'm',
      stopReason: 'end_turn',
    });
    await s.append(
      { type: 'answered', toolUseId: 'call', kind: 'tool', answer: { approved: true, output: 'Yes' } },
      { type: 'settled', uuid: 'r', result: { type: 'tool_result', tool_use_id: 'call', content: 'Yes' } },
      {
        type: 'posted',
        mail: { uuid: 'late', outcome: { toolUseId: 'call', name: 'ask', content: 'Late', isError: false } },
      },
      { type: 'relayed', uuid: 'late' },
      said('Secret'),
      { type: 'returned', retracted: ['Secret'] },
      said('7'),
      { type: 'ended', work: 'done', reason: 'completed', output: 7 },
    );
    await s.attempt().ended;
    await s.attempt().ended;
    await expect.poll(() => s.watcher.results).toMatchObject([{ runId: 'One', output: 7 }]);
    const { events } = s.watcher;
    const told = events.slice(events.findIndex(({ type }) => type === 'tool_request') + 1);
    expect(told.map(({ type, uuid, outcome }) => uuid ?? outcome ?? type)).toEqual([
      'answered',
      'r',
      'late',
      '7',
      'result',
    ]);
  });

  it('are not told a session again after a later run has retracted its last answer', async () => {
    const review = gate();
    const reviewAnswer = ({ text }) =>
      review.arrivals === 0 ? review.pass() : text === 'Secret' ? { retry: 'No', retract: true } : undefined;
    const s = await attempts(['Secret', HANG, 'Fine'], { reviewAnswer });
    await s.post(prompt('One'));
    const first = s.attempt();
    await expect.poll(() => review.arrivals).toBe(1);
    await s.post({ type: 'abort' });
    await first.ended;
    await s.post({ type: 'continue' });
    await s.kill(await s.hangs());
    await s.attempt().ended;
    await s.expectLevel(s.watcher, 2);
    expect(lines(s.watcher.view)).toEqual(['> One', 'Fine']);
  });
});

describe('a worker', () => {
  it('reads only the live context of a long session: once for a prompt, and never its start after an approval or a death', async () => {
    const s = await attempts((_, { results, index }) => ({ 61: ASK, 63: HANG })[index] ?? `${results.length} ${LONG}`, {
      tools: [ask],
      compaction: { threshold: 10_000, autocompact: (messages) => messages.slice(-1) },
    });
    await run(s, ...Array.from({ length: 60 }, (_, at) => prompt(`Early ${at}`)));
    const checkpoint = await s.owner.lastCheckpoint('s');
    expect(checkpoint).toBeGreaterThan(20);
    const load = vi.spyOn(s.owner, 'load');
    await run(s, prompt('One'));
    expect(load.mock.calls.map(([, from]) => from)).toEqual([checkpoint]);
    await run(s, prompt('Two'));
    await run(s, respond('Yes'));
    await s.post(prompt('Three'));
    await s.kill(await s.hangs());
    await s.attempt().ended;
    expect(Math.min(...load.mock.calls.map(([, from = 0]) => from))).toBeGreaterThan(0);
    await s.expectLevel(s.watcher, 63);
  });

  it('stays for a background call while the host is awaited, and leaves once its outcome is stored', async () => {
    const building = gate();
    const build = defineTool({
      name: 'build',
      inputSchema: z.object({}),
      background: true,
      run: () => building.pass().then(() => 'Green'),
    });
    const s = await attempts([[toolUse('build')], ASK, 'Done.'], { tools: [ask, build] });
    await s.post(prompt('One'));
    const { ended } = s.attempt();
    await expect.poll(() => ofType(s.watcher.events, 'tool_request')).toHaveLength(1);
    building.open();
    await ended;
    await run(s, respond('Yes'));
    expect(sent(s)).toContain('Green');
  });

  it('stays for a review, which the next one repeats if it dies', async () => {
    const reviewAnswer = vi.fn().mockImplementationOnce(never);
    const s = await attempts(['{"n":7}'], { reviewAnswer, output: z.object({ n: z.number() }) });
    await s.post(prompt('One'));
    const first = s.attempt();
    await s.stored('"proposed"');
    await s.kill(first);
    await s.attempt().ended;
    await s.expectLevel(s.watcher, 1);
    expect([s.watcher.results[0].output, reviewAnswer.mock.calls.length]).toEqual([{ n: 7 }, 2]);
  });
});

it.each([
  [{ type: 'configure', tools: [ask] }, /only names/],
  [{ type: 'configure', params: { metadata: { user_id: () => 'me' } } }, /"user_id" is not JSON/],
  [{ type: 'configure', params: { metadata: new Map() } }, /"metadata" is not JSON/],
  [{ type: 'configure', params: { temperature: NaN } }, /"temperature" is not JSON/],
  [{ type: 'configure', params: { mcp_servers: [{ authorization_token: 'dummy' }] } }, /a token belongs/],
  [respond(() => 'Yes'), /"output" is not JSON/],
  [respond(1n), /not JSON/],
  [{ type: 'respond', output: 'Yes' }, /"toolUseId" must be a string/],
  [{ type: 'note', content: 'Hi', uuid: 7 }, /"uuid" must be a string/],
])('refuses to send what would not arrive as it is: %#', async (command, problem) => {
  const post = vi.fn();
  const sessions = sessionClient({ client: {}, store: { inbox: { post } }, taskQueue: 'q' });
  await expect(sessions.send('s', command)).rejects.toThrow(problem);
  expect(post).not.toHaveBeenCalled();
});
