import { agentTool, createAgent } from 'agentchart';
import { faults, incomplete, pause, reply, scriptedModel, thinking, toolUse, unclosed } from 'agentchart/testing';
import { lastAssistantMessageIsCompleteWithApprovalResponses, validateUIMessages } from 'ai';
import * as fc from 'fast-check';
import { describe, expect, it, vi } from 'vitest';
import { chunksOf, gate, post, serve, textIn, tool } from '../unit/ui/support.ts';
import { connect } from './support/plain-chat.ts';

const reload = async (server) => connect(server, { messages: await server.history() });
const partsOf = (chat) => chat.messages.at(-1).parts.filter(({ type }) => type !== 'step-start');
const summary = (chat) => partsOf(chat).map((part) => part.text ?? `${part.type}:${part.state}`);

/** Reasoning ids last for one response, and only the client keeps the reason that it gave for an answer. */
const comparable = (messages) =>
  JSON.parse(
    JSON.stringify(messages, function (key, value) {
      return key === 'reason' || (key === 'id' && this.type === 'reasoning') ? undefined : value;
    }),
  );

async function expectSameAfterRestart(server, chat) {
  expect(chat.error).toBeUndefined();
  await server.restart();
  const history = await server.history();
  await validateUIMessages({ messages: history });
  expect(comparable(history)).toEqual(comparable(chat.messages));
}

async function answer(chat, approved, reason) {
  const { approval } = partsOf(chat).find(({ state }) => state === 'approval-requested');
  const before = chat.messages.at(-1).parts;
  await chat.addToolApprovalResponse({ id: approval.id, approved, reason });
  await expect.poll(() => chat.status === 'ready' && chat.messages.at(-1).parts !== before).toBe(true);
  await expect.poll(() => summary(chat).join()).not.toContain('approval-responded');
  await expect.poll(() => chat.status).toBe('ready');
}

const read = tool('read', () => 'contents', 'read');
const asksForWrites = ({ name }) => (name === 'write' ? { decision: 'ask', message: 'Sure?' } : 'allow');

