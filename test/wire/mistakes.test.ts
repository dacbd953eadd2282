import { inspect } from 'node:util';
import { expect, it } from 'vitest';
import { ConfigurationError, createAgent, loadSession, memoryStore } from '../../src/index.ts';
import { MODEL, ofType, open, tool } from '../support/session.ts';

const tools = [tool('grep', 'read'), tool('edit', 'write')];
const offered = (request) => request.tools.map(({ name }) => name);

function refusalsOf(actor) {
  const messages = [];
  actor.on('result', ({ error }) => error && messages.push(error.message));
  return messages;
}

it.each([
  ['an unknown key', { tools }, { modle: 'x', tools: ['grep'] }, /"modle" is not one of/],
  ['an unknown tool', { tools }, { tools: ['gerp'] }, /"gerp".*It has: grep, edit/],
  ['a tool that a factory does not make', { tools: () => tools }, { tools: ['gerp'] }, /"gerp".*It has: grep, edit/],
  ['an object that is no tool', { tools }, { tools: [{ name: 'grep' }] }, /tools\[0\]/],
])('refuses a configure with %s, and changes nothing', async (_, options, command, message) => {
  const store = memoryStore();
  const { actor, ask, model } = await open(['Fine'], { ...options, store }, { input: { sessionId: 's' } });
  const refusals = refusalsOf(actor);
  actor.send({ type: 'configure', ...command });
  expect((await ask('Go')).result.reason).toBe('completed');
  expect(refusals).toEqual([expect.stringMatching(message)]);
  expect(offered(model.requests[0])).toEqual(['grep', 'edit']);
  expect((await store.load('s')).flatMap(({ entries }) => entries.map(({ type }) => type))).not.toContain('configured');
});

it.each(['before', 'after'])("takes a configure of a factory's tools, sent right %s the first prompt", async (when) => {
  const { actor, ask, model } = await open(['Fine'], { tools: async () => tools });
  const commands = [
    { type: 'configure', tools: ['edit'] },
    { type: 'prompt', content: 'Go' },
  ];
  for (const command of when === 'before' ? commands : commands.toReversed()) actor.send(command);
  await ask();
  expect(offered(model.requests[0])).toEqual(['edit']);
});

it('goes on with a stored session whose tool a deploy has removed, and says so once', async () => {
  const store = memoryStore();
  const session = await open(() => 'Fine', { tools, store }, { input: { sessionId: 's' } });
  session.actor.send({ type: 'configure', tools: ['grep', 'edit'] });
  await session.ask('One');
  const { ask } = session.start(session.agentWith({ tools: [tools[0]] }));
  const events = [...(await ask('Two')), ...(await ask('Three'))];
  expect(ofType(events, 'result').map(({ reason }) => reason)).toEqual(['completed', 'completed']);
  expect(ofType(events, 'repair')).toMatchObject([{ changes: [expect.stringContaining('"edit"')] }]);
  expect(offered(session.model.requests[1])).toEqual(['grep']);
  expect((await loadSession(store, 's')).messages).toHaveLength(6);
});

it.each(['guards', 'actions', 'delays'])('refuses to be provided with %s', (key) => {
  expect(() => createAgent({ model: MODEL }).provide({ [key]: {} })).toThrow(ConfigurationError);
});

it('refuses a prompt that is nested too deeply, and goes on', async () => {
  const deep = Array.from({ length: 50_000 }).reduce((content) => ({ content }), {});
  const { ask } = await open(['Fine']);
  expect((await ask([{ type: 'document', source: deep }])).result.error.message).toContain('128 levels');
  expect((await ask('Go')).result.reason).toBe('completed');
});

it('relabels an image in a prompt by its bytes', async () => {
  const { ask, model } = await open(['Fine']);
  await ask([{ type: 'image', source: { type: 'base64', media_type: 'image/jpeg', data: 'iVBORw0KGgo=' } }]);
  expect(model.requests[0].messages[0].content[0].source.media_type).toBe('image/png');
});

it('shows no key and no context in a snapshot, however it is printed', async () => {
  const { actor, ask } = await open(['Fine'], { context: () => ({ tenant: 'hidden-tenant' }) });
  await ask('Go');
  const { context } = actor.getSnapshot();
  const printed =
    inspect(context, { depth: 9, showHidden: true, getters: true }) + JSON.stringify(actor.getPersistedSnapshot());
  expect(printed).toContain('Fine');
  expect(printed).not.toMatch(/dummy-key|hidden-tenant/);
});
