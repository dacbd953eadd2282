import { describe, expect, it } from 'vitest';
import { memoryStore } from '../../src/index.ts';
import { faults, thinking, toolUse } from '../../src/testing/index.ts';
import { ofType, open, resultsIn, tool } from '../support/session.ts';

const [TAKES_SYSTEM_MESSAGES, TAKES_NONE] = ['claude-opus-5-6', 'claude-sonnet-4-6'];
const tools = () => [tool('look', 'read', () => 'line\n'.repeat(2000)), tool('pay', 'write')];
const names = (request) => request.tools.map(({ name }) => name);
const count = (request, pattern) => JSON.stringify(request).match(pattern)?.length ?? 0;
const unmarked = ({ tools, system, messages }) =>
  JSON.stringify([tools, system, messages], (key, value) => (key === 'cache_control' ? undefined : value));
const terse = () => ({ tools: ['look'], instructions: 'Be terse.' });
const isSummary = ({ messages }) => /summary/i.test(JSON.stringify(messages.at(-1)));
const compact = (actor) =>
  new Promise((resolve) => {
    actor.on('result', resolve);
    actor.send({ type: 'compact' });
  });

describe('a change of tools and instructions', () => {
  const rounds = (_, { index }) => (index < 6 ? [thinking(`Round ${index}`), toolUse('look', { index })] : 'Done');
  const changing = ({ turnCount }) => ({
    tools: turnCount % 2 ? ['look'] : ['look', 'pay'],
    instructions: `This is step ${turnCount}.`,
  });

  it('keeps the prompt cache and earlier thinking', async () => {
    const options = { model: TAKES_SYSTEM_MESSAGES, tools: tools(), beforeTurn: changing };
    const { ask, model } = await open(rounds, options, { simulateCache: true });
    const { usage } = (await ask('Go')).result;
    const bodies = model.requests.map(unmarked);
    expect(bodies.slice(1).filter((body, at) => !body.startsWith(bodies[at].slice(0, -2)))).toEqual([]);
    expect(count(model.requests.at(-1), /"type":"thinking"/g)).toBe(6);
    expect(usage.cache_read_input_tokens).toBeGreaterThan(2 * usage.cache_creation_input_tokens);
  });

  it('goes in the request for a model that takes no system message', async () => {
    const { ask, model } = await open(rounds, { model: TAKES_NONE, tools: tools(), beforeTurn: changing });
    expect((await ask('Go')).result.reason).toBe('completed');
    expect(model.requests.slice(0, 2).map(names)).toEqual([['look'], ['look', 'pay']]);
    expect(JSON.stringify(model.requests.at(-1)).match(/step \d|"role":"system"/g)).toEqual(['step 7']);
  });

  it('holds on a fallback model that takes no system message', async () => {
    const script = ({ model, messages }, { index }) => {
      if (index > 0 && model !== TAKES_NONE) return faults.overloaded();
      return messages.length < 7 ? [thinking('Hm'), toolUse('look', { index })] : 'Done';
    };
    const options = { model: TAKES_SYSTEM_MESSAGES, fallbackModel: TAKES_NONE, tools: tools(), beforeTurn: terse };
    const { ask, model } = await open(script, options);
    expect((await ask('Go')).result.text).toBe('Done');
    const last = model.requests.at(-1);
    expect([names(last), count(last, /Be terse/g), count(last, /"role":"system"/g)]).toEqual([['look'], 1, 0]);
  });

  it('holds behind a gateway that refuses system messages, which is asked only once', async () => {
    const refused = faults.status(400, 'invalid_request_error', 'messages.1.role: Unexpected role "system"');
    const script = (request) => (count(request, /"role":"system"/g) ? refused : 'Done');
    const options = { model: TAKES_SYSTEM_MESSAGES, tools: tools(), beforeTurn: terse, store: memoryStore() };
    const { ask, model, start, actor } = await open(script, options, { input: { sessionId: 's' } });
    expect((await ask('Go')).result.text).toBe('Done');
    actor.stop();
    expect((await start().ask('Again')).result.text).toBe('Done');
    expect(model.requests.slice(1).map((request) => [names(request), count(request, /Be terse/g)])).toEqual([
      [['look'], 1],
      [['look'], 1],
    ]);
  });

  const bad = (message) => faults.status(400, 'invalid_request_error', message);

  it.each([
    ['comes once', 'Something went wrong', (_, index) => index === 1],
    ['comes once and mentions the system prompt', 'system: could not be read', (_, index) => index === 1],
    ['is about old thinking', 'This block is bound to a different conversation', (it) => count(it, /Old thought/g)],
    ['old thinking causes without saying so', 'Bad request', (it) => count(it, /Old thought/g)],
  ])('still keeps the cache after a 400 that %s', async (_, message, strikes) => {
    const script = (request, { index }) => {
      if (index === 0) return [thinking('Old thought'), 'Done'];
      return strikes(request, index) ? bad(message) : 'Done';
    };
    const { ask, model, actor } = await open(script, { model: TAKES_SYSTEM_MESSAGES, tools: tools() });
    await ask('Go');
    for (const instructions of ['Be terse.', 'Be kind.']) {
      actor.send({ type: 'configure', instructions });
      expect((await ask('Again')).result.reason).toBe('completed');
    }
    const last = model.requests.at(-1);
    expect([last.system, count(last, /"role":"system"/g)]).toEqual([undefined, 2]);
  });

  it('holds behind a gateway that refuses system messages without saying so', async () => {
    const script = (request) => (count(request, /"role":"system"/g) ? bad('Bad request') : 'Done');
    const { ask, model } = await open(script, { model: TAKES_SYSTEM_MESSAGES, tools: tools(), beforeTurn: terse });
    expect([(await ask('Go')).result.text, (await ask('Again')).result.text]).toEqual(['Done', 'Done']);
    expect(model.requests.map((request) => count(request, /"role":"system"/g))).toEqual([1, 1, 0, 0]);
  });

  it('is sent again after compaction, and so is a reminder', async () => {
    const beforeTurn = () => ({ ...terse(), reminder: 'Buy milk' });
    const script = (request) => (isSummary(request) ? 'They talked.' : 'Done');
    const { ask, model, actor } = await open(script, { model: TAKES_SYSTEM_MESSAGES, tools: tools(), beforeTurn });
    await ask('Go '.repeat(2000));
    await ask('Again '.repeat(2000));
    expect((await compact(actor)).reason).toBe('completed');
    await ask('More');
    const last = model.requests.at(-1);
    expect([/They talked/g, /Be terse/g, /Buy milk/g, /tool_removal/g].map((it) => count(last, it))).toEqual([
      1, 1, 1, 1,
    ]);
  });
});