describe('parts', () => {
  it('shows reasoning, text, results and a masked tool error, as the history does', async () => {
    const broken = tool('broken', () => Promise.reject(new Error('password=hunter2')));
    const script = [[thinking('Hm'), 'Looking.', toolUse('read', { path: 'a' }), toolUse('broken', {})], 'Done.'];
    const server = serve(script, { tools: [read, broken] });
    const chat = connect(server);
    await chat.sendMessage({ text: 'Go' });
    expect(chat.messages[1].parts).toMatchObject([
      { type: 'step-start' },
      { type: 'reasoning', text: 'Hm', state: 'done' },
      { type: 'text', text: 'Looking.', state: 'done' },
      { type: 'tool-read', state: 'output-available', input: { path: 'a' }, output: 'contents' },
      { type: 'tool-broken', state: 'output-error', errorText: 'The tool call failed.' },
      { type: 'step-start' },
      { type: 'text', text: 'Done.' },
    ]);
    await expectSameAfterRestart(server, chat);
  });

  it('shows partial input and progress while they last', async () => {
    const [input, work] = [gate(), gate()];
    const slow = tool('slow', (_, { progress }) => (progress({ percent: 50 }), work.opened));
    const partial = unclosed(toolUse('slow', {}, { rawInput: '{"path":"sr' }));
    const server = serve([faults.cut([partial, pause(input.opened)]), [toolUse('slow', {})], 'Done.'], {
      tools: [slow],
    });
    const chat = connect(server);
    const sent = chat.sendMessage({ text: 'Go' });
    await expect.poll(() => partsOf(chat)).toMatchObject([{ state: 'input-streaming', input: { path: 'sr' } }]);
    input.open();
    await expect.poll(() => partsOf(chat)).toMatchObject([{ preliminary: true, output: { percent: 50 } }]);
    work.open('finished');
    await sent;
    await expectSameAfterRestart(server, chat);
  });

  it('shows server tools, and citations as sources that are safe to link', async () => {
    const page = { type: 'web_search_result', url: 'https://example.com/', title: 'Example' };
    const cite = (url) => ({ ...page, type: 'web_search_result_location', url, cited_text: 'x', encrypted_index: 'i' });
    const search = (id, content) => [
      { type: 'server_tool_use', id, name: 'web_search', input: { query: 'q' } },
      { type: 'web_search_tool_result', tool_use_id: id, content },
    ];
    const server = serve([
      [
        ...search('srvtoolu_1', [{ ...page, encrypted_content: 'opaque' }]),
        ...search('srvtoolu_2', { type: 'web_search_tool_result_error', error_code: 'unavailable' }),
        { type: 'text', text: 'Found.', citations: [cite(page.url), cite(page.url), cite('javascript:void 0')] },
      ],
    ]);
    const chat = connect(server);
    await chat.sendMessage({ text: 'Go' });
    expect(partsOf(chat)).toMatchObject([
      { type: 'tool-web_search', providerExecuted: true, state: 'output-available' },
      { type: 'tool-web_search', providerExecuted: true, state: 'output-error' },
      { text: 'Found.' },
      { type: 'source-url', url: page.url, title: 'Example' },
      { type: 'source-document', title: 'Example' },
    ]);
    expect(partsOf(chat)[0].output).toEqual([page]);
    await expectSameAfterRestart(server, chat);
  });

  it('shows a steering prompt inside the reply', async () => {
    const steer = tool('steer', () =>
      server.actors[0].send({ type: 'prompt', content: 'Be brief', delivery: 'steer' }),
    );
    const server = serve([[toolUse('steer', {})], 'Ok.'], { tools: [steer] });
    const chat = connect(server);
    await chat.sendMessage({ text: 'Go' });
    expect(partsOf(chat)[1]).toMatchObject({ type: 'steering-message', parts: [{ text: 'Be brief' }] });
    await expectSameAfterRestart(server, chat);
  });

  it('shows nothing of a summary, and all that it replaced', async () => {
    const script = (_, { isSummary }) => (isSummary ? 'SUMMARY' : 'word '.repeat(4000));
    const steps = [];
    const onActor = (actor) => actor.on('compaction', ({ step }) => steps.push(step));
    const server = serve(script, { contextWindow: 20_000, maxTokens: 2000, tools: [read] }, { onActor });
    const chat = connect(server);
    for (let turn = 0; turn < 6; turn++) await chat.sendMessage({ text: `Turn ${turn}` });
    expect(steps).not.toEqual([]);
    expect(JSON.stringify(chat.messages)).not.toContain('SUMMARY');
    await expectSameAfterRestart(server, chat);
  });
});

describe('retraction', () => {
  it('keeps the blocks before a call that the output limit cut', async () => {
    const server = serve([faults.maxTokens(['Kept.', toolUse('read', { path: 'cut' })]), 'Rest.'], { tools: [read] });
    const chat = connect(server);
    await chat.sendMessage({ text: 'Go' });
    expect(summary(chat)).toEqual(['Kept.', 'Rest.']);
    await expectSameAfterRestart(server, chat);
  });

  it('shows what is stored and no more, wherever attempts break and whenever a second tab attaches', async () => {
    const block = fc.constantFrom('Words.', thinking('Hm'), toolUse('read', { a: 1 }), incomplete('Dropped.'));
    const blocks = fc.array(block, { maxLength: 4 });
    const fault = fc
      .tuple(fc.constantFrom('cut', 'endEarly', 'errorEvent'), blocks, fc.nat(14))
      .map(([kind, content, afterEvents]) =>
        faults[kind](content, { afterEvents: afterEvents % (content.length * 3 + 1) }),
      );
    const whole = blocks.map((content) => reply([...content, toolUse('read', {})], { deltaSize: 3 }));
    const property = fc.asyncProperty(
      fc.array(fc.oneof(fault, whole), { maxLength: 6 }),
      fc.nat(),
      async (steps, n) => {
        let tab;
        let resumed = Promise.resolve();
        const script = async (_, { index }) => {
          if (index === n % (steps.length + 1)) resumed = (tab = await reload(server)).resumeStream();
          return steps[index] ?? 'End.';
        };
        const server = serve(script, { tools: [read] });
        const chat = connect(server);
        await chat.sendMessage({ text: 'Go' });
        await resumed;
        expect(comparable(tab.messages)).toEqual(comparable(chat.messages));
        await expectSameAfterRestart(server, chat);
      },
    );
    await fc.assert(property, { seed: 7, numRuns: 60 });
  });
});

