import { betaTool } from '@anthropic-ai/sdk/helpers/beta/json-schema';
import { betaZodTool } from '@anthropic-ai/sdk/helpers/beta/zod';
import { ToolError } from '@anthropic-ai/sdk/lib/tools/ToolError';
import { describe, expect, it, vi } from 'vitest';
import { z } from 'zod';
import { defineTool } from '../../src/index.ts';
import { faults, pause, toolUse } from '../../src/testing/index.ts';
import { latch, never, ofType, open, resultsIn, tool, untilAborted } from '../support/session.ts';

const tick = (ms = 10) => new Promise((done) => setTimeout(done, ms));

async function resultsOf(calls, tools, options = {}) {
  const events = await (await open([calls, 'Done'], { tools, ...options })).ask('Go');
  expect(events.result.reason).toBe('completed');
  return resultsIn(events).map(({ content, is_error }) => (is_error ? { error: content } : content));
}

const error = (pattern) => ({ error: expect.stringMatching(pattern) });

describe('scheduling', () => {
  it('starts a read as its block closes, and a write only after the reply', async () => {
    const started = latch();
    const [read, write] = [tool('read', 'read', () => started.open()), tool('write', 'write')];
    let writesMidStream;
    const hold = pause(() => started.then(() => tick(50)).then(() => (writesMidStream = write.runs.length)));
    await resultsOf([toolUse('read'), toolUse('write'), hold], [read, write]);
    expect([writesMidStream, write.runs.length]).toEqual([0, 1]);
  });

  it('lets nothing overtake or overlap an exclusive call', async () => {
    const log = [];
    const logged = async ({ n }) => {
      log.push(`+${n}`);
      await tick();
      log.push(`-${n}`);
    };
    const tools = [
      tool('read', 'read', logged),
      tool('write', 'write', logged),
      tool('put', 'idempotent', logged, { concurrent: true }),
    ];
    await resultsOf(
      ['read', 'write', 'put', 'put', 'write', 'read'].map((name, n) => toolUse(name, { n })),
      tools,
    );
    expect(log.join(' ')).toBe('+0 -0 +1 -1 +2 +3 -2 -3 +4 -4 +5 -5');
  });

  it('keeps to the concurrency limit', async () => {
    let [now, most] = [0, 0];
    const full = latch();
    const read = tool('read', 'read', async () => {
      most = Math.max(most, ++now);
      if (now === 3) full.open();
      await full.then(() => tick());
      now--;
    });
    await resultsOf(
      Array.from({ length: 12 }, () => toolUse('read')),
      [read],
      { maxConcurrency: 3 },
    );
    expect([most, read.runs.length]).toEqual([3, 12]);
  });

  it('gives results in call order, and progress at once', async () => {
    const seen = latch();
    const fast = tool('fast', 'read', (_, { progress }) => (progress({ done: 1 }), 'fast'));
    const { ask } = await open([[toolUse('slow'), toolUse('fast')], 'Done'], {
      tools: [tool('slow', 'read', () => seen.then(() => 'slow')), fast],
    });
    const events = await ask('Go', { onEvent: ({ type }) => type === 'progress' && seen.open() });
    expect(ofType(events, 'progress')[0].data).toEqual({ done: 1 });
    expect(resultsIn(events).map(({ content }) => content)).toEqual(['slow', 'fast']);
  });

  it('asks an effect function with the validated input, and takes a bad answer for a write', async () => {
    const sql = tool('sql', ({ effect }) => effect);
    const { ask } = await open(
      [
        faults.cut([
          toolUse('sql', { effect: 'read' }),
          toolUse('sql', { effect: 'READ' }),
          pause(() => sql.started.then(() => tick(50))),
        ]),
        'Done',
      ],
      { tools: [sql] },
    );
    await ask('Go');
    expect(sql.runs).toEqual([{ effect: 'read' }]);
  });
});

