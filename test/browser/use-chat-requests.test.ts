import { agentTool, createAgent, defineTool, memoryStore } from 'agentchart';
import { faults, pause, scriptedModel, thinking, toolUse, unclosed } from 'agentchart/testing';
import { chatSessionId } from 'agentchart/ui';
import { describe, expect, it, vi } from 'vitest';
import { z } from 'zod';
import { supportDesk } from '../../docs/examples/support-desk/agent.ts';
import { COMPLAINT, PROTEST, script } from '../../docs/examples/support-desk/script.ts';
import { chunksOf, gate, post, serve, textIn, tool, userMessage } from '../unit/ui/support.ts';
import { connect } from './support/plain-chat.ts';

const shown = ({ parts }) =>
  parts.flatMap(({ type, text, data, output, errorText, state }) =>
    type === 'step-start' ? [] : [text ?? data ?? output ?? errorText ?? state],
  );
const session = { sessionId: chatSessionId('ada', 'c') };
const call = (name, input = {}) => [toolUse(name, input, { id: 't' })];
const ask = defineTool({ name: 'ask', inputSchema: { type: 'object' }, outputSchema: { type: 'string' }, run: 'host' });

const answerWith = async (server, part) =>
  server.chat.fetch(
    post({ id: 'c', messages: [{ ...(await server.history())[1], parts: [{ toolCallId: 't', ...part }] }] }),
  );

async function settlesOn(server, chat, parts) {
  await expect.poll(() => [chat.status, shown(chat.lastMessage)]).toEqual(['ready', parts]);
  await server.restart();
  expect(shown((await server.history()).at(-1))).toEqual(parts);
}

describe("a host's tool", () => {
  it('is answered by addToolOutput, from onToolCall', async () => {
    const server = serve([call('ask'), 'Thanks.'], { tools: [ask] });
    const chat = connect(server, {
      onToolCall: ({ toolCall }) => void chat.addToolOutput({ toolCallId: toolCall.toolCallId, output: 'Lisbon' }),
    });
    await chat.sendMessage({ text: 'Go' });
    await settlesOn(server, chat, ['Lisbon', 'Thanks.']);
  });

  it('is approved first, and then takes an error, after a restart', async () => {
    const server = serve([call('ask'), 'Pity.'], { tools: [ask], canUseTool: () => 'ask' });
    const chat = connect(server);
    await chat.sendMessage({ text: 'Go' });
    await chat.addToolApprovalResponse({ id: 't', approved: true });
    await expect.poll(() => [chat.status, chat.lastMessage.metadata.waiting[0]?.for]).toEqual(['ready', 'output']);
    await server.restart();
    await chat.addToolOutput({ toolCallId: 't', state: 'output-error', errorText: 'No camera' });
    await settlesOn(server, chat, ['The tool call failed.', 'Pity.']);
    expect(JSON.stringify(server.model.requests[1].messages.at(-1))).toContain('No camera');
  });

  it('stays open after an output that fails its schema, and shows a late tab the one that counted', async () => {
    const server = serve([call('ask'), 'Thanks.'], { tools: [ask] });
    const chat = connect(server);
    await chat.sendMessage({ text: 'Go' });
    const late = connect(server, { messages: await server.history() });
    await chat.addToolOutput({ toolCallId: 't', output: 42 });
    await expect.poll(() => chat.error?.statusCode).toBe(422);
    await chat.addToolOutput({ toolCallId: 't', output: 'First' });
    await settlesOn(server, chat, ['First', 'Thanks.']);
    await late.addToolOutput({ toolCallId: 't', output: 'Second' });
    await settlesOn(server, late, ['First', 'Thanks.']);
  });

  it("of a sub-agent's has a part of its own", async () => {
    const agent = createAgent({ model: 'm', client: scriptedModel([call('ask'), 'Child done.']).client, tools: [ask] });
    const tools = [agentTool({ name: 'helper', description: 'Helps', agent })];
    const server = serve([[toolUse('helper', { prompt: 'Ask' }, { id: 'parent' })], 'Done.'], { tools });
    const chat = connect(server);
    await chat.sendMessage({ text: 'Go' });
    await chat.addToolOutput({ toolCallId: chat.lastMessage.parts.at(-1).toolCallId, output: 'Lisbon' });
    await settlesOn(server, chat, ['Child done.', { answered: true }, 'Done.']);
  });
});

