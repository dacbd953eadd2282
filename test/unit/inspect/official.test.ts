import { createBrowserInspector, createInspector } from '@statelyai/inspect';
import { agentTool, createAgent, createClient, defineTool } from 'agentchart';
import { inspectWith } from 'agentchart/inspect';
import { faults, reply, scriptedModel, thinking, toolUse } from 'agentchart/testing';
import { afterEach, describe, expect, it, vi } from 'vitest';
import { assign, createActor, sendTo, setup, toPromise } from 'xstate';
import { ANSWER, FIVE_STATES, finish, story } from './story.ts';

afterEach(() => vi.restoreAllMocks());

function sink(options?) {
  const messages = [];
  const inspector = createInspector({ send: (message) => messages.push(JSON.parse(JSON.stringify(message))) });
  return { messages, inspect: inspectWith(inspector, options) };
}

const namesIn = (value) => (typeof value === 'string' ? [value] : Object.entries(value).flat().flatMap(namesIn));

/** A host's machine, an agent and a sub-agent, with a marked secret in every place that can hold one. */
async function runWithSecrets(inspect) {
  const fetchOf = (script) => createClient({ apiKey: 'SECRET_key', fetch: scriptedModel(script).fetch });
  const tool = (name, run) =>
    defineTool({ name, description: 'SECRET_description', inputSchema: { type: 'object' }, run });
  const look = tool('look', (_, { progress }) => {
    progress('SECRET_progress');
    return 'SECRET_output';
  });
  const fail = tool('fail', () => {
    throw new Error('SECRET_thrown');
  });
  const common = { model: 'claude-sonnet-5-6', system: 'SECRET_system', retryDelayMs: 1 };
  const helper = createAgent({
    ...common,
    tools: [look],
    client: fetchOf([[toolUse('look', { q: 'SECRET_childInput' })], 'SECRET_childAnswer']),
  });
  const agent = createAgent({
    ...common,
    tools: [look, fail, agentTool({ name: 'helper', description: 'Helps', agent: helper })],
    canUseTool: ({ name }) => (name === 'look' ? 'ask' : 'allow'),
    client: fetchOf([
      faults.status(500, 'api_error', 'SECRET_apiError'),
      faults.cut(['SECRET_retracted']),
      [
        thinking('SECRET_thinking'),
        toolUse('look', { q: 'SECRET_input' }),
        toolUse('fail', {}),
        toolUse('helper', { prompt: 'SECRET_task' }),
      ],
      'SECRET_answer',
    ]),
  });
  const host = setup({ actors: { agent }, actions: { note: () => {} } }).createMachine({
    id: 'agent',
    context: { user: 'SECRET_hostContext' },
    meta: { note: 'SECRET_meta' },
    output: ({ context }) => context.user,
    initial: 'working',
    states: {
      working: {
        invoke: {
          id: 'assistant',
          src: 'agent',
          input: {
            sessionId: 'SECRET_session',
            context: { token: 'SECRET_context' },
            messages: [
              { role: 'user', content: 'SECRET_history' },
              { role: 'assistant', content: 'SECRET_history' },
            ],
          },
        },
        entry: { type: 'note', params: { value: 'SECRET_params' } },
        on: {
          prompt: {
            actions: [
              sendTo('assistant', { type: 'configure', system: 'SECRET_configured' }),
              sendTo('assistant', { type: 'prompt', content: 'SECRET_prompt' }),
            ],
          },
          'agent.approval_request': {
            actions: sendTo('assistant', ({ event: { toolUseId } }) => ({
              type: 'approve',
              toolUseId,
              input: { q: 'SECRET_edited' },
            })),
          },
          'agent.result': { target: 'done', actions: assign({ user: ({ event }) => event.text }) },
        },
      },
      done: { type: 'final' },
    },
  });
  const actor = createActor(host, { inspect, input: 'SECRET_hostInput' }).start();
  actor.send({ type: 'prompt', content: 'SECRET_hostEvent' });
  expect(await toPromise(actor)).toBe('SECRET_answer');
}

const secretsIn = (messages) => [...new Set(JSON.stringify(messages).match(/(?<=SECRET_)[a-zA-Z]+/g))].sort();