describe('errors', () => {
  it('tells the model what to fix', async () => {
    const zod = defineTool({
      name: 'zod',
      inputSchema: z.object({ at: z.object({ line: z.number() }) }),
      run: () => 'ran',
    });
    const properties = { at: { type: 'object', properties: { line: { type: 'number' } } } };
    const json = defineTool({
      name: 'json',
      inputSchema: { type: 'object', properties, required: ['path'] },
      run: () => 'ran',
    });
    const bad = { at: { line: 'one' } };
    const calls = [
      toolUse('nope'),
      toolUse('zod', bad),
      toolUse('json', bad),
      toolUse('zod', {}, { rawInput: '[1]' }),
      toolUse('throws'),
    ];
    expect(await resultsOf(calls, [zod, json, tool('throws', 'read', () => Promise.reject(null))])).toEqual([
      error(/no tool named "nope".*zod, json, throws/),
      error(/at\.line: .*number/),
      error(/(?=.*"path")(?=.*at\/line: .*number)/s),
      error(/not one whole, valid JSON object/),
      error(/^Error: /),
    ]);
  });

  it('cancels siblings only for a tool that asks for it', async () => {
    const fails = () => Promise.reject(new Error('exit 1'));
    const write = tool('write', 'write');
    const tools = [tool('plain', 'write', fails), tool('shell', 'write', fails, { cancelsSiblings: true }), write];
    expect(
      await resultsOf(
        ['plain', 'write', 'shell', 'write'].map((name) => toolUse(name)),
        tools,
      ),
    ).toEqual([error(/exit 1/), 'ok', error(/exit 1/), error(/^Never started.*another call/)]);
  });

  it('cancels running siblings, and those that the model writes later', async () => {
    const cancelled = latch();
    const tools = [
      tool('slow', 'read', (input, context) => untilAborted(input, context).finally(cancelled.open)),
      tool('shell', 'read', () => tick().then(() => Promise.reject(new Error('no'))), { cancelsSiblings: true }),
    ];
    expect(await resultsOf([toolUse('slow'), toolUse('shell'), pause(cancelled), toolUse('slow')], tools)).toEqual([
      error(/^Interrupted while running because another call/),
      error(/no/),
      error(/^Never started/),
    ]);
  });

  it('times a tool out, and keeps a real result that comes within the grace period', async () => {
    const late = (_, { signal }) =>
      new Promise((done) => signal.addEventListener('abort', () => done(signal.reason.cause)));
    const tools = [tool('hangs', 'read', untilAborted, { timeoutMs: 10 }), tool('late', 'write', late)];
    expect(await resultsOf([toolUse('hangs'), toolUse('late')], tools, { toolTimeoutMs: 20 })).toEqual([
      error(/timed out.*10 ms/),
      'timeout',
    ]);
  });

  it('holds later writes back while one that could not be stopped is running', async () => {
    const ends = latch();
    const [stuck, write] = [tool('stuck', 'write', () => ends, { timeoutMs: 5 }), tool('write', 'write')];
    const script = [[toolUse('stuck'), toolUse('write')], [toolUse('write')], 'Done'];
    const { ask } = await open(script, { tools: [stuck, write], cancelGraceMs: 5, lingeringWriteWaitMs: 30 });
    const first = await ask('Go');
    ends.open();
    expect(resultsIn([...first, ...(await ask())]).map(({ content }) => content)).toEqual([
      expect.stringMatching(/^Outcome unknown/),
      expect.stringMatching(/^Never started: an earlier write/),
      'ok',
    ]);
  });
});

