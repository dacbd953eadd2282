import { createAgent, defineTool, getMessages, memoryStore, query } from 'agentchart';
import { faults, pause, scriptedModel, toolUse } from 'agentchart/testing';
import { loadChatMessages } from 'agentchart/ui';
import { readUIMessageStream } from 'ai';
import { expect, it } from 'vitest';
import { createActor } from 'xstate';
import { chunksOf, gate, serve, textIn } from './support.ts';

const inputSchema = { type: 'object' };
const ask = defineTool({ name: 'ask', inputSchema, outputSchema: { type: 'string' }, run: 'host' });
const shown = ({ parts }) =>
  parts.flatMap(({ type, text, output, state }) => (type === 'step-start' ? [] : (text ?? output ?? state)));

/** Each state of the message, as the AI SDK builds it. */
async function pages(response) {
  const stream = ReadableStream.from(await chunksOf(response));
  return (await Array.fromAsync(readUIMessageStream({ stream, terminateOnError: true }))).map(shown);
}

it("ends the response of a chat that waits for a host's tool, parks it, and takes a new message", async () => {
  const server = serve([[toolUse('ask')], 'Moving on.'], { tools: [ask] }, { approvalIdleMs: 100 });
  const parked = { type: 'finish', finishReason: 'tool-calls' };
  expect((await chunksOf(await server.say('m', 'Hi'))).at(-1)).toEqual(parked);
  await server.allClosed();
  expect(shown((await server.history())[1])).toEqual(['input-available']);
  expect((await chunksOf(await server.say('m', 'Hi'))).at(-1)).toEqual(parked);
  expect(textIn(await chunksOf(await server.say('n', 'Never mind')))).toBe('Moving on.');
});

it('goes on in the same response when the host answers at once, whatever it was refused before', async () => {
  const onActor = (actor) =>
    actor.on('tool_request', ({ toolUseId }) => {
      for (const output of [42, 'Order 42']) actor.send({ type: 'respond', toolUseId, output });
    });
  const server = serve([[toolUse('ask')], [pause(80), 'Found.']], { tools: [ask] }, { onActor });
  expect((await pages(await server.say('m', 'Hi'))).at(-1)).toEqual(['Order 42', 'Found.']);
});

it('takes a retracted answer off the page, live and after a reload, even one of several replies', async () => {
  const reviewAnswer = ({ attempt }) => (attempt === 1 ? { retry: 'No', retract: true } : undefined);
  const server = serve([faults.maxTokens(['Sec']), 'ret', 'Fine'], { reviewAnswer });
  const states = await pages(await server.say('m', 'Hi'));
  expect(states).toContainEqual(['Sec', 'ret']);
  await server.restart();
  expect([states.at(-1), shown((await server.history())[1])]).toEqual([['Fine'], ['Fine']]);
});

function building() {
  const built = gate();
  const tools = [defineTool({ name: 'build', inputSchema, background: true, run: () => built.opened })];
  return { tools, script: [[toolUse('build')], ['Waiting', pause(() => built.open('Green'))], 'Built'] };
}

it("puts a background call's outcome into its part", async () => {
  const { script, tools } = building();
  const server = serve(script, { tools });
  const states = await pages(await server.say('m', 'Hi'));
  expect(states).toContainEqual(['Running in the background.', 'Waiting']);
  await server.restart();
  expect([states.at(-1), shown((await server.history())[1])]).toEqual(Array(2).fill(['Green', 'Waiting', 'Built']));
});

it('puts the outcome of a write that was given up on into the earlier message that has its call', async () => {
  const paid = gate();
  const tools = [defineTool({ name: 'pay', inputSchema, timeoutMs: 1, run: () => paid.opened })];
  const server = serve([[toolUse('pay')], 'Unsure', 'Sure'], { tools, cancelGraceMs: 1 });
  expect((await pages(await server.say('m', 'Pay'))).at(-1)).toEqual(['output-error', 'Unsure']);
  await server.allClosed();
  paid.open('Paid');
  await chunksOf(await server.say('n', 'Well?'));
  expect((await server.history()).map(shown)).toEqual([['Pay'], ['Paid', 'Unsure'], ['Well?'], ['Sure']]);
});

it("shows neither the loop's call nor its notes in a session that began with a history", async () => {
  const [{ script, tools }, store] = [building(), memoryStore()];
  const options = { model: 'm', tools, client: scriptedModel([...script, 'Yes']).client };
  const first = createActor(createAgent({ ...options, beforeTurn: () => ({ reminder: 'Be kind' }) })).start();
  await Array.fromAsync(query(first, 'Build'));
  const input = { sessionId: 's', messages: getMessages(first.getSnapshot()) };
  await Array.fromAsync(query(createActor(createAgent({ ...options, store }), { input }).start(), 'Done?'));
  expect((await loadChatMessages(store, 's')).map(shown)).toEqual([
    ['Build'],
    ['Green', 'Waiting', 'Built'],
    ['Done?'],
    ['Yes'],
  ]);
});

it.each([
  [undefined, 'The reply was stopped before it was finished.'],
  [(stop) => stop, 'Out of credit'],
])("says that beforeTurn stopped a reply, and why only in the host's words", async (describeStop, errorText) => {
  const server = serve([], { beforeTurn: () => ({ stop: 'Out of credit' }) }, { describeStop });
  expect((await chunksOf(await server.say('m', 'Hi'))).at(-1)).toEqual({ type: 'error', errorText });
});
