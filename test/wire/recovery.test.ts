import { describe, expect, it } from 'vitest';
import { getPhase } from '../../src/index.ts';
import { faults, pause, reply, text, thinking, toolUse } from '../../src/testing/index.ts';
import { CLIENTS, latch, MODEL, ofType, open, outline, resultsIn, tool } from '../support/session.ts';

const modelsOf = (model) => model.requests.map((request) => request.model);
const search = { type: 'server_tool_use', id: 'srvtoolu_1', name: 'web_search', input: {} };
const found = { type: 'web_search_tool_result', tool_use_id: 'srvtoolu_1', content: [] };

describe.each(Object.keys(CLIENTS))('a broken attempt through %s', (transport) => {
  const stale = [text('Stale'), toolUse('write')];

  it.each([
    ['a cut', faults.cut(stale), false],
    ['an early end', faults.endEarly(stale), false],
    ['an overload event', faults.errorEvent(stale), true],
    ['an API error event', faults.errorEvent(stale, { type: 'api_error' }), true],
  ])('runs a write once after %s', async (_, fault, streamsAgain) => {
    const write = tool('write', 'write');
    const { ask, model, history } = await open([fault, [toolUse('write')], 'Done'], { tools: [write] }, { transport });
    const events = await ask('Go');
    expect(outline(events).slice(0, 9)).toEqual([
      ...['user', 'stream_request_start', 'assistant', 'assistant', 'user', 'tombstone', 'tombstone', 'tombstone'],
      streamsAgain ? 'retry' : 'fallback',
    ]);
    expect(model.requests.map(({ stream }) => stream)).toEqual([true, streamsAgain, true]);
    expect([write.runs.length, events.result.turnCount]).toEqual([1, 2]);
    expect(history()).not.toContain('Stale');
  });

  it.each([
    ['a refusal to do anything but stream', faults.status(400, 'invalid_request_error', 'stream must be true')],
    ['a cut body', faults.cut('Half')],
    ['an HTML page', faults.raw({ headers: { 'content-type': 'text/html' }, body: '<html>' })],
    [
      'an error object in a 200',
      faults.raw({ body: { type: 'error', error: { type: 'api_error', message: 'Oops' } } }),
    ],
  ])('backs off and streams again when the plain request gets %s', async (_, fault) => {
    const { ask, model } = await open([faults.cut('Half'), fault, 'Done'], {}, { transport });
    expect((await ask('Go')).result.text).toBe('Done');
    expect(model.requests.map(({ stream }) => stream)).toEqual([true, false, true]);
  });
});

describe('retries', () => {
  it('only streams again with streamingFallback off', async () => {
    const { ask, model } = await open([faults.cut('Half'), 'Done'], { streamingFallback: false });
    await ask('Go');
    expect(model.requests.map(({ stream }) => stream)).toEqual([true, true]);
  });

  it('shares one budget between all kinds of failure, and counts what they used', async () => {
    const usage = { input_tokens: 100 };
    const script = [
      faults.cut('A', { usage }),
      faults.unreachable(),
      faults.rateLimited(),
      faults.errorEvent('B', { usage }),
      'Unused',
    ];
    const { ask, model } = await open(script, { maxRetries: 3 });
    const { result } = await ask('Go');
    expect([result.reason, result.error.kind, result.usage.input_tokens, model.requests.length]).toEqual([
      'error',
      'overloaded',
      200,
      4,
    ]);
  });

  it('doubles the wait up to its cap, with jitter, and honours retry-after', async () => {
    const down = faults.status(503, 'api_error', 'Down');
    const { ask } = await open([down, down, down, down, faults.rateLimited({ retryAfterMs: 90 }), 'Done'], {
      retryDelayMs: 8,
      maxRetryDelayMs: 32,
    });
    const delays = ofType(await ask('Go'), 'retry').map(({ delayMs }) => delayMs);
    expect(delays.map((ms, at) => ms <= [8, 16, 32, 32, 90][at] && ms >= [6, 12, 24, 24, 90][at])).toEqual([
      true,
      true,
      true,
      true,
      true,
    ]);
  });

  it.each([
    ['a wrong key', faults.status(401, 'authentication_error', 'invalid key dummy-key-for-tests')],
    [
      'a spend limit',
      faults.status(429, 'rate_limit_error', 'Limit', { details: { error_code: 'enforced_spend_limit_reached' } }),
    ],
    [
      'an error that says not to retry',
      faults.status(500, 'api_error', 'No', { headers: { 'x-should-retry': 'false' } }),
    ],
  ])('fails at once on %s, with the request id and without the key', async (_, fault) => {
    const { ask, actor } = await open([fault, 'Fine']);
    const events = await ask('Go');
    expect(events.result).toMatchObject({ reason: 'error', error: { kind: 'rejected', requestId: 'req_1' } });
    expect(JSON.stringify([events, actor.getPersistedSnapshot()])).not.toContain('dummy-key');
    expect(actor.getSnapshot().value).toBe('failed');
    expect((await ask('Again')).result.text).toBe('Fine');
  });

  it('fails with the reset time when the wait is over a minute, unless it can fall back', async () => {
    const limited = faults.rateLimited({ retryAfterMs: 3_600_000 });
    expect((await (await open([limited])).ask('Go')).result.error).toMatchObject({
      retryAfterMs: 3_600_000,
      message: expect.stringMatching(/after 20\d\d-/),
    });
    expect((await (await open([limited, 'Spare'], { fallbackModel: 'spare' })).ask('Go')).result.text).toBe('Spare');
  });

  it('serves an equal read from the discarded attempt, after asking the policy again', async () => {
    const [read, write] = [tool('read', 'read'), tool('write', 'write')];
    const asked = [];
    const answered = latch();
    const again = [toolUse('read', { b: 2, a: 1 }), toolUse('write'), toolUse('read', { a: 1, b: 2 })];
    const canUseTool = ({ name }) => (asked.push(name), 'allow');
    const { ask } = await open([faults.cut([toolUse('read', { a: 1, b: 2 }), pause(answered)]), again, 'Done'], {
      tools: [read, write],
      canUseTool,
    });
    await ask('Go', { onEvent: (event) => resultsIn([event]).length && answered.open() });
    expect([read.runs.length, asked]).toEqual([2, ['read', 'read', 'write', 'read']]);
  });
});

