import { describe, expect, it } from 'vitest';
import { waitFor } from 'xstate';
import { getPhase, getUsage, observe } from '../../src/index.ts';
import { faults, pause, reply, text, thinking, toolUse } from '../../src/testing/index.ts';
import { never, ofType, open, resultsIn, tool } from '../support/session.ts';

const TOO_LONG = /prompt is too long/;
const isSummary = (request) => JSON.stringify(request.messages.at(-1)).includes('replaced by your summary');
const steps = (events) => ofType(events, 'compaction').map(({ step }) => step);
const filler = (tokens) => 'word '.repeat(tokens * 0.8);
const pages = (tokens) => tool('read', 'read', ({ n }) => `page ${n} ${filler(tokens)}`, { polls: true });
const chat = (turns, tokens) =>
  Array.from({ length: turns }, (_, n) => [
    { role: 'user', content: `Question ${n}` },
    { role: 'assistant', content: `Answer ${n} ${filler(tokens)}` },
  ]).flat();

/** Calls `read` `rounds` times, and answers a summary request with `summary`. */
function reader(rounds, { summary = (): unknown => 'The summary', input = (n) => ({ n }) } = {}) {
  let n = 0;
  return (request) =>
    isSummary(request) ? summary() : n < rounds ? [thinking('Next'), toolUse('read', input(n++))] : 'Done';
}

async function compact(actor) {
  const events = [];
  const subscription = observe(actor).subscribe((event) => events.push(event));
  actor.send({ type: 'compact' });
  await waitFor(actor, (snapshot) => !snapshot.matches('running'));
  subscription.unsubscribe();
  return events;
}

describe('the result budget', () => {
  it('caps a 50 MB result with a note, and leaves the session usable', async () => {
    const { ask, model } = await open([[toolUse('dump')], 'Done', 'Fine'], {
      tools: [tool('dump', 'read', () => `start${'x'.repeat(50e6)}end`)],
    });
    const events = await ask('Go');
    const sent = model.requests[1].messages.at(-1).content[0].content;
    expect([sent.length < 101_000, sent.slice(0, 5), sent.slice(-3), steps(events)]).toEqual([
      true,
      'start',
      'end',
      ['budget'],
    ]);
    expect(sent).toMatch(/of 50000008 characters were cut/);
    await ask('Again');
    expect(model.requests[2].messages[2].content[0].content).toBe(sent);
  });

  it('keeps both ends of documents and search results too', async () => {
    const long = `start ${filler(30_000)} end`;
    const blocks = [
      { type: 'document', source: { type: 'text', media_type: 'text/plain', data: long } },
      { type: 'search_result', source: 'wiki', title: 'Page', content: [text(long)] },
    ];
    const { ask, messages } = await open([[toolUse('find')], 'Done'], { tools: [tool('find', 'read', () => blocks)] });
    await ask('Go');
    const [document, found] = messages()[2].content[0].content;
    for (const kept of [document.source.data, found.content[0].text])
      expect(kept).toMatch(/^start.{30000,}were cut.* end$/s);
  });

  it("caps a round's total, and leaves its small results whole", async () => {
    const read = tool('read', 'read', ({ size }) => '😀'.repeat(size));
    const calls = [5, 4_000, 9_000].map((size) => toolUse('read', { size }));
    const { ask, messages } = await open([calls, 'Done'], { tools: [read], compaction: { maxRoundTokens: 2_000 } });
    await ask('Go');
    const sizes = messages()[2].content.map(({ content }) => content.length);
    expect([sizes[0], sizes[1] > 900, sizes[2] > 900, sizes[1] + sizes[2] < 2_200]).toEqual([10, true, true, true]);
  });
});

