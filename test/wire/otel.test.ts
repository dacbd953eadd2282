import { context, INVALID_SPAN_CONTEXT, SpanStatusCode, trace } from '@opentelemetry/api';
import { AsyncLocalStorageContextManager } from '@opentelemetry/context-async-hooks';
import { InMemorySpanExporter, SimpleSpanProcessor, TracerProvider } from '@opentelemetry/sdk-trace';
import { afterEach, beforeEach, expect, it, onTestFinished, vi } from 'vitest';
import { createActor, fromPromise } from 'xstate';
import { agentTool, createAgent, defineTool, memoryStore, query } from '../../src/index.ts';
import { withTracing } from '../../src/integrations/otel/index.ts';
import { faults, pause, reply, toolUse, unclosed } from '../../src/testing/index.ts';
import { refunds } from '../support/playbooks.ts';
import { collect, latch, never, open, tool, untilAborted } from '../support/session.ts';

const REQUEST = 'anthropic.messages.create';
const exporter = new InMemorySpanExporter();
let started = [];
const counter = { onStart: (span) => started.push(span), onEnd() {} };
trace.setGlobalTracerProvider(new TracerProvider({ spanProcessors: [new SimpleSpanProcessor({ exporter }), counter] }));
context.setGlobalContextManager(new AsyncLocalStorageContextManager().enable());

const allEnded = () =>
  vi.waitFor(() => expect(started.filter((span) => !span.ended).map(({ name }) => name)).toEqual([]));
const named = (name) => exporter.getFinishedSpans().filter((span) => span.name === name);
const inSpan = (name, work) =>
  trace.getTracer('host').startActiveSpan(name, async (span) => {
    try {
      return await work();
    } finally {
      span.end();
    }
  });

/** The exported spans in the order of their start, indented under their parents, with their events. */
async function tree() {
  await allEnded();
  const lines = (parentId, indent) =>
    started
      .filter((span) => exporter.getFinishedSpans().includes(span) && span.parentSpanContext?.spanId === parentId)
      .flatMap((span) => [
        [indent + span.name, ...span.events.map(({ name }) => `+${name}`)].join(' '),
        ...lines(span.spanContext().spanId, `${indent}  `),
      ]);
  return lines(undefined, '');
}

async function traced(script, options = {}, tracing = {}, setup = {}) {
  const session = await open(script, options, setup);
  const agent = withTracing(session.agent, tracing);
  return { ...session, agent, ...session.start(agent) };
}

beforeEach(() => {
  exporter.reset();
  started = [];
});
afterEach(allEnded);

it.each(['createClient', 'stock'])(
  'gives the span tree of a run with a fallback and a sub-agent (%s)',
  async (transport) => {
    const look = tool('look', 'read', () => inSpan('db.query', () => 'rows'));
    const agent = createAgent({ model: 'claude-child', tools: [look] });
    const script = [
      ...[1, 2, 3].map(() => faults.overloaded()),
      [toolUse('helper', { prompt: 'Look' }, { id: 'call_1' })],
      [toolUse('look', {})],
      'Found',
      faults.cut(['Lost']),
      'Done',
    ];
    const options = {
      fallbackModel: 'claude-spare',
      tools: [agentTool({ name: 'helper', description: 'Helps', agent })],
    };
    const { ask } = await traced(script, options, { name: 'support' }, { transport, input: { sessionId: 's' } });
    const { result } = await inSpan('POST /chat', () => ask('Go'));
    expect(await tree()).toEqual([
      'POST /chat',
      '  invoke_agent support',
      '    turn +retry +retry +fallback',
      ...[1, 2, 3, 4].map(() => `      ${REQUEST}`),
      '      execute_tool helper',
      '        invoke_agent helper',
      '          turn',
      `            ${REQUEST}`,
      '            execute_tool look',
      '              db.query',
      '          turn',
      `            ${REQUEST}`,
      '    turn +fallback',
      `      ${REQUEST}`,
      `      ${REQUEST}`,
    ]);
    expect(named('invoke_agent support')[0].attributes).toMatchObject({
      'gen_ai.operation.name': 'invoke_agent',
      'gen_ai.agent.name': 'support',
      'gen_ai.conversation.id': 's',
      'gen_ai.usage.output_tokens': result.usage.output_tokens,
      'agentchart.run.reason': 'completed',
    });
    expect(named('execute_tool helper')[0].attributes).toMatchObject({ 'gen_ai.tool.call.id': 'call_1' });
    const first = started.find(({ name }) => name === 'turn');
    expect(first.attributes).toMatchObject({
      'gen_ai.request.model': 'claude-main',
      'gen_ai.response.model': 'claude-spare',
      'agentchart.turn.number': 1,
    });
    expect(first.events[2].attributes).toMatchObject({
      'agentchart.fallback.to': 'claude-spare',
      'error.type': 'overloaded',
    });
  },
);