describe('model fallback', () => {
  it('switches on the third overload, for the rest of the run, with its own parameters', async () => {
    const overloads = [faults.overloaded(), faults.errorEvent('Stale'), faults.overloaded()];
    const fallbackModel = ['second', { model: 'third', maxTokens: 99, params: { thinking: undefined } }];
    const options = {
      fallbackModel,
      params: { thinking: { type: 'adaptive' }, betas: [] },
      tools: [tool('write', 'write')],
    };
    const { ask, model, actor } = await open([...overloads, ...overloads, [toolUse('write')], 'Done', 'Next'], options);
    const phases = new Set();
    actor.subscribe((snapshot) => phases.add(getPhase(snapshot)));
    const events = await ask('Go');
    await ask('Next');
    expect(modelsOf(model)).toEqual([MODEL, MODEL, MODEL, 'second', 'second', 'second', 'third', 'third', MODEL]);
    expect(ofType(events, 'fallback').map(({ from, to }) => [from, to])).toEqual([
      [MODEL, 'second'],
      ['second', 'third'],
    ]);
    expect([3, 6].map((at) => [model.requests[at].thinking, model.requests[at].max_tokens])).toEqual([
      [{ type: 'adaptive' }, 32_000],
      [undefined, 99],
    ]);
    expect([...phases]).toEqual(
      expect.arrayContaining(['streaming', 'backingOff', 'modelFallback', 'toolExecuting', 'idle']),
    );
  });

  it('counts only overloads in a row that speak of the model', async () => {
    const other = faults.status(529, 'overloaded_error', 'Busy', { details: { error_code: 'compaction_unavailable' } });
    const { ask, model } = await open([faults.overloaded(), faults.overloaded(), other, faults.overloaded(), 'Done'], {
      fallbackModel: 'spare',
    });
    await ask('Go');
    expect(new Set(modelsOf(model))).toEqual(new Set([MODEL]));
  });

  it('fails at once in the background', async () => {
    const { ask, model } = await open([faults.overloaded()], { priority: 'background', fallbackModel: 'spare' });
    expect([(await ask('Go')).result.error.kind, model.requests.length]).toEqual(['overloaded', 1]);
  });
});

describe('with MCP servers', () => {
  const params = {
    mcp_servers: [{ type: 'url', name: 'crm', url: 'https://example.com', authorization_token: 'server-token' }],
  };

  it('does not repeat a request that may have written, unless allowed', async () => {
    const script = [faults.overloaded(), faults.cut('Half'), 'Done'];
    const careful = await open(script, { params });
    expect([(await careful.ask('Go')).result.error.kind, careful.model.requests.length]).toEqual([
      'outcome_unknown',
      2,
    ]);
    expect((await (await open(script, { params, retryServerWrites: true })).ask('Go')).result.text).toBe('Done');
  });
});

describe('stop reasons', () => {
  it.each([
    ['refusal', 'refusal'],
    ['schema_enforcement_failed', 'error'],
    ['something_new', 'error'],
  ])('runs no call of a reply that ends with %s', async (stopReason, reason) => {
    const write = tool('write', 'write');
    const { ask } = await open([reply([thinking('Hm'), toolUse('write')], { stopReason }), 'Fine'], { tools: [write] });
    expect([(await ask('Go')).result.reason, write.runs]).toEqual([reason, []]);
    expect((await ask('Again')).result.text).toBe('Fine');
  });

  it('sends a paused reply back as it is, within one turn', async () => {
    const { ask, model } = await open([reply(['Looking. ', search], { stopReason: 'pause_turn' }), [found, 'Found.']]);
    expect((await ask('Go')).result).toMatchObject({ text: 'Looking. Found.', turnCount: 1 });
    const marked = { ...text('Looking. '), cache_control: { type: 'ephemeral' } };
    expect(model.requests[1].messages.at(-1)).toEqual({ role: 'assistant', content: [marked, search] });
  });

  it('gives up on endless pauses, and still takes the next prompt', async () => {
    const paused = (index) =>
      reply([thinking('Hm'), { ...search, id: `srvtoolu_${index}` }], { stopReason: 'pause_turn' });
    const { ask, model } = await open((request, { index }) =>
      JSON.stringify(request).includes('Enough') ? 'Fine' : paused(index),
    );
    expect([(await ask('Go')).result.error.code, model.requests.length]).toEqual(['pause_turn', 21]);
    expect((await ask('Enough')).result.text).toBe('Fine');
  });

  it('ends when pauses and cuts alternate', async () => {
    const { ask, model } = await open((_, { index }) =>
      reply('More', { stopReason: index % 2 ? 'pause_turn' : 'max_tokens' }),
    );
    expect([(await ask('Go')).result.reason, model.requests.length]).toEqual(['max_output_tokens', 7]);
  });

  it("does not pass an earlier round's text off as a refused run's", async () => {
    const { ask } = await open([['Deleting.', toolUse('read')], reply('No', { stopReason: 'refusal' })], {
      tools: [tool('read', 'read')],
    });
    expect((await ask('Go')).result).toMatchObject({ reason: 'refusal', text: '' });
  });
});