describe('a request for someone else', () => {
  function refunding(script, chatOptions) {
    const run = vi.fn(({ amount }) => `Paid ${amount}`);
    const refund = defineTool({ name: 'refund', inputSchema: z.object({ amount: z.number() }), run });
    const canUseTool = () => ({ decision: 'ask', assignee: 'manager', message: 'Suspect fraud' });
    return {
      run,
      server: serve([call('refund', { amount: 80 }), ...script], { tools: [refund], canUseTool }, chatOptions),
    };
  }
  const waits = (server) =>
    expect
      .poll(async () => (await server.history())[1]?.metadata.waiting)
      .toEqual([{ toolCallId: 't', for: 'assignee' }]);

  it("cannot be answered by the visitor, who never gets the policy's message", async () => {
    const { server, run } = refunding(['Sorry.']);
    const body = (await server.say('m', 'Refund')).text();
    await waits(server);
    const history = await server.history();
    const refused = await answerWith(server, { state: 'approval-responded', approval: { id: 't', approved: true } });
    await server.chat.command(session, { type: 'deny', toolUseId: 't', message: 'Known fraudster' });
    expect([refused.status, shown(history[1]), run.mock.calls]).toEqual([403, ['input-available'], []]);
    expect(JSON.stringify([await body, history, await server.history()])).not.toMatch(/fraud|manager/);
    expect(shown((await server.history())[1])).toEqual(['output-denied', 'Sorry.']);
  });

  it("keeps a host tool's output from the visitor too", async () => {
    const canUseTool = () => ({ decision: 'allow', assignee: 'bank' });
    const server = serve([call('ask'), 'Thanks.'], { tools: [ask], canUseTool });
    await server.say('m', 'Pay');
    await waits(server);
    await server.restart();
    const next = await server.say('n', 'Well?');
    expect((await answerWith(server, { state: 'output-available', output: 'Paid' })).status).toBe(403);
    await server.stop();
    expect((await chunksOf(next)).at(-1)).toEqual({ type: 'abort' });
  });

  it('goes on in the open page after its actor was closed, with the input that ran', async () => {
    const { server } = refunding(['Done.'], { approvalIdleMs: 20 });
    const chat = connect(server);
    void chat.sendMessage({ text: 'Refund' });
    await waits(server);
    await server.allClosed();
    const approve = (input) => server.chat.command(session, { type: 'approve', toolUseId: 't', input });
    await expect(approve({ amount: 'some' })).rejects.toThrow(/does not fit/);
    await approve({ amount: 30 });
    await settlesOn(server, chat, ['Paid 30', 'Done.']);
    for (const { parts } of [chat.lastMessage, (await server.history())[1]])
      expect(parts[1].input).toEqual({ amount: 30 });
    await expect(approve({ amount: 80 })).rejects.toThrow(/no longer/);
  });

  it.each([false, true])('outlives new messages, which are answered after it (restart: %s)', async (restarts) => {
    const { server, run } = refunding(['Done.', 'One.', 'Two.']);
    await server.say('m', 'Refund');
    await waits(server);
    if (restarts) await server.restart();
    const later = [await server.say('n', 'Any news?'), await server.say('o', 'Hello?')];
    await waits(server);
    await server.chat.command(session, { type: 'approve', toolUseId: 't' });
    expect([(await Promise.all(later.map(chunksOf))).map(textIn), run.mock.calls.length]).toEqual([
      ['One.', 'Two.'],
      1,
    ]);
  });

  it('is not taken back by an edit, though a message that waits behind it can be edited', async () => {
    const { server } = refunding(['Done.', 'Here.']);
    await server.say('m', 'Refund');
    await waits(server);
    await server.say('n', 'Any nwes?');
    const edit = (id) => server.chat.fetch(post({ id: 'c', messageId: id, messages: [userMessage(id, 'Edited')] }));
    expect((await edit('m')).status).toBe(409);
    const edited = await edit('n');
    await server.chat.command(session, { type: 'approve', toolUseId: 't' });
    await edited.text();
    expect((await server.history()).map(shown)).toEqual([['Refund'], ['Paid 80', 'Done.'], ['Edited'], ['Here.']]);
  });

  it.each([false, true])('outlives a stop, which drops the messages behind it (restart: %s)', async (restarts) => {
    const { server } = refunding(['Done.']);
    await server.say('m', 'Refund');
    await waits(server);
    await server.say('n', 'Any news?');
    if (restarts) await server.restart();
    expect([(await server.stop()).status, (await server.stop()).status]).toEqual([204, 409]);
    await server.chat.command(session, { type: 'approve', toolUseId: 't' });
    await expect.poll(async () => (await server.history()).map(shown)).toEqual([['Refund'], ['Paid 80', 'Done.']]);
  });

  it('leaves no message behind it unanswered when its reply fails', async () => {
    const { server } = refunding([faults.status(401, 'authentication_error', 'No'), 'Here.']);
    await server.say('m', 'Refund');
    await waits(server);
    const later = await server.say('n', 'Any news?');
    await server.chat.command(session, { type: 'approve', toolUseId: 't' });
    expect(textIn(await chunksOf(later))).toBe('Here.');
  });

  it('is denied if the policy names nobody', async () => {
    const server = serve([call('ask'), 'No.'], { tools: [ask], canUseTool: () => ({ decision: 'ask', assignee: '' }) });
    await chunksOf(await server.say('m', 'Go'));
    expect(shown((await server.history())[1])).toEqual(['The call did not run.', 'No.']);
  });
});