it.each([false, true])('records content and error messages only when asked (%s)', async (recordContent) => {
  const fails = tool('fails', 'read', () => Promise.reject(new Error('PRIVATE result')));
  const script = [
    faults.status(500, 'api_error', 'PRIVATE retry'),
    ['PRIVATE text', toolUse('fails', { q: 'PRIVATE input' })],
    faults.status(400, 'invalid_request_error', 'PRIVATE failure'),
  ];
  await (await traced(script, { tools: [fails], system: 'PRIVATE system' }, { recordContent })).ask('PRIVATE prompt');
  await allEnded();
  const exported = JSON.stringify(
    started.map(({ name, attributes, events, status }) => [name, attributes, events, status]),
  );
  const found = [...new Set(exported.match(/(?<=PRIVATE )\w+/g))].sort();
  expect(found).toEqual(recordContent ? ['failure', 'input', 'result', 'retry'] : []);
  const failed = [...named('execute_tool fails'), ...named('invoke_agent')];
  expect(failed.map(({ status, attributes }) => [status.code, attributes['error.type']])).toEqual([
    [SpanStatusCode.ERROR, 'tool_error'],
    [SpanStatusCode.ERROR, 'rejected'],
  ]);
});

it.each(['abort', 'stop'])('ends every span, none of ours as an error, on %s in a sub-agent', async (how) => {
  const running = latch();
  const wait = tool('wait', 'read', (input, call) => (running.open(), untilAborted(input, call)));
  const agent = createAgent({ model: 'claude-child', tools: [wait] });
  const script = [[toolUse('helper', { prompt: 'Wait' })], [toolUse('wait', {}), unclosed('Half'), pause(never)]];
  const { actor } = await traced(script, { tools: [agentTool({ name: 'helper', description: 'Helps', agent })] });
  actor.send({ type: 'prompt', content: 'Go' });
  await running;
  if (how === 'stop') actor.stop();
  else actor.send({ type: 'abort' });
  expect(await tree()).toHaveLength(8);
  expect(started.filter(({ name, status }) => name !== REQUEST && status.code === SpanStatusCode.ERROR)).toEqual([]);
});

it('puts each run under the context of its own prompt, however long the prompt waited', async () => {
  const { agent } = await traced(() => 'Hi', { store: memoryStore() });
  const actor = createActor(agent);
  const results = [];
  actor.on('result', () => {
    if (results.push(1) === 1) void inSpan('in a listener', () => actor.send({ type: 'prompt', content: 'd' }));
  });
  await inSpan('before start', () => actor.send({ type: 'prompt', content: 'a' }));
  actor.start();
  actor.send({ type: 'prompt', content: 'b' });
  await inSpan('queued', () => collect(query(actor, 'c')));
  await vi.waitFor(() => expect(results).toHaveLength(4));
  actor.stop();
  const parentOf = ({ parentSpanContext }) =>
    started.find((span) => span.spanContext().spanId === parentSpanContext?.spanId)?.name;
  expect(named('invoke_agent').map(parentOf)).toEqual(['before start', undefined, 'queued', 'in a listener']);
});

it('keeps concurrent sessions of one agent apart', async () => {
  const both = latch();
  const meet = tool('meet', 'read', async (_, { sessionId }) => {
    if (meet.runs.length === 2) both.open();
    await both;
    return inSpan(`work of ${sessionId}`, () => 'ok');
  });
  const { agent, start } = await traced((_, { results }) => (results.length > 0 ? 'Done' : [toolUse('meet', {})]), {
    tools: [meet],
  });
  await Promise.all(['a', 'b'].map((sessionId) => inSpan(sessionId, () => start(agent, { sessionId }).ask('Go'))));
  const of = (id) => [
    id,
    '  invoke_agent',
    '    turn',
    `      ${REQUEST}`,
    '      execute_tool meet',
    `        work of ${id}`,
    '    turn',
    `      ${REQUEST}`,
  ];
  expect(await tree()).toEqual([...of('a'), ...of('b')]);
});

