import * as fc from 'fast-check';
import { expect, it } from 'vitest';
import { createActor } from 'xstate';
import { createAgent, defineTool, getMessages, loadSession, memoryStore, query } from '../../src/index.ts';
import { brokenEventRules, scriptedModel } from '../../src/testing/index.ts';
import { runs } from './runs.ts';

const PNG = 'iVBORw0KGgo=';
const look = defineTool({ name: 'look', inputSchema: { type: 'object' }, effect: 'read', run: () => 'seen' });

/** Every block that could be refused holds a mark of its own, such as `<7>`. */
function historyOf(exchanges, padding) {
  let count = 0;
  const mark = () => `<${count++}>`;
  const text = () => ({ type: 'text', text: `${mark()} ${'word '.repeat(padding)}` });
  const image = () => ({ type: 'image', source: { type: 'url', url: `https://example.com/${mark()}.png` } });
  const search = () => ({
    type: 'search_result',
    source: mark(),
    title: 'Found',
    content: [{ type: 'text', text: 'A' }],
  });
  const messages = exchanges.flatMap(({ hasImage, calls }, at) => [
    { role: 'user', content: [text(), ...(hasImage ? [image()] : [])] },
    ...calls.flatMap((kind, index) => {
      const id = `toolu_${at}_${index}`;
      const call = { type: 'tool_use', id, name: 'look', input: { path: mark() } };
      const content = kind === 'text' ? mark() : [{ image, search }[kind]()];
      return [
        { role: 'assistant', content: [call] },
        { role: 'user', content: [{ type: 'tool_result', tool_use_id: id, content }] },
      ];
    }),
    { role: 'assistant', content: [text()] },
  ]);
  return { messages, marks: Array.from({ length: count }, (_, at) => `<${at}>`) };
}

const histories = fc
  .tuple(
    fc.array(
      fc.record({
        hasImage: fc.boolean(),
        calls: fc.array(fc.constantFrom('text', 'image', 'search'), { maxLength: 3 }),
      }),
      {
        minLength: 1,
        maxLength: 12,
        size: 'max',
      },
    ),
    fc.constantFrom(0, 0, 200),
  )
  .map(([exchanges, padding]) => historyOf(exchanges, padding));

const errors = fc.record({
  status: fc.constantFrom(400, 404, 422),
  message: fc.oneof(
    fc.lorem(),
    fc.string({ minLength: 1 }),
    fc.constantFrom('Could not process image', 'Invalid `signature` in `thinking` block'),
  ),
});

/** An agent whose API refuses each request for which `refuses(body, number)` holds. */
function open(messages, { status, message }, refuses) {
  const model = scriptedModel(() => 'Fine.');
  const bodies = [];
  const fetch = (url, init) => {
    bodies.push(init.body);
    if (!refuses(init.body, bodies.length)) return model.fetch(url, init);
    return Promise.resolve(
      Response.json({ type: 'error', error: { type: 'invalid_request_error', message } }, { status }),
    );
  };
  const store = memoryStore();
  const agent = createAgent({
    model: 'claude-main',
    client: model.client.withOptions({ fetch }),
    tools: [look],
    store,
  });
  const actor = createActor(agent, { input: { sessionId: 's', messages } }).start();
  async function ask(prompt) {
    const before = bodies.length;
    const events = await Array.fromAsync(query(actor, prompt));
    expect(brokenEventRules(events)).toEqual([]);
    expect(model.rejected).toEqual([]);
    return {
      ...events.at(-1),
      requests: bodies.length - before,
      repairs: events.filter(({ type }) => type === 'repair'),
    };
  }
  return { ask, store, history: () => getMessages(actor.getSnapshot()) };
}

it('goes on, within eight more requests, whichever block the API refuses and in whatever words', async () => {
  await fc.assert(
    fc.asyncProperty(histories, errors, fc.nat(), async ({ messages, marks }, error, pick) => {
      const poison = marks[pick % marks.length];
      const { ask, history, store } = open(messages, error, (body) => body.includes(poison));
      const first = await ask([
        { type: 'text', text: 'Go on.' },
        { type: 'image', source: { type: 'base64', media_type: 'image/png', data: PNG } },
      ]);
      expect(first.reason).toBe('completed');
      expect(first.requests).toBeLessThanOrEqual(9);
      expect(first.repairs).toHaveLength(1);
      const sent = JSON.stringify(history());
      const lost = marks.filter((mark) => !sent.includes(mark));
      expect(lost).toContain(poison);
      expect(sent).toContain(PNG);
      expect(lost.length).toBeLessThanOrEqual(marks.length <= 6 ? 1 : Math.ceil(marks.length / 3));
      expect(JSON.stringify((await loadSession(store, 's')).transcript)).toContain(poison);
      expect(await ask('And again.')).toMatchObject({ reason: 'completed', requests: 1 });
    }),
    runs(150),
  );
});

it('loses little more than a call and the result that repeats it', async () => {
  await fc.assert(
    fc.asyncProperty(histories, errors, fc.nat(), async ({ messages, marks }, error, pick) => {
      const inputs = messages.flatMap(({ content: [block] }) => block.input?.path ?? []);
      fc.pre(inputs.length > 0);
      const poisons = marks.slice(marks.indexOf(inputs[pick % inputs.length])).slice(0, 2);
      const { ask, history } = open(messages, error, (body) => poisons.some((poison) => body.includes(poison)));
      expect((await ask('Go on.')).reason).toBe('completed');
      const sent = JSON.stringify(history());
      expect(marks.filter((mark) => !sent.includes(mark)).length).toBeLessThanOrEqual(2 + Math.ceil(marks.length / 3));
    }),
    runs(100),
  );
});

it('goes on when the API refuses several blocks, and keeps most of what follows the last of them', async () => {
  await fc.assert(
    fc.asyncProperty(
      histories,
      errors,
      fc.array(fc.nat(), { minLength: 2, maxLength: 4 }),
      async ({ messages, marks }, error, picks) => {
        const poisons = picks.map((pick) => marks[pick % marks.length]);
        const { ask, history } = open(messages, error, (body) => poisons.some((poison) => body.includes(poison)));
        const { reason, requests } = await ask('Go on.');
        expect(reason).toBe('completed');
        expect(requests).toBeLessThanOrEqual(9);
        const sent = JSON.stringify(history());
        const last = Math.max(...poisons.map((poison) => marks.indexOf(poison)));
        // Media and the newest round are suspected first, wherever they are.
        const later = messages
          .slice(0, -2)
          .flatMap(({ content }) => content.flatMap((block) => block.text?.split(' ')[0] ?? []))
          .filter((mark) => marks.indexOf(mark) > last);
        expect(later.filter((mark) => !sent.includes(mark)).length).toBeLessThanOrEqual(Math.ceil(marks.length / 3));
        expect(sent).toContain('Go on.');
      },
    ),
    runs(100),
  );
});

it('never changes a history that is not at fault', async () => {
  await fc.assert(
    fc.asyncProperty(histories, errors, fc.boolean(), async ({ messages }, error, lasts) => {
      // An error that names a cause and then goes away cannot be told from one that the edit has cured.
      fc.pre(lasts || !/image|signature/.test(error.message));
      const { ask, history } = open(messages, error, (_, number) => lasts || number === 1);
      const { reason, repairs } = await ask('Go on.');
      expect(reason).toBe(lasts ? 'error' : 'completed');
      expect(repairs).toEqual([]);
      expect(history().slice(0, messages.length + 1)).toEqual([
        ...messages,
        { role: 'user', content: [{ type: 'text', text: 'Go on.' }] },
      ]);
    }),
    runs(100),
  );
});
