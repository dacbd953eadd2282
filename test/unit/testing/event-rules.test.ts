import { createActor } from 'xstate';
import { expect, test } from 'vitest';
import { synthesised } from '../../../machines/messages/results.ts';
import { createAgent, defineTool, query } from '../../../src/index.ts';
import { brokenEventRules, faults, scriptedModel, toolUse } from '../../../src/testing/index.ts';

const of = (type, fields = {}) => ({ type, runId: 'run', ...fields });
const block = (uuid, content, id = 'msg') =>
  of('assistant', { uuid, message: { id, model: 'm', role: 'assistant', content: [content] } });
const user = (uuid, content) => of('user', { uuid, message: { role: 'user', content: [content] } });
const words = block('words', { type: 'text', text: 'Hello' });
const call = (id) => block(`use-${id}`, { type: 'tool_use', id, name: 'read', input: {} });
const answer = (id, uuid = `answer-${id}`) => user(uuid, { type: 'tool_result', tool_use_id: id, content: 'ok' });
const tombstone = (message) => of('tombstone', { message });
const [start, reply, retry] = [of('stream_request_start'), of('reply'), of('retry')];
const [done, aborted] = [of('result', { reason: 'completed' }), of('result', { reason: 'aborted_tools' })];
const [ask, resolve] = [of('approval_request', { toolUseId: 'a' }), of('approval_resolved', { toolUseId: 'a' })];
const [a, b] = [call('a'), call('b')];
const discarded = [start, a, answer('a'), tombstone(a), tombstone(answer('a')), retry];
const [request, responded] = [of('tool_request', { toolUseId: 'a' }), of('tool_request_resolved', { toolUseId: 'a' })];
const refused = of('result', { runId: 'other', reason: 'error', error: { kind: 'invalid_answer' } });
const running = user('running', { type: 'tool_result', tool_use_id: 'a', content: synthesised.inBackground });
const detached = [start, a, reply, running];
const [late, progress] = [of('late_outcome', { uuid: 'late', toolUseId: 'a' }), of('progress', { toolUseId: 'a' })];
const cyclic = {};
cyclic.self = cyclic;

test.each([
  ['no result', [start, reply], 'has 0 results'],
  ['two results', [done, done], 'has 2 results'],
  ['an event after the result', [done, retry], 'retry came after the result'],
  ['events of two runs', [{ ...retry, runId: 'other' }, done], '2 run ids'],
  ['a repeated uuid', [start, words, words, reply, done], 'uuid words was announced twice'],
  ['a repeated call id', [start, a, answer('a'), { ...a, uuid: 'x' }, answer('a', 'y'), reply, done], 'call a was'],
  ['an unanswered call', [start, a, reply, done], 'no result before the run ended'],
  ['a request while a call is open', [start, a, reply, start, reply, done], 'before the next request'],
  ['a prompt while a call is open', [start, a, reply, user('p', { type: 'text' }), done], 'next user message'],
  ['an orphan result', [answer('a'), done], 'a result came for a'],
  ['a second result', [start, a, reply, answer('a'), answer('a', 'again'), done], 'a result came for a'],
  ['results out of order', [start, a, b, reply, answer('b'), answer('a'), done], 'b came before that of a'],
  ['a tombstone of nothing', [tombstone(words), done], 'is not live'],
  ['two tombstones', [start, words, tombstone(words), tombstone(words), done], 'is not live'],
  ['an altered tombstone', [start, words, tombstone(block('words', { type: 'text' })), done], 'differs'],
  ['a result left of a tombstoned call', [start, a, answer('a'), tombstone(a), reply, done], 'only one of call a'],
  ['an early tombstone', [start, a, tombstone(a), answer('a'), tombstone(answer('a')), done], 'before it had a'],
  ['a retry without tombstones', [start, words, retry, done], 'has no tombstone'],
  ['a failure without tombstones', [start, words, of('result', { reason: 'refusal' })], 'has no tombstone'],
  ['a late block', [...discarded, words, done], 'no request was under way'],
  ['a late delta', [...discarded, of('stream_event'), done], 'no request was under way'],
  ['late progress', [...discarded, of('progress', { toolUseId: 'a' }), done], 'progress came for a'],
  ['merged generations', [start, words, block('x', { type: 'text' }, 'other'), reply, done], 'another generation'],
  ['an open approval', [start, a, reply, ask, answer('a'), done], 'never resolved'],
  ['a repeated approval', [start, a, reply, ask, ask, resolve, answer('a'), done], 'asked twice'],
  ['an open request', [start, a, reply, ask, request, resolve, answer('a'), done], 'Host: a was never resolved'],
  ['a repeated request', [start, a, reply, request, request, responded, answer('a'), done], 'Host: a was asked twice'],
  ['a run that completes before its background call', [...detached, done], 'while a ran in the background'],
  ['a second late outcome', [...detached, late, { ...late, uuid: 'x' }, done], 'late outcome came for a'],
  ['a late outcome of an ordinary call', [start, a, reply, answer('a'), late, done], 'late outcome came for a'],
  ['a late outcome while a call is open', [start, b, reply, late, done], 'before a late outcome'],
  ['progress after a late outcome', [...detached, late, progress, done], 'progress came for a'],
  ['a stray resolution', [resolve, done], 'approval_resolved came for a'],
  ...[undefined, Number.NaN, 1n, new Date(0), () => {}, cyclic].map((usage) => [
    `a value of type ${typeof usage} that is not JSON`,
    [{ ...done, usage }],
    'not plain JSON at result.usage',
  ]),
])('reports %s', (_, events, rule) => {
  expect(brokenEventRules(events)).toEqual([expect.stringContaining(rule)]);
});