describe('compaction', () => {
  const window = { contextWindow: 15_000 };

  it.each([
    ['snip', 900, { input: () => ({ n: 0 }) }, {}],
    ['microcompact', 900, {}, {}],
    ['collapse', 900, {}, { microcompact: false }],
    ['autocompact', 900, {}, { microcompact: false, collapse: false }],
  ])('stops at %s when that is enough', async (step, tokens, script, compaction) => {
    const { ask, history } = await open(reader(16, script), { ...window, compaction, tools: [pages(tokens)] }, window);
    const events = await ask('Read it all');
    expect([events.result.reason, steps(events)]).toEqual(['completed', [step]]);
    const { tokensBefore, tokensAfter, trigger } = ofType(events, 'compaction')[0];
    expect([tokensBefore > 11_250, tokensAfter < 7_400, trigger]).toEqual([true, true, 'threshold']);
    expect(history()).toContain('Read it all');
  });

  it('cuts the rounds that the host marks', async () => {
    const isObsolete = (round) => JSON.stringify(round).includes('page ') && !JSON.stringify(round).includes('page 3 ');
    const { ask, history } = await open(
      reader(13),
      { ...window, compaction: { isObsolete }, tools: [pages(900)] },
      window,
    );
    expect(steps(await ask('Go'))).toEqual(['snip']);
    expect([history().includes('page 3 '), history().includes('page 4 ')]).toEqual([true, false]);
  });

  it("repairs what a host's step returns, and ignores a step that throws or drops the request", async () => {
    const compaction = {
      snip: () => Promise.reject(new Error('oops')),
      microcompact: (messages) => messages.slice(1),
      collapse: (messages) => [messages[0], ...messages.slice(-5)],
    };
    const { ask } = await open(reader(14), { ...window, compaction, tools: [pages(900)] }, window);
    expect(ofType(await ask('Go'), 'compaction').map(({ step, error }) => [step, error])).toEqual([
      ['snip', expect.stringContaining('oops')],
      ['microcompact', expect.stringContaining('latest request')],
      ['collapse', undefined],
    ]);
  });

  it("lets the host's budget step replace the built-in one", async () => {
    const budget = (messages) =>
      messages.map((m) => ({ ...m, content: m.content.map((block) => ({ ...block, content: 'short' })) }));
    const { ask, messages } = await open(reader(1), { compaction: { budget }, tools: [pages(900)] });
    await ask('Go');
    expect(messages()[2].content[0].content).toBe('short');
  });

  it('compacts on demand with the summary model, the same tools and no calls', async () => {
    const options = {
      tools: [pages(1)],
      params: { thinking: { type: 'adaptive' } },
      compaction: { summaryModel: 'cheap' },
    };
    const { actor, model, history } = await open(['The summary'], options, { input: { messages: chat(10, 500) } });
    const events = await compact(actor);
    expect(events.map(({ type }) => type)).toEqual(['compaction', 'result']);
    expect(model.requests[0]).toMatchObject({
      model: 'cheap',
      tool_choice: { type: 'none' },
      tools: [{ name: 'read' }],
    });
    expect([model.requests[0].thinking, Object.keys(getUsage(actor.getSnapshot()).byModel)]).toEqual([
      undefined,
      ['cheap'],
    ]);
    expect(history()).toMatch(/The summary.*Question 9.*Answer 9/);
    expect(history()).not.toContain('Answer 0');
  });

  it.each([
    ['empty', [], /was empty/],
    ['cut', faults.maxTokens('Half'), /max_tokens/],
    ['refused', reply('No', { stopReason: 'refusal' }), /declined/],
    ['larger than the history', filler(9_000), /no smaller/],
    ['a call', [toolUse('read')], /tool_use/],
  ])('leaves the history alone when the summary is %s', async (_, summary, why) => {
    const read = pages(1);
    const { actor, history } = await open(() => summary, { tools: [read] }, { input: { messages: chat(10, 500) } });
    const before = history();
    expect((await compact(actor)).at(-1).error.message).toMatch(why);
    expect([history(), read.runs]).toEqual([before, []]);
  });

  it('survives overload and overflow of the summary request', async () => {
    const overflow = faults.status(400, 'invalid_request_error', 'prompt is too long');
    const { actor, model, history } = await open(
      [faults.overloaded(), overflow, 'The summary', 'The summary'],
      {},
      { input: { messages: chat(10, 500) } },
    );
    expect((await compact(actor)).at(-1).reason).toBe('completed');
    const [, whole, halved] = model.requests.map((request) => JSON.stringify(request).length);
    expect([halved < whole * 0.7, history().includes('The summary')]).toEqual([true, true]);
  });

  it('summarises in parts for a writer with a smaller window, which reads every round', async () => {
    const options = {
      maxTokens: 100,
      compaction: { threshold: 20_000, summaryModel: { model: 'small', contextWindow: 15_000 } },
    };
    const { ask, model, history } = await open((request) => (isSummary(request) ? 'The summary' : 'Done'), options, {
      input: { messages: chat(40, 1_000) },
    });
    expect(steps(await ask('Go'))).toEqual(['autocompact', 'autocompact', 'autocompact']);
    const parts = model.requests.filter(isSummary);
    const read = JSON.stringify(parts) + history();
    expect(Array.from({ length: 40 }, (_, n) => n).filter((n) => !read.includes(`Answer ${n} `))).toEqual([]);
    expect(parts.map((part) => [JSON.stringify(part).length < 60_000, part.max_tokens])).toEqual(
      parts.map(() => [true, 8_000]),
    );
  });

  it('goes by its estimate when a gateway reports one size for everything', async () => {
    const read = reader(40);
    const script = (request) => reply(read(request), { usage: { input_tokens: 25, output_tokens: 12 } });
    const { ask } = await open(script, { ...window, tools: [pages(900)] }, window);
    expect((await ask('Go')).result.reason).toBe('completed');
  });

  it('can be aborted in mid-summary', async () => {
    const session = await open(
      [['Half', pause(() => (session.actor.send({ type: 'abort' }), never()))], 'Fine'],
      {},
      { input: { messages: chat(10, 500) } },
    );
    const before = session.history();
    expect([(await compact(session.actor)).map(({ reason }) => reason), session.history()]).toEqual([
      ['aborted_streaming'],
      before,
    ]);
    expect((await session.ask('Go')).result.text).toBe('Fine');
  });

  it('honours a threshold that is a small part of the window', async () => {
    const options = { contextWindow: 1_000_000, compaction: { threshold: 5_000 }, tools: [pages(1_000)] };
    const { ask, model } = await open(reader(20), options);
    await ask('Go');
    expect(Math.max(...model.requests.map((request) => JSON.stringify(request).length / 4))).toBeLessThan(7_000);
  });

  it('does not take usage that is summed over server calls for the size', async () => {
    const work = [
      { type: 'server_tool_use', id: 'srvtoolu_1', name: 'bash_code_execution', input: {} },
      { type: 'bash_code_execution_tool_result', tool_use_id: 'srvtoolu_1', content: {} },
    ];
    const { ask } = await open(
      [reply([...work, 'Made'], { usage: { input_tokens: 320_000 } }), 'Changed'],
      {},
      { input: { messages: chat(5, 500) } },
    );
    await ask('Make it');
    const events = await ask('Change it');
    expect([steps(events), events.result.text]).toEqual([[], 'Changed']);
  });

  it('does not ask for a summary again until the history has grown', async () => {
    const options = {
      contextWindow: 100_000,
      compaction: { threshold: 4_000, microcompact: false, collapse: false },
      tools: [pages(100)],
    };
    const { ask, model } = await open(reader(10, { summary: () => [] }), options, {
      input: { messages: chat(10, 500) },
    });
    await ask('Go');
    expect(model.requests.filter(isSummary)).toHaveLength(1);
  });

  it("goes on after the API's own compaction, and never clears its block", async () => {
    const block = { type: 'compaction', content: 'Server summary' };
    const read = reader(16);
    const script = (request, { index }) => (index === 0 ? reply([block], { stopReason: 'compaction' }) : read(request));
    const { ask, model, history } = await open(
      script,
      { ...window, tools: [pages(900)] },
      { input: { messages: chat(2, 100) } },
    );
    expect(steps(await ask('Go'))).toEqual(['microcompact']);
    expect(model.requests[1].messages.at(-1).content).toEqual([block]);
    expect([history().includes('Server summary'), history().includes('Answer 0')]).toEqual([true, false]);
  });
});

