import { createAgent, query } from 'agentchart';
import { pause, reply, scriptedModel } from 'agentchart/testing';
import { toUIResponse } from 'agentchart/ui';
import { concat, from, NEVER, Subject, throwError } from 'rxjs';
import { expect, it, onTestFinished, vi } from 'vitest';
import { createActor } from 'xstate';
import { chunksOf, gate, textIn } from './support.ts';

const runId = 'run';
const said = (uuid, block) => ({ type: 'assistant', runId, uuid, message: { role: 'assistant', content: [block] } });
const words = (uuid, text) => said(uuid, { type: 'text', text });
const call = said('u', { type: 'tool_use', id: 't', name: 'write', input: {} });
const asks = { type: 'approval_request', runId, toolUseId: 't', name: 'write', input: {} };
const result = (reason = 'completed', error) => ({ type: 'result', runId, reason, error });
const typesIn = (chunks) => chunks.map(({ type }) => type);

function start(script) {
  const actor = createActor(createAgent({ model: 'claude-sonnet-5-6', client: scriptedModel(script).client })).start();
  onTestFinished(() => actor.stop());
  return { actor, ended: new Promise((resolve) => actor.on('result', resolve)) };
}

it('gives the same response for a list, an async iterable and an Observable', async () => {
  const events = [words('a', 'Hi'), result()];
  const sources = [
    events,
    (async function* () {
      yield* events;
    })(),
    concat(from(events), NEVER),
  ];
  const [first, ...others] = await Promise.all(sources.map((source) => toUIResponse(source).text()));
  expect(first).toMatch(/^data: {"type":"start","messageId":"reply-run",.*"delta":"Hi".*data: \[DONE\]\n\n$/s);
  expect(others).toEqual([first, first]);
});

it('does not abort a query when the client leaves', async () => {
  const hold = gate();
  const { actor, ended } = start([['One. ', pause(hold.opened), 'Two.']]);
  await toUIResponse(query(actor, 'Hi')).body.cancel();
  hold.open();
  expect(await ended).toMatchObject({ reason: 'completed', text: 'One. Two.' });
});

it('finishes the run while the client reads nothing, and joins the deltas that wait', async () => {
  const text = 'word '.repeat(1000);
  const { actor, ended } = start([reply([text], { deltaSize: 5 })]);
  const response = toUIResponse(query(actor, 'Hi'));
  await ended;
  const chunks = await chunksOf(response);
  expect(chunks.filter(({ type }) => type === 'text-delta').map(({ delta }) => delta)).toEqual([text]);
});

it('keeps only the newest progress for a client that is behind', async () => {
  const progress = Array.from({ length: 10_000 }, (_, data) => ({ type: 'progress', runId, toolUseId: 't', data }));
  const chunks = await chunksOf(toUIResponse(from([call, ...progress, result()])));
  expect(chunks.filter(({ preliminary }) => preliminary).map(({ output }) => output)).toEqual([9_999]);
});

it('sends the survivors once, however many blocks are retracted', async () => {
  const blocks = Array.from({ length: 2000 }, (_, at) => words(`b${at}`, at % 2 ? 'gone' : 'k'));
  const tombstones = blocks.filter((_, at) => at % 2).map((message) => ({ type: 'tombstone', runId, message }));
  const chunks = await chunksOf(toUIResponse([...blocks, ...tombstones, result()]));
  const types = typesIn(chunks);
  expect(types.filter((type) => type === 'reset-step')).toHaveLength(1);
  expect(textIn(chunks.slice(types.indexOf('reset-step')))).toBe('k'.repeat(1000));
});

it('unsubscribes when the client leaves, at the result, and at an approval', async () => {
  const [left, ended, asked] = [new Subject(), new Subject(), new Subject()];
  await toUIResponse(left).body.cancel();
  toUIResponse(ended);
  ended.next(result());
  const response = toUIResponse(asked);
  for (const event of [call, asks]) asked.next(event);
  expect((await chunksOf(response)).at(-1)).toEqual({ type: 'finish', finishReason: 'tool-calls' });
  expect([left.observed, ended.observed, asked.observed]).toEqual([false, false, false]);
});

it('goes on past a replayed request that has its answer, and keeps a silent connection alive', async () => {
  vi.useFakeTimers();
  onTestFinished(() => vi.useRealTimers());
  const approved = { type: 'approval_resolved', runId, toolUseId: 't', outcome: 'approved' };
  const reader = toUIResponse(concat(from([call, asks, approved]), NEVER)).body.getReader();
  await reader.read();
  const next = reader.read();
  await vi.advanceTimersByTimeAsync(15_000);
  expect(new TextDecoder().decode((await next).value)).toBe(':\n\n');
  await reader.cancel();
  expect(vi.getTimerCount()).toBe(0);
});

it("ignores other runs' events, and the results of calls that it has not seen", async () => {
  const stray = { type: 'user', runId, uuid: 'r', message: { content: [{ type: 'tool_result', tool_use_id: 'x' }] } };
  const chunks = await chunksOf(toUIResponse([stray, { ...result('error'), runId: 'other' }, result()]));
  expect(typesIn(chunks)).toEqual(['start', 'message-metadata', 'finish']);
});

it.each([
  ['a failed run', [result('error', { kind: 'store', message: 'db.internal is down' })]],
  ['a source that throws', throwError(() => new Error('db.internal is down'))],
  ['a source that ends early', [words('a', 'Hi')]],
])('ends %s with an error that tells nothing internal unless the host says so', async (_, source) => {
  expect((await chunksOf(toUIResponse(source))).at(-1)).toEqual({ type: 'error', errorText: 'The reply failed.' });
  const told = await chunksOf(toUIResponse(source, { describeFailure: ({ message }) => message }));
  expect(told.at(-1).errorText).toMatch(/db\.internal is down|ended before the result/);
});

it.each([
  ['max_output_tokens', { type: 'finish', finishReason: 'length' }],
  ['max_turns', { type: 'finish', finishReason: 'other' }],
  ['aborted_tools', { type: 'abort' }],
  ['refusal', { type: 'error', errorText: 'The model declined to answer.' }],
])('tells the client of %s', async (reason, ending) => {
  expect((await chunksOf(toUIResponse([result(reason)]))).at(-1)).toEqual(ending);
});