it('shows approvals on the turn, and compaction on the run with its summary request', async () => {
  const script = [[toolUse('save', {})], reply(['Long. '.repeat(500)]), 'Fine', 'Summary'];
  const { actor, ask } = await traced(script, {
    tools: [tool('save', 'write')],
    canUseTool: () => inSpan('policy', () => 'ask'),
  });
  await ask('Go', {
    onEvent: ({ type, toolUseId }) => type === 'approval_request' && actor.send({ type: 'approve', toolUseId }),
  });
  await ask('And now?');
  await new Promise((resolve) => (actor.on('result', resolve), actor.send({ type: 'compact' })));
  const lines = await tree();
  expect(lines.slice(1, 5)).toEqual([
    '  turn +approval_request +approval_resolved',
    `    ${REQUEST}`,
    '    policy',
    '    execute_tool save',
  ]);
  expect(lines.slice(-3)).toEqual(['invoke_agent +compaction', '  turn', `    ${REQUEST}`]);
});

it('traces an effect that is provided afterwards, and leaves the original agent untraced', async () => {
  const session = await open([[toolUse('look', {})], 'Done', 'Plain'], {
    tools: [tool('look', 'read')],
    canUseTool: () => 'deny',
  });
  const authorize = fromPromise(() => inSpan('replaced', () => ({ decision: 'allow' })));
  await session.start(withTracing(session.agent).provide({ actors: { authorize } })).ask('Go');
  await session.ask('Go');
  const lines = await tree();
  expect(lines).toContain('    replaced');
  expect(lines.filter((line) => !line.startsWith(' '))).toEqual(['invoke_agent', REQUEST]);
});

const boom = () => {
  throw new Error('Tracing broke');
};
const spanWith = (method) => ({
  startSpan: () => Object.assign(trace.wrapSpanContext(INVALID_SPAN_CONTEXT), { [method]: boom }),
});
const SPAN_METHODS = ['end', 'setAttribute', 'setAttributes', 'setStatus', 'addEvent', 'spanContext', 'isRecording'];
const breaks = (object, method, how) => () => void vi.spyOn(object, method).mockImplementation(how);

it.each([
  ['startSpan', () => ({ startSpan: boom })],
  ['a tracer that gives no span', () => ({ startSpan: () => ({}) })],
  ...SPAN_METHODS.map((method) => [`span.${method}`, () => spanWith(method)]),
  ['getTracer', breaks(trace, 'getTracer', boom)],
  ['context.active', breaks(context, 'active', boom)],
  ['context.with, before the work', breaks(context, 'with', boom)],
  ['context.with, after the work', breaks(context, 'with', (_, work) => (work(), boom()))],
  ['a context', breaks(context, 'active', () => ({ getValue: boom, setValue: boom }))],
])('runs as if untraced after a throw from %s', async (_, makeTracer) => {
  onTestFinished(() => void vi.restoreAllMocks());
  const [save, fail] = [tool('save', 'write'), tool('fail', 'read', boom)];
  const helper = agentTool({ name: 'helper', description: 'Helps', agent: createAgent({ model: 'claude-child' }) });
  const calls = [toolUse('save'), toolUse('fail'), toolUse('helper', { prompt: 'Help' })];
  const script = [faults.overloaded(), calls, 'Helped', 'Done', faults.status(403, 'permission_error', 'No')];
  const tracing = { tracer: makeTracer(), recordContent: true };
  const { actor, ask } = await traced(script, { tools: [save, fail, helper] }, tracing);
  expect((await ask('Go')).result).toMatchObject({ reason: 'completed', text: 'Done' });
  expect((await ask('Again')).result.error.status).toBe(403);
  expect([save.runs.length, fail.runs.length, actor.getSnapshot().status]).toEqual([1, 1, 'active']);
});

it('ends a span that threw while it was described', async () => {
  const tracer = {
    startSpan: (...args) => Object.assign(trace.getTracer('host').startSpan(...args), { setAttributes: boom }),
  };
  await (await traced(['Done'], {}, { tracer })).ask('Go');
  expect(await tree()).toEqual(['invoke_agent', '  turn', `    ${REQUEST}`]);
});

const askHost = defineTool({
  name: 'ask',
  inputSchema: { type: 'object' },
  outputSchema: { type: 'string' },
  run: 'host',
});