describe('what the official inspector receives', () => {
  it('holds all five named states, each from an actor that was announced with its parent', async () => {
    const { messages, inspect } = sink();
    const actor = createActor(
      story((moment) => moment === 'lastWords' && actor.send({ type: 'abort' })),
      { inspect },
    ).start();
    await finish(actor);

    const states = messages.flatMap(({ type, snapshot }) =>
      type === '@xstate.snapshot' ? namesIn(snapshot.value) : [],
    );
    expect(states).toEqual(expect.arrayContaining(FIVE_STATES));
    const announced = [undefined];
    for (const { type, sessionId, parentId, sourceId } of messages) {
      if (type === '@xstate.actor') announced.push(sessionId);
      expect(announced).toEqual(expect.arrayContaining([sessionId, parentId, sourceId]));
    }
  });

  it('names the parent of an agent that was sent a command before it started', () => {
    const { messages, inspect } = sink();
    const host = setup({ actors: { agent: story() } }).createMachine({
      invoke: { id: 'assistant', src: 'agent' },
      entry: sendTo('assistant', { type: 'abort' }),
    });
    const actor = createActor(host, { inspect }).start();

    expect(messages.find(({ name }) => name === 'assistant').parentId).toBe(actor.sessionId);
    expect(messages).toContainEqual(expect.objectContaining({ type: '@xstate.event', event: { type: 'abort' } }));
    actor.stop();
  });

  it('has the fields and the version of the installed inspector', async () => {
    const own = [];
    const { messages, inspect } = sink();
    const machine = setup({}).createMachine({ id: 'host' });
    createActor(machine, { inspect: createInspector({ send: (message) => own.push(message) }).inspect }).start();
    createActor(machine, { inspect }).start();
    await vi.waitFor(() => expect(own).toHaveLength(3));

    const shape = (message) => [
      message.type,
      message._version,
      Object.keys(JSON.parse(JSON.stringify(message))).sort(),
    ];
    expect(messages.map(shape)).toEqual(own.map(shape));
  });

  it("holds no key, text or input, from a host's machine, its agent or a sub-agent", async () => {
    const { messages, inspect } = sink();
    await runWithSecrets(inspect);

    expect(secretsIn(messages)).toEqual([]);
    const agents = messages.filter(({ definition }) => definition?.includes('"restoring"'));
    expect(agents).toHaveLength(2);
    const above = messages.find(({ type, sessionId }) => type === '@xstate.actor' && sessionId === agents[1].parentId);
    expect(above.snapshot.context).toMatchObject({ name: 'helper' });
    expect(messages.map(({ event }) => event)).toContainEqual({
      type: 'agent.result',
      reason: 'completed',
      turnCount: 2,
    });
  });

  it('holds the conversation and nothing more when the host asks for text', async () => {
    const { messages, inspect } = sink({ text: true });
    await runWithSecrets(inspect);
    expect(secretsIn(messages).join(' ')).toBe(
      'answer childAnswer childInput input output prompt retracted task thinking thrown',
    );
  });

  it('reaches the inspector window with whole, readable charts', async () => {
    const posted = [];
    const window = Object.assign(new EventTarget(), {
      open: () => ({ postMessage: (message) => posted.push(message) }),
    });
    const inspect = inspectWith(createBrowserInspector({ window }));
    const actor = createActor(story(), { inspect }).start();
    window.dispatchEvent(new MessageEvent('message', { data: { type: '@statelyai.connected' } }));
    await finish(actor);

    expect(JSON.stringify(posted)).not.toMatch(/\[Object\]|\[Array\]|\[\.\.\.\]|inline/);
    const charts = Object.fromEntries(
      posted.flatMap(({ definition }) => (definition ? [[JSON.parse(definition).id, JSON.parse(definition)]] : [])),
    );
    expect(Object.keys(charts)).toEqual(['agent', 'turn', 'toolCall']);
    const { summarising } = charts.agent.states.running.states.work.states.compacting.states;
    expect(summarising.description).toContain('summary');
    expect(summarising.invoke[0].onDone).toContainEqual({
      guard: 'summaryIsWhole',
      target: 'autocompacting',
      actions: ['noteSummary'],
    });
  });

  it('does not grow with the history or with the number of deltas', async () => {
    const bytesFor = async (size) => {
      const { messages, inspect } = sink({ text: true });
      const { client } = scriptedModel([reply(['word'.repeat(size)], { deltaSize: 4 })]);
      const history = ['user', 'assistant'].map((role) => ({ role, content: 'text '.repeat(10 * size) }));
      await finish(
        createActor(createAgent({ model: 'claude-sonnet-5-6', client }), {
          inspect,
          input: { messages: history },
        }).start(),
      );
      return JSON.stringify(messages).length;
    };
    expect((await bytesFor(6_000)) / (await bytesFor(600))).toBeCloseTo(1, 1);
  });
});

describe('a failing inspector', () => {
  const error = new Error('The socket is closed');
  const throws = () => {
    throw error;
  };

  it.each([
    ['throws', throws],
    ['rejects', async () => throws()],
  ])('that %s is reported once and leaves the run alone', async (_, send) => {
    const warn = vi.spyOn(console, 'warn').mockImplementation(() => {});
    const actor = createActor(story(), { inspect: inspectWith(createInspector({ send })) }).start();
    expect(await finish(actor)).toMatchObject({ reason: 'completed', text: ANSWER });
    expect(warn.mock.calls).toEqual([[expect.stringContaining('inspector failed'), error]]);
  });

  it('is not what a malformed prompt makes of it', async () => {
    const warn = vi.spyOn(console, 'warn');
    const actor = createActor(story(), { inspect: sink({ text: true }).inspect }).start();
    expect(await finish(actor, [null])).toMatchObject({ error: { kind: 'invalid_prompt' } });
    expect(warn).not.toHaveBeenCalled();
  });
});