describe('approvals', () => {
  function writing(first = [toolUse('write', {})], chatOptions = {}) {
    const run = vi.fn(() => 'written');
    const options = { tools: [tool('write', run), read], canUseTool: asksForWrites };
    return { run, server: serve([first, 'Done.'], options, chatOptions) };
  }

  async function asked(server, options) {
    const chat = connect(server, options);
    await chat.sendMessage({ text: 'Go' });
    return chat;
  }

  it("runs an approved call, also with the AI SDK's own test for sending", async () => {
    const { server, run } = writing(['May I?', toolUse('write', {})]);
    const chat = await asked(server, { sendAutomaticallyWhen: lastAssistantMessageIsCompleteWithApprovalResponses });
    expect([partsOf(chat)[1].approval.requestReason, run.mock.calls.length]).toEqual(['Sure?', 0]);
    await answer(chat, true);
    expect(summary(chat)).toEqual(['May I?', 'tool-write:output-available', 'Done.']);
    await expectSameAfterRestart(server, chat);
  });

  it('tells the model why a call was denied', async () => {
    const { server, run } = writing();
    const chat = await asked(server);
    await answer(chat, false, 'Not today');
    expect([summary(chat), run.mock.calls.length]).toEqual([['tool-write:output-denied', 'Done.'], 0]);
    expect(JSON.stringify(server.model.requests[1].messages.at(-1))).toContain('Not today');
    await expectSameAfterRestart(server, chat);
  });

  it.each(['no restart', 'restarts', 'restarts and reloads'])('takes calls that ask in turn, with %s', async (how) => {
    const { server, run } = writing([
      'Two.',
      toolUse('write', { n: 1 }),
      toolUse('write', { n: 2 }),
      toolUse('read', {}),
    ]);
    let chat = await asked(server);
    for (const approved of [true, false]) {
      if (how !== 'no restart') await server.restart();
      if (how.endsWith('reloads')) chat = await reload(server);
      await answer(chat, approved);
    }
    const states = ['tool-write:output-available', 'tool-write:output-denied', 'tool-read:output-available'];
    expect(summary(chat)).toEqual(['Two.', ...states, 'Done.']);
    expect(run).toHaveBeenCalledOnce();
    await expectSameAfterRestart(server, chat);
  });

  it('closes an actor that waits long, and still takes the answer', async () => {
    const { server, run } = writing(undefined, { approvalIdleMs: 100 });
    const chat = await asked(server);
    await server.allClosed();
    await answer(chat, true);
    expect([summary(chat), run.mock.calls.length]).toEqual([['tool-write:output-available', 'Done.'], 1]);
  });

  it('catches up a second tab whose answer comes too late, and runs nothing for it', async () => {
    const { server, run } = writing();
    const chat = await asked(server);
    const tab = await reload(server);
    await answer(chat, false);
    await answer(tab, true);
    expect([comparable(tab.messages), run.mock.calls.length]).toEqual([comparable(chat.messages), 0]);
  });

  it("runs the input that the model gave, whatever the client's copy says", async () => {
    const { server, run } = writing([toolUse('write', { path: 'a' })]);
    const chat = await asked(server);
    partsOf(chat)[0].input = { path: 'b' };
    await answer(chat, true);
    expect(run.mock.calls[0][0]).toEqual({ path: 'a' });
  });

  it('drops a cut call that a client still shows beside the one that asks', async () => {
    const { server } = writing(faults.maxTokens(['Kept.', toolUse('write', {}), toolUse('read', {})]));
    const chat = await asked(server);
    await answer(chat, true);
    expect(summary(chat)).toEqual(['Kept.', 'tool-write:output-available', 'Done.']);
    await expectSameAfterRestart(server, chat);
  });

  it.each([false, true])('withdraws the request for a new message or a stop (restart: %s)', async (restarts) => {
    for (const move of [(_, chat) => chat.sendMessage({ text: 'Never mind' }), (server) => server.stop()]) {
      const { server, run } = writing();
      const chat = await asked(server);
      if (restarts) await server.restart();
      await move(server, chat);
      await server.allClosed();
      expect([(await server.history())[1].parts[1].state, run.mock.calls.length]).toEqual(['output-denied', 0]);
      expect(chat.error).toBeUndefined();
    }
  });

  it.each([false, true])("shows a sub-agent's request as a call of its own (restart: %s)", async (restarts) => {
    const run = vi.fn(() => 'written');
    const { client } = scriptedModel([[toolUse('write', { path: 'a' }, { id: 'toolu_child' })], 'Child done.']);
    const child = { model: 'claude-sonnet-5-6', client, tools: [tool('write', run)], canUseTool: asksForWrites };
    const helper = agentTool({ name: 'helper', description: 'Helps', agent: createAgent(child) });
    const server = serve([[toolUse('helper', { prompt: 'Write' }, { id: 'toolu_parent' })], 'Done.'], {
      tools: [helper],
    });
    const chat = await asked(server);
    expect(partsOf(chat)[1]).toMatchObject({ input: { path: 'a' }, toolMetadata: { parentToolUseId: 'toolu_parent' } });
    if (restarts) await server.restart();
    await answer(chat, true);
    expect(summary(chat)).toEqual(['tool-helper:output-available', 'tool-write:output-available', 'Done.']);
    expect(run).toHaveBeenCalledOnce();
    await expectSameAfterRestart(server, chat);
  });
});