describe('results', () => {
  const image = { type: 'image', source: { type: 'base64', media_type: 'image/png', data: 'AAAA' } };
  const cycle = {};
  cycle.self = cycle;

  it.each([
    ['nothing', undefined, '(no output)'],
    ['blank text', ' \n', '(no output)'],
    ['JSON', { n: 1n, list: [] }, '{"n":"1","list":[]}'],
    ['an empty list', [], '[]'],
    ['data that looks like blocks', [{ type: 'text', text: 'a', id: 1 }], '[{"type":"text","text":"a","id":1}]'],
    ['blocks with a blank one', [{ type: 'text', text: '' }, image], [image]],
    ['half an emoji', [{ type: 'text', text: '\\ud83d \ud83d' }], [{ type: 'text', text: '\\ud83d \ufffd' }]],
    ['a cycle', cycle, error(/The tool ran, but what it returned is not JSON/)],
  ])('makes a valid result of %s', async (_, value, expected) => {
    expect(await resultsOf([toolUse('get')], [tool('get', 'read', () => value)])).toEqual([expected]);
  });

  it('never throws from progress', async () => {
    const chatty = tool('chatty', 'read', (_, { progress }) => [{ n: 1n }, cycle].forEach(progress));
    const events = await (await open([[toolUse('chatty')], 'Done'], { tools: [chatty] })).ask('Go');
    expect(ofType(events, 'progress').map(({ data }) => data)).toEqual([
      { n: '1' },
      expect.stringContaining('not JSON'),
    ]);
  });

  it('keeps the history as it was when a tool changes its input', async () => {
    const { ask, messages } = await open([[toolUse('sort', { list: [2, 1] })], 'Done'], {
      tools: [tool('sort', 'read', ({ list }) => list.reverse())],
    });
    await ask('Go');
    expect(messages()[1].content[0].input).toEqual({ list: [2, 1] });
  });

  it('lets afterToolUse redact before anything is announced, and withholds all if it throws', async () => {
    const afterToolUse = ({ name, content }) => {
      if (name === 'other') throw new Error(content);
      return { content: content.replace('hunter2', '***') };
    };
    const tools = ['env', 'other'].map((name) => tool(name, 'read', () => 'password hunter2'));
    expect(await resultsOf([toolUse('env'), toolUse('other')], tools, { afterToolUse })).toEqual([
      'password ***',
      error(/^The tool ran, but its result was withheld[^2]*$/),
    ]);
  });

  it("runs the SDK's own tools, and validates the one that does not", async () => {
    const zod = betaZodTool({
      name: 'zod',
      description: 'd',
      inputSchema: z.object({ n: z.number().default(4) }),
      run: ({ n }, { toolUse }) => `${toolUse.name} ${n}`,
    });
    const run = vi.fn(() => Promise.reject(new ToolError([{ type: 'text', text: 'rich' }])));
    const json = betaTool({ name: 'json', description: 'd', inputSchema: { type: 'object', required: ['n'] }, run });
    const { ask, model } = await open([[toolUse('zod'), toolUse('json'), toolUse('json', { n: 1 })], 'Done'], {
      tools: [{ ...zod, effect: 'read' }, json],
    });
    expect(resultsIn(await ask('Go')).map(({ content }) => content)).toEqual([
      'zod 4',
      expect.stringMatching(/^Invalid input/),
      [{ type: 'text', text: 'rich' }],
    ]);
    expect(Object.keys(model.requests[0].tools[0]).sort()).toEqual(['description', 'input_schema', 'name', 'type']);
  });
});

it('stops at maxTurns with every call answered, and goes on when asked', async () => {
  const { ask, model } = await open((_, { index }) => (index < 3 ? [toolUse('read')] : 'Done'), {
    tools: [tool('read', 'read')],
    maxTurns: 2,
  });
  const events = await ask('Go');
  expect([events.result.reason, events.result.turnCount, model.requests.length]).toEqual(['max_turns', 2, 2]);
  expect(resultsIn(events).map(({ content }) => content)).toEqual(['ok', 'ok']);
  expect((await ask(undefined)).result).toMatchObject({ reason: 'completed', text: 'Done' });
});

it('does not wait for a read that ignores its signal when the attempt is discarded', async () => {
  const started = latch();
  const read = tool('read', 'read', (_, { signal }) => (started.open(signal), never()));
  const { ask } = await open([faults.cut([toolUse('read'), pause(started)]), 'Done'], {
    tools: [read],
    cancelGraceMs: 600_000,
  });
  expect(resultsIn(await ask('Go'))[0].content).toMatch(/^Discarded/);
  expect((await started).aborted).toBe(true);
});
