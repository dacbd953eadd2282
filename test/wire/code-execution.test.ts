import { describe, expect, it } from 'vitest';
import { faults, reply } from '../../src/testing/index.ts';
import { ofType, open, tool } from '../support/session.ts';

const code = { type: 'code_execution_20260120', name: 'code_execution' };
const DAY = 86_400_000;
const expiringIn = (ms, id = 'box') => ({
  message: { container: { id, expires_at: new Date(Date.now() + ms).toISOString() } },
});
const started = { type: 'server_tool_use', id: 'srvtoolu_1', name: 'code_execution', input: {} };
const ended = { type: 'code_execution_tool_result', tool_use_id: 'srvtoolu_1', content: {} };
const fromCode = (id) => ({
  type: 'tool_use',
  id,
  name: 'rows',
  input: {},
  caller: { type: code.type, tool_id: started.id },
});
const containers = ({ requests }) => requests.map(({ container }) => container);

describe('a container', () => {
  it.each([
    ['is kept past expires_at', -DAY, 'box'],
    ['is given up once it cannot be restored', -31 * DAY, undefined],
  ])('%s', async (_, ms, expected) => {
    const { ask, model } = await open([reply('A', expiringIn(ms)), 'B'], { tools: [code] });
    for (const prompt of ['1', '2']) await ask(prompt);
    expect(containers(model)).toEqual([undefined, expected]);
  });

  it('is left out, skills and all, while no tool uses it', async () => {
    const skills = [{ type: 'anthropic', skill_id: 'pptx' }];
    const options = { tools: [code], params: { container: { skills } } };
    const { ask, actor, model } = await open([reply('A', expiringIn(DAY)), 'B', 'C'], options);
    for (const tools of [[code.name], [], [code.name]]) {
      actor.send({ type: 'configure', tools });
      await ask('Go');
    }
    expect(containers(model)).toEqual([{ skills }, undefined, { skills, id: 'box' }]);
  });

  it("is named while a web tool's code waits, and not after", async () => {
    const script = [reply([started], { ...expiringIn(-1), stopReason: 'pause_turn' }), [ended, 'A'], 'B'];
    const { ask, model } = await open(script, { tools: [{ type: 'web_search_20260209', name: 'web_search' }] });
    for (const prompt of ['1', '2']) await ask(prompt);
    expect(containers(model)).toEqual([undefined, 'box', undefined]);
  });

  it("is replaced when the API has lost it, unless it is the host's", async () => {
    const gone = faults.status(404, 'not_found_error', 'Container box not found');
    const { ask, model } = await open([reply('A', expiringIn(DAY)), gone, reply('B', expiringIn(DAY, 'new')), 'C'], {
      tools: [code],
    });
    for (const prompt of ['1', '2', '3']) await ask(prompt);
    expect(containers(model)).toEqual([undefined, 'box', undefined, 'new']);
    const own = await open([gone], { tools: [code], params: { container: 'box' } });
    expect((await own.ask('Go')).result.error.status).toBe(404);
  });
});

it("marks the last block that takes a marker, and never a call from code's result", async () => {
  const rows = tool('rows', 'read', () => [{ type: 'text', text: '[1]', cache_control: { type: 'ephemeral' } }]);
  const script = [reply([started, fromCode('a')], expiringIn(-1)), [fromCode('b')], [ended, 'Done']];
  const { ask, model } = await open(script, { tools: [code, rows] });
  await ask('Go');
  const marked = model.requests[2].messages.map((message) => JSON.stringify(message).includes('cache_control'));
  expect([marked, containers(model)]).toEqual([
    [true, false, false, false, false],
    [undefined, 'box', 'box'],
  ]);
});

it("gives code a tool's own result, with no note, after the user has edited the input", async () => {
  const rows = tool('rows', 'read', (input) => JSON.stringify(input));
  const script = [reply([started, fromCode('a')], expiringIn(DAY)), [ended, 'Done']];
  const { ask, actor, model } = await open(script, { tools: [code, rows], canUseTool: () => ({ decision: 'ask' }) });
  actor.on('approval_request', () => actor.send({ type: 'approve', toolUseId: 'a', input: { limit: 1 } }));
  await ask('Go');
  expect(model.requests[1].messages.at(-1).content[0].content).toBe('{"limit":1}');
});

it.each([
  ['paused', [started], 'pause_turn'],
  ['waiting for a call', [started, fromCode('a')], 'tool_use'],
])('gives up code that is %s when configure removes its tool', async (_, content, stopReason) => {
  const first = reply(['Running. ', ...content], { ...expiringIn(DAY), stopReason });
  const script = (_, { index }) => (index > 0 ? 'Done' : (actor.send({ type: 'configure', tools: ['rows'] }), first));
  const { ask, actor, model } = await open(script, { tools: [code, tool('rows', 'read')] });
  const events = await ask('Go');
  expect([events.result.reason, ofType(events, 'repair').length]).toEqual(['completed', 1]);
  expect(JSON.stringify(model.requests[1])).not.toMatch(/srvtoolu_1|box/);
});