describe('going back', () => {
  it('takes regenerate() after a failure as a retry that keeps the finished steps', async () => {
    const script = [[toolUse('read', {})], faults.status(401, 'authentication_error', 'key sk-1 is wrong'), 'Done.'];
    const server = serve(script, { tools: [read] });
    const chat = connect(server);
    await chat.sendMessage({ text: 'Go' });
    expect(chat.error.message).toBe('The reply failed.');
    await chat.regenerate();
    expect(summary(chat)).toEqual(['tool-read:output-available', 'Done.']);
    await expectSameAfterRestart(server, chat);
  });

  it('rewinds for regenerate() and for an edit, also of a message far back', async () => {
    const server = serve((_, { index }) => `Reply ${index}`);
    const chat = connect(server);
    for (const text of 'abcdef') await chat.sendMessage({ text });
    await chat.regenerate();
    expect([summary(chat), server.model.requests.at(-1).messages.length]).toEqual([['Reply 6'], 11]);
    await expectSameAfterRestart(server, chat);
    await chat.sendMessage({ text: 'B', messageId: chat.messages[2].id });
    expect(chat.messages.map(({ parts }) => parts.at(-1).text)).toEqual(['a', 'Reply 0', 'B', 'Reply 7']);
    expect(server.model.requests.at(-1).messages).toHaveLength(3);
    await expectSameAfterRestart(server, chat);
  });

  it.each([
    ['streams', faults.stall([unclosed('Half')])],
    ['waits for an approval', ['Half', toolUse('write', {})]],
  ])('takes an edit from a second tab while the reply %s', async (_, step) => {
    const run = vi.fn();
    const server = serve([step, 'Anew.'], { tools: [tool('write', run)], canUseTool: asksForWrites });
    const first = connect(server).sendMessage({ text: 'Hi' });
    await expect.poll(async () => JSON.stringify(await server.history())).toContain('Half');
    const chat = await reload(server);
    await Promise.all([first, chat.sendMessage({ text: 'Ho', messageId: chat.messages[0].id })]);
    expect([summary(chat), run.mock.calls]).toEqual([['Anew.'], []]);
    await expectSameAfterRestart(server, chat);
  });

  it('leaves a finished reply alone for a message that is only submitted again, or retried', async () => {
    const server = serve(['Hello.']);
    const chat = connect(server);
    await chat.sendMessage({ text: 'Hi' });
    chat.messages = chat.messages.slice(0, 1);
    await chat.sendMessage();
    const retried = await server.chat.fetch(post({ id: 'c', trigger: 'retry-message', messages: [chat.messages[0]] }));
    expect([summary(chat), textIn(await chunksOf(retried))]).toEqual([['Hello.'], 'Hello.']);
  });
});