async function runOpenPoints(recordContent) {
  const built = latch();
  let turns = 0;
  const options = {
    tools: [askHost, tool('build', 'write', () => inSpan('make', () => built), { background: true })],
    beforeTurn: () => inSpan('budget', () => (++turns > 3 ? { stop: 'SECRET' } : { reminder: 'SECRET' })),
    reviewAnswer: fromPromise(() => inSpan('tests', () => ({ retry: 'SECRET', retract: true }))),
  };
  const script = [
    [toolUse('ask', { q: 'SECRET' }), toolUse('build')],
    [pause(() => built.open('SECRET')), 'Wait'],
    'Bad',
  ];
  const { actor, ask } = await traced(script, options, { recordContent });
  actor.on('tool_request', ({ toolUseId }) => actor.send({ type: 'respond', toolUseId, output: 'SECRET' }));
  expect((await ask('Go')).result.reason).toBe('stopped');
  await allEnded();
  return JSON.stringify(started.map(({ attributes, events }) => [attributes, events])).match(
    /[\w.]+(?=":"[^:]*(:\\")?[^:]*SECRET)/g,
  );
}

it('gives spans to hooks, to a wait for the host and to a background call, without their content', async () => {
  expect(await runOpenPoints(false)).toBeNull();
  const [hook, turn] = [
    ['  before_turn', '    budget'],
    ['  turn', `    ${REQUEST}`],
  ];
  expect(await tree()).toEqual([
    'invoke_agent +note +late_outcome +note',
    ...[...hook, ...turn, '    await_host ask', '    execute_tool ask', '  execute_tool build', '    make'],
    ...[...hook, ...turn, ...hook, ...turn, '  review_answer', '    tests', ...hook],
  ]);
  const outcomes = [...named('before_turn'), ...named('review_answer')].map(
    (span) => span.attributes['agentchart.hook.outcome'],
  );
  expect(outcomes).toEqual(['go', 'go', 'go', 'stop', 'retract']);
  expect(named('await_host ask')[0].attributes['agentchart.request.outcome']).toBe('answered');
  expect(named('execute_tool build')[0].attributes['agentchart.tool.background']).toBe(true);
});

it('records what hooks and late outcomes say with recordContent', async () => {
  expect(await runOpenPoints(true)).toEqual(
    expect.arrayContaining(['agentchart.run.stop', 'agentchart.review.feedback', 'agentchart.note.text']),
  );
});

it('marks a hook that throws', async () => {
  await (await traced([], { beforeTurn: () => Promise.reject(new Error('Down')) })).ask('Go');
  expect(named('before_turn')).toMatchObject([
    { status: { code: SpanStatusCode.ERROR }, attributes: { 'error.type': 'hook' } },
  ]);
});

it('ends a wait that is handed over, and traces the restored agent where it was made', async () => {
  const { actor, agent } = await traced([[toolUse('ask')], 'Done'], { tools: [askHost] });
  actor.send({ type: 'prompt', content: 'Go' });
  await new Promise((resolve) => actor.on('tool_request', resolve));
  const snapshot = JSON.parse(JSON.stringify(actor.getPersistedSnapshot()));
  actor.send({ type: 'close' });
  await allEnded();
  expect(named('await_host ask')[0].attributes['agentchart.request.outcome']).toBe('left_open');
  started = [];
  await inSpan('restart', () => {
    const restored = createActor(agent, { snapshot });
    restored.on('tool_request', ({ toolUseId }) => restored.send({ type: 'respond', toolUseId, output: 'Yes' }));
    return new Promise((resolve) => (restored.on('result', resolve), restored.start()));
  });
  expect(await tree()).toEqual([
    'restart',
    '  invoke_agent',
    '    turn',
    '      await_host ask',
    '      execute_tool ask',
    '    turn',
    `      ${REQUEST}`,
  ]);
});

it("puts a playbook's state on runs and turns and each move on its turn, and makes no span between runs", async () => {
  const tools = ['verify', 'lookup', 'refund'].map((name) => tool(name));
  const script = [[toolUse('verify')], [toolUse('escalate', { reason: 'Secret.' })], 'Summary.'];
  const { agent, start } = await open(script, { tools, playbook: refunds() });
  const { ask, actor } = start(withTracing(agent));
  await ask('Go.');
  actor.send({ type: 'playbook', event: { type: 'released' } });
  await allEnded();
  const attribute = (name, key) => named(name).map(({ attributes }) => attributes[`agentchart.playbook.${key}`]);
  expect(attribute('invoke_agent', 'state')).toEqual(['escalated']);
  expect(attribute('turn', 'state')).toEqual(['identifying', 'helping', 'escalated']);
  expect(attribute('turn', 'to')).toEqual(['helping', 'escalated', undefined]);
  expect(named('turn')[1].events).toMatchObject([
    { name: 'cache_lost', attributes: { 'agentchart.cache_lost.cause': 'tools' } },
    {
      name: 'playbook_move',
      attributes: { 'agentchart.playbook.cause': 'model', 'agentchart.playbook.event': 'escalate' },
    },
  ]);
  expect(JSON.stringify(started.map(({ attributes, events }) => [attributes, events]))).not.toContain('Secret');
});