describe('configure', () => {
  it('holds the same settings from then on, also on a later actor', async () => {
    const options = { model: TAKES_SYSTEM_MESSAGES, system: 'Help.', tools: tools(), store: memoryStore() };
    const { ask, model, actor, start } = await open(['Done', [toolUse('pay')], 'Done'], options, {
      input: { sessionId: 's' },
    });
    actor.send({ type: 'configure', ...terse(), params: { metadata: { user_id: 'u' } } });
    await ask('Go');
    actor.stop();
    expect(resultsIn(await start().ask('Pay'))).toMatchObject([{ is_error: true }]);
    const last = model.requests.at(-1);
    expect([count(last, /Be terse/g), count(last, /Help\./g), last.metadata]).toEqual([1, 1, { user_id: 'u' }]);
  });

  describe('with whole tools', () => {
    const version = (name, description) => tool(name, 'read', () => description, { description });
    const script = ({ messages }) =>
      messages.findLast(({ role }) => role === 'user').content[0].type === 'tool_result'
        ? 'Done'
        : [thinking('Hm'), toolUse('extra'), toolUse('pay')];
    const LISTS = [
      ['look', version('extra', 'First')],
      [version('extra', 'Second'), version('pay', 'Free')],
      [version('extra', 'Third'), version('pay', 'Free')],
      ['pay'],
    ];

    it.each([
      [TAKES_SYSTEM_MESSAGES, 0, 5],
      [TAKES_NONE, 4, 1],
    ])('runs the latest of each on %s, and loses the cache %i times', async (name, losses, thoughts) => {
      const { ask, actor, model } = await open(script, { model: name, tools: tools() }, { simulateCache: true });
      const runs = [await ask('Go')];
      for (const list of LISTS) {
        actor.send({ type: 'configure', tools: list });
        runs.push(await ask('Again'));
      }
      const outcomes = runs.map((events) =>
        resultsIn(events)
          .map((it) => (it.is_error ? 'no' : it.content))
          .join(),
      );
      expect(outcomes).toEqual(['no,ok', 'First,no', 'Second,Free', 'Third,Free', 'no,ok']);
      const last = model.requests.at(-1);
      expect([ofType(runs.flat(), 'cache_lost').length, count(last, /"type":"thinking"/g)]).toEqual([losses, thoughts]);
    });

    it('withdraws them on a later actor, which does not have them', async () => {
      const options = { model: TAKES_SYSTEM_MESSAGES, tools: tools(), store: memoryStore() };
      const { ask, actor, model, start } = await open(script, options, { input: { sessionId: 's' } });
      actor.send({ type: 'configure', tools: LISTS[1] });
      await ask('Go');
      actor.stop();
      expect(resultsIn(await start().ask('Again'))).toMatchObject([{ is_error: true }, { content: 'ok' }]);
      expect(model.requests.at(-1).messages.findLast(({ role }) => role === 'system').content).toMatchObject([
        { type: 'tool_removal', tool: { name: 'extra' } },
        { type: 'tool_addition', tool: { definition: { name: 'pay' } } },
      ]);
    });
  });

  it('yields to beforeTurn for one request', async () => {
    const beforeTurn = ({ turnCount }) => (turnCount === 1 ? { model: 'claude-once' } : undefined);
    const { ask, model, actor } = await open([[toolUse('look')], 'Done'], { tools: tools(), beforeTurn });
    actor.send({ type: 'configure', model: 'claude-held' });
    await ask('Go');
    expect(model.requests.map((request) => request.model)).toEqual(['claude-once', 'claude-held']);
  });
});