test.each([
  ['handedOver', [start, a, reply, ask, aborted]],
  ['handedOver', [start, a, b, answer('b'), tombstone(b), tombstone(answer('b')), reply, aborted]],
  ['resumed', [tombstone(words), start, reply, done]],
  ['handedOver', [start, a, reply, request, aborted]],
  ['resumed', [resolve, answer('a'), start, reply, done]],
])('accepts with %s what is otherwise broken (%#)', (option, events) => {
  expect(brokenEventRules(events)).not.toEqual([]);
  expect(brokenEventRules(events, { [option]: true })).toEqual([]);
});

test.each([
  [
    'an approval, then a refused answer',
    [start, a, reply, ask, resolve, request, refused, responded, answer('a'), done],
  ],
  ['a refused answer alone', [refused]],
  ['progress in the background', [...detached, start, progress, reply, late, start, reply, done]],
  ['the outcome of a write that was given up on', [start, a, reply, answer('a'), { ...late, wasGivenUp: true }, done]],
  ['a retracted answer', [start, words, reply, tombstone(words), start, reply, done]],
  ['a prompt after a discarded attempt', [start, user('p', { type: 'text' }), start, reply, done]],
  ['an approval that is withdrawn before it is announced', [start, a, reply, resolve, answer('a'), aborted]],
  [
    'the id of a compacted call',
    [start, a, reply, answer('a'), of('compaction'), start, { ...a, uuid: 'x' }, reply, answer('a', 'y'), done],
  ],
])('accepts %s', (_, events) => {
  expect(brokenEventRules(events)).toEqual([]);
});

test('a resumed run answers old calls only before its first request', () => {
  expect(brokenEventRules([start, reply, answer('a'), done], { resumed: true })).toHaveLength(1);
});

test('a real run with a cut stream, a retry and an approval breaks no rule', async () => {
  const calls = ['Looking', toolUse('read'), toolUse('write')];
  const model = scriptedModel([faults.cut(calls), faults.overloaded(), calls, 'Done']);
  const tool = (name) =>
    defineTool({ name, description: name, effect: name, inputSchema: { type: 'object' }, run: () => 'ok' });
  const agent = createAgent({
    model: 'm',
    client: model.client,
    tools: [tool('read'), tool('write')],
    retryDelayMs: 0,
    canUseTool: ({ effect }) => (effect === 'read' ? 'allow' : 'ask'),
  });
  const actor = createActor(agent).start();
  const events = [];
  for await (const event of query(actor, 'Go')) {
    events.push(event);
    if (event.type === 'approval_request') actor.send({ type: 'approve', toolUseId: event.toolUseId });
  }
  expect(events.map(({ type }) => type)).toEqual(expect.arrayContaining(['tombstone', 'retry', 'approval_resolved']));
  expect(brokenEventRules(events)).toEqual([]);
});