describe('holdAnswer', () => {
  it.each([false, true])(
    'shows an answer only once it has passed, and never one that failed (retract: %s)',
    async (retract) => {
      const [reviewing, verdict] = [gate(), gate()];
      const reviewAnswer = ({ attempt }) =>
        attempt === 1 ? { retry: 'No', retract } : (reviewing.open(), verdict.opened);
      const script = [['Looking.', ...call('look')], [thinking('Secret'), 'Secret'], faults.maxTokens(['Fi']), 'ne'];
      const server = serve(script, { tools: [tool('look', () => 'Seen')], reviewAnswer }, { holdAnswer: true });
      const response = await server.say('m', 'Hi');
      await reviewing.opened;
      expect(shown((await server.history())[1])).toEqual(['Looking.', 'Seen']);
      verdict.open();
      const chunks = await chunksOf(response);
      expect([textIn(chunks), JSON.stringify(chunks).includes('Secret')]).toEqual(['Looking.Fine', false]);
      await server.restart();
      expect(shown((await server.history())[1])).toEqual(['Looking.', 'Seen', 'Fi', 'ne']);
    },
  );

  it.each([
    [
      'is stopped',
      (reached) => [unclosed('Secret'), pause(() => (reached(), new Promise(() => {})))],
      (server) => server.stop(),
    ],
    ['loses its server in the review', () => 'Secret', (server) => server.restart()],
  ])('shows nothing of an answer that %s', async (_, step, end) => {
    const reached = gate();
    const reviewAnswer = () => (reached.open(), new Promise(() => {}));
    const server = serve([step(reached.open)], { reviewAnswer }, { holdAnswer: true });
    const body = (await server.say('m', 'Hi')).text();
    await reached.opened;
    await end(server);
    expect((await body) + JSON.stringify(await server.history())).not.toContain('Secret');
  });

  it.each([
    ['goes on with it', ['rest'], ['Half, rest'], ['Half, ', 'rest']],
    ['makes a call instead', [call('look'), 'Fine'], ['Fine'], ['Seen', 'Fine']],
  ])('shows no more of a stopped answer than is reviewed, if the retry %s', async (_, rest, reviewed, parts) => {
    const [reached, texts] = [gate(), []];
    const half = ['Half, ', pause(() => (reached.open(), new Promise(() => {})))];
    const options = { tools: [tool('look', () => 'Seen')], reviewAnswer: ({ text }) => void texts.push(text) };
    const server = serve([half, ...rest], options, { holdAnswer: true });
    const first = await server.say('m', 'Hi');
    await reached.opened;
    await server.stop();
    await first.text();
    const retry = post({ id: 'c', trigger: 'retry-message', messages: [userMessage('m', 'Hi')] });
    const live = textIn(await chunksOf(await server.chat.fetch(retry)));
    expect([texts, live, shown((await server.history())[1])]).toEqual([reviewed, reviewed[0], parts]);
  });
});