describe('withheld errors', () => {
  const overflows = { contextWindow: 15_000, mayReject: TOO_LONG };

  it('learns the window from an overflow, and does not hit it again', async () => {
    const { ask, model, actor } = await open(reader(60), { tools: [pages(900)] }, overflows);
    const phases = new Set();
    actor.subscribe((snapshot) => phases.add(getPhase(snapshot)));
    const events = await ask('Go');
    expect([events.result.reason, model.rejected.length, ofType(events, 'compaction')[0].trigger]).toEqual([
      'completed',
      1,
      'overflow',
    ]);
    expect([JSON.stringify(events).match(TOO_LONG), phases.has('recovering'), phases.has('compacting')]).toEqual([
      null,
      true,
      true,
    ]);
  });

  it('only caps the new result when that is what overflowed', async () => {
    const { ask, history } = await open(
      reader(1),
      { tools: [pages(20_000)] },
      { ...overflows, input: { messages: chat(5, 500) } },
    );
    const events = await ask('Go');
    expect([events.result.text, steps(events), history().includes('Answer 0')]).toEqual(['Done', ['budget'], true]);
  });

  it("learns a gateway's limit on bytes, so that later results fit at once", async () => {
    const read = reader(3);
    let refusals = 0;
    const script = (request) =>
      JSON.stringify(request).length > 80_000 && ++refusals
        ? faults.raw({ status: 413, body: 'Too large' })
        : read(request);
    const { ask } = await open(script, { tools: [pages(40_000)] });
    expect([(await ask('Go')).result.text, refusals]).toEqual(['Done', 1]);
  });

  it('drops old messages when no summary can be had', async () => {
    const script = (request) => (isSummary(request) ? faults.status(403, 'permission_error', 'No') : 'Done');
    const { ask, history } = await open(script, {}, { ...overflows, input: { messages: chat(40, 500) } });
    const events = await ask('The request');
    expect([events.result.text, steps(events)]).toEqual(['Done', ['autocompact', 'truncate']]);
    expect(history()).toMatch(/were dropped.*Answer 39.*The request/);
  });

  it('releases a prompt that can never fit, once, keeps the history, and takes the next prompt', async () => {
    const { ask, history } = await open(
      (request) => (isSummary(request) ? 'The summary' : 'Fine'),
      {},
      { ...overflows, input: { messages: chat(3, 100) } },
    );
    const events = await ask(filler(20_000));
    expect([events.result.reason, JSON.stringify(events).match(/too long/g).length, steps(events)]).toEqual([
      'prompt_too_long',
      1,
      [],
    ]);
    expect(history()).toContain('Answer 0');
    expect((await ask('Something short')).result.text).toBe('Fine');
    expect(history()).toMatch(/Answer 0.*characters were cut.*Something short/);
  });

  it.each([
    ['a 413', faults.raw({ status: 413, body: '<html>Too large</html>' })],
    ['a reply that fills the window', reply('Stale', { stopReason: 'model_context_window_exceeded' })],
  ])('shrinks the history after %s', async (_, fault) => {
    const script = (request, { index }) => (index === 0 ? fault : isSummary(request) ? 'The summary' : 'Done');
    const { ask, history } = await open(script, {}, { input: { messages: chat(40, 500) } });
    expect((await ask('Go')).result.text).toBe('Done');
    expect(history()).not.toMatch(/Stale|Answer 0/);
  });

  it.each([
    ['denser than its estimate', 'prompt is too long: 260000 tokens > 200000 maximum', 400],
    ['refused without a limit', 'Input is too long for requested model.', 400],
    ['of too many bytes', 'Too large', 413],
  ])('keeps the history, and its window, when a new prompt is %s', async (_, message, status) => {
    const isHuge = (request) => JSON.stringify(request.messages.at(-1)).includes('HUGE');
    const script = (request) =>
      isSummary(request)
        ? 'The summary'
        : isHuge(request)
          ? faults.status(status, 'invalid_request_error', message)
          : 'Fine';
    const { ask, history } = await open(script, {}, { input: { messages: chat(20, 1_000) } });
    expect((await ask(`HUGE ${filler(5_000)}`)).result.reason).toBe('prompt_too_long');
    expect(history()).toMatch(/Answer 0 .*Answer 19 .*HUGE/);
    // Only a size that the API itself reported makes the next prompt compact.
    expect(steps(await ask('Short')).length > 0).toBe(message.includes('260000'));
  });

  it("drops only what the API's own summary stands for after a 413", async () => {
    const messages = [
      ...chat(5, 500),
      { role: 'user', content: 'More' },
      { role: 'assistant', content: [{ type: 'compaction', content: 'Server summary' }, text('Kept')] },
    ];
    const { ask, history } = await open(
      [faults.raw({ status: 413, body: 'Too large' }), 'Done'],
      {},
      { input: { messages } },
    );
    expect(steps(await ask('Go'))).toEqual(['snip']);
    expect(history()).toMatch(/^[^A]*Server summary.*Kept.*Go.*Done/);
  });

  it('continues cut text three times, then releases the error once', async () => {
    const { ask, model } = await open(['A', 'B', 'C', 'D'].map((part) => faults.maxTokens(part)));
    const events = await ask('Go');
    expect(events.result).toMatchObject({
      reason: 'max_output_tokens',
      text: 'ABCD',
      turnCount: 1,
      error: { kind: 'max_tokens' },
    });
    expect([model.requests.length, ofType(events, 'user').filter(({ synthetic }) => synthetic).length]).toEqual([4, 3]);
  });

  it('runs the whole calls of a cut reply, and takes back the last even if it parses and has run', async () => {
    const [read, write] = [tool('read', 'read'), tool('write', 'write')];
    const script = [
      faults.maxTokens([toolUse('write', { n: 1 }), toolUse('write', { n: 2 })]),
      faults.maxTokens([toolUse('read'), pause(read.started)]),
      'Done',
    ];
    const { ask, history } = await open(script, { tools: [read, write] });
    const events = await ask('Go');
    expect([write.runs, read.runs.length, resultsIn(events).length, ofType(events, 'tombstone').length]).toEqual([
      [{ n: 1 }],
      1,
      3,
      4,
    ]);
    expect(history().match(/"tool_use"/g)).toHaveLength(1);
    expect(history()).toMatch(/inside a call to \\"write\\".*inside a call to \\"read\\"/);
  });

  const image = (data) => ({ type: 'image', source: { type: 'base64', media_type: 'image/png', data } });
  const refusing =
    (message, options) =>
    (request, { results }) =>
      JSON.stringify(request).includes('BAD')
        ? faults.status(400, 'invalid_request_error', message, options)
        : results.length
          ? 'Done'
          : [thinking('Hm'), toolUse('shot')];

  it('replaces only the media that the error names, for good', async () => {
    const details = { error_code: 'media_processing_failed', paths: ['messages.2.content.0.content.1'] };
    const { ask, model, history } = await open(refusing('No', { details }), {
      tools: [tool('shot', 'read', () => [image('GOOD'), image('BAD')])],
    });
    expect([(await ask('Go')).result.text, (await ask('Again')).result.text, model.requests.length]).toEqual([
      'Done',
      'Done',
      4,
    ]);
    expect(history()).toMatch(/GOOD.*The API refused this image/);
  });

  it("replaces media in the user's prompt, and keeps its words", async () => {
    const { ask, history } = await open(refusing('Could not process image'), { tools: [tool('shot', 'read')] });
    expect((await ask([text('Look'), image('BAD')])).result.text).toBe('Done');
    expect(history()).toMatch(/Look.*refused this image/);
  });

  it.each([
    ['count', 400, 'Too much media: 0 document pages + 9 images > 8'],
    ['bytes', 413, 'Too large'],
  ])('drops the older half of the images at a limit on their %s', async (_, status, message) => {
    const script = (request, { results }) =>
      JSON.stringify(request).split('base64').length > 9
        ? faults.status(status, 'invalid_request_error', message)
        : results.length < 11
          ? [toolUse('shot', { n: results.length })]
          : 'Done';
    const { ask, history } = await open(script, { tools: [tool('shot', 'read', ({ n }) => [image(`IMG${n}`)])] });
    expect((await ask('Go')).result.text).toBe('Done');
    expect(history().match(/IMG\d+/g)).toEqual([5, 6, 7, 8, 9, 10].map((n) => `IMG${n}`));
  });

  it('replaces a block of a prompt that the API does not know, so that the session is not stuck', async () => {
    const unknown = faults.status(
      400,
      'invalid_request_error',
      "messages.0.content.1: Input tag 'image_url' does not match",
    );
    const script = (request) => (request.messages[0].content[1].type === 'image_url' ? unknown : 'Done');
    const events = await (await open(script, {}, { mayReject: /image_url/ })).ask([
      text('Look'),
      { type: 'image_url', image_url: {} },
    ]);
    expect([events.result.text, ofType(events, 'repair').length]).toEqual(['Done', 1]);
  });

  it('releases a media error when there is no media', async () => {
    const { ask, model } = await open([faults.status(400, 'invalid_request_error', 'Could not process image')]);
    expect([(await ask('Go')).result.error.kind, model.requests.length]).toEqual(['media_refused', 1]);
  });

  it('strips thinking that the API refuses, once and for good', async () => {
    const messages = [
      { role: 'user', content: 'Hi' },
      { role: 'assistant', content: [{ ...thinking('Old'), signature: 'sig_0_forged' }, text('Hello')] },
    ];
    const { ask, model } = await open(['One', 'Two'], {}, { input: { messages }, mayReject: /signature/ });
    expect([(await ask('Go')).result.text, (await ask('Again')).result.text, model.rejected.length]).toEqual([
      'One',
      'Two',
      1,
    ]);
  });
});

it('repairs a history that the host passes in, and reports it once', async () => {
  const call = (id, input = {}) => ({ type: 'tool_use', id, name: 'read', input });
  const result = (id) => ({ type: 'tool_result', tool_use_id: id, content: `from ${id}` });
  const messages = [
    { role: 'user', content: [result('stray'), text('Start')] },
    { role: 'assistant', content: [text(' '), call('a', 'text'), call('b')] },
    { role: 'user', content: [text('First'), result('b')] },
    { role: 'assistant', content: [call('b')] },
    { role: 'user', content: '' },
  ];
  const { ask } = await open(['One', 'Two'], {}, { input: { messages } });
  expect(ofType(await ask('Go'), 'repair')[0].changes).toEqual([
    'Removed a blank text block.',
    'Replaced the input of a, which is no object.',
    'Removed a blank text block.',
    'Removed a result for stray, which answers no open call.',
    'Answered the call a, which had no result.',
    'Moved results ahead of other content.',
    'Renamed the call b to b_2.',
    'Answered the call b_2, which had no result.',
  ]);
  expect(ofType(await ask('Again'), 'repair')).toEqual([]);
});