it("gives typed output as data: the answer's JSON, whatever the schema makes of it", async () => {
  const server = serve(['{"count":"7"}'], { output: z.object({ count: z.string().transform(BigInt) }) });
  const chat = connect(server);
  await chat.sendMessage({ text: 'Count' });
  await settlesOn(server, chat, ['{"count":"7"}', { count: '7' }]);
  expect(chat.lastMessage.parts.at(-1).type).toBe('data-output');
});

it.each([
  ['failed', faults.status(401, 'authentication_error', 'No'), 'The reply failed.'],
  ['lost its server', faults.stall([]), 'The reply was interrupted.'],
])('gives a page that loads after its reply has %s an error, which regenerate() mends', async (_, step, words) => {
  const server = serve([step, 'Hello.']);
  const response = await server.say('m', 'Hi');
  await expect.poll(() => server.model.requests).toHaveLength(1);
  if (words.includes('failed')) await response.text();
  await server.restart();
  const chat = connect(server, { messages: await server.history() });
  await chat.resumeStream();
  expect(chat.error.message).toBe(words);
  await chat.regenerate();
  await settlesOn(server, chat, ['Hello.']);
});

it("serves the support desk's playbook, whose moves and state outlast a restart in each state", async () => {
  const pay = vi.fn();
  const agent = supportDesk({ pay, client: scriptedModel(script).client, store: memoryStore() });
  const server = serve([], {}, { agent });
  const movesOf = ({ messages }) =>
    messages.flatMap(({ parts }) => parts.flatMap(({ type, data }) => (type === 'data-playbook' ? data : [])));
  let chat = connect(server);
  async function restartsIn(state) {
    const live = movesOf(chat);
    await server.restart();
    chat = connect(server, { messages: await server.history() });
    expect([chat.lastMessage.metadata.playbook, movesOf(chat).slice(0, live.length)]).toEqual([state, live]);
  }

  void chat.sendMessage({ text: COMPLAINT });
  await expect.poll(() => chat.lastMessage?.metadata?.status).toBe('waiting');
  expect(chat.lastMessage.metadata.playbook).toBe('helping.billing.open');
  await restartsIn('helping.billing.open');
  const [{ toolCallId: toolUseId }] = chat.lastMessage.metadata.waiting;
  const resumed = chat.resumeStream();
  await expect.poll(() => chat.status).toBe('streaming');
  await server.chat.command(session, { type: 'approve', toolUseId, input: { orderId: 'A-42', amount: 60 } });
  await resumed;
  expect(shown(chat.lastMessage).at(-1)).toBe('Refunded 60.');
  await restartsIn('helping.billing.settled');
  await chat.sendMessage({ text: PROTEST });
  expect(movesOf(chat).at(-1)).toEqual({
    from: { helping: { billing: 'settled' } },
    to: 'escalated',
    cause: 'model',
    event: 'escalate',
  });
  await restartsIn('escalated');
  await expect(server.chat.command(session, { type: 'playbook', event: { type: 'escalate' } })).rejects.toThrow(
    /escalate/,
  );
  await server.chat.command(session, { type: 'playbook', event: { type: 'released' } });
  await restartsIn('helping.billing.settled');

  await chat.sendMessage({ text: `${COMPLAINT} Now!`, messageId: chat.messages[0].id });
  expect(chat.lastMessage.metadata.status).toBe('done');
  await restartsIn('helping.billing.settled');
  expect(pay.mock.calls).toEqual([[{ orderId: 'A-42', amount: 60 }]]);
});
