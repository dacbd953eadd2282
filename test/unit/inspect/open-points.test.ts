import { createAgent, defineTool } from 'agentchart';
import { inspectWith } from 'agentchart/inspect';
import { pause, scriptedModel, toolUse } from 'agentchart/testing';
import { expect, it, onTestFinished, vi } from 'vitest';
import { createActor, createMachine, sendTo, setup, toPromise } from 'xstate';
import { latch } from '../../support/session.ts';
import { ofKind, open } from './feed.ts';

/** It keeps all of its input in its context, as a user's machine may. */
const machine = (output) =>
  createMachine({
    context: ({ input }) => input,
    initial: 'working',
    states: { working: { after: { 0: 'done' } }, done: { type: 'final' } },
    output,
  });

/** An agent inside a host, with a machine for each hook and a marked secret wherever one fits. */
async function run(inspect) {
  const warn = vi.spyOn(console, 'warn');
  onTestFinished(() => warn.mockRestore());
  const [built, inputSchema] = [latch(), { type: 'object' }];
  const build = (_, { setState }) => (setState(() => 'SECRET_update'), built);
  const calls = [toolUse('plan'), toolUse('ask', { q: 'SECRET_question' }), toolUse('build')];
  const script = [calls, [pause(() => built.open('SECRET_outcome')), 'Waiting'], 'Wrong', 'Right'];
  const agent = createAgent({
    model: 'claude-sonnet-5-6',
    client: scriptedModel(script).client,
    state: 'SECRET_state',
    tools: [
      defineTool({ name: 'plan', inputSchema, run: machine(() => 'SECRET_result') }),
      defineTool({ name: 'ask', inputSchema, run: 'host' }),
      defineTool({ name: 'build', inputSchema, background: true, run: build }),
    ],
    canUseTool: machine(() => 'allow'),
    beforeTurn: machine(() => ({ reminder: 'SECRET_reminder', instructions: 'SECRET_instructions' })),
    reviewAnswer: machine(({ context }) =>
      context.attempt > 1 ? undefined : { retry: 'SECRET_feedback', retract: true },
    ),
  });
  const respond = ({ event: { toolUseId } }) => ({ type: 'respond', toolUseId, output: 'SECRET_response' });
  const host = setup({ actors: { agent } }).createMachine({
    initial: 'working',
    states: {
      working: {
        invoke: { id: 'assistant', src: 'agent', input: { sessionId: 'SECRET_session', context: 'SECRET_context' } },
        entry: [
          sendTo('assistant', { type: 'note', content: 'SECRET_note' }),
          sendTo('assistant', { type: 'prompt', content: 'SECRET_prompt' }),
        ],
        on: { 'agent.tool_request': { actions: sendTo('assistant', respond) }, 'agent.result': 'done' },
      },
      done: { type: 'final' },
    },
  });
  await toPromise(createActor(host, { inspect }).start());
  expect(warn).not.toHaveBeenCalled();
}

async function inspected(options?) {
  const messages = [];
  await run(inspectWith({ adapter: { send: (message) => messages.push(message) } }, options));
  return { messages, secrets: [...new Set(JSON.stringify(messages).match(/(?<=SECRET_)[a-z]+/g))].sort() };
}

it("shows a user's machine under the actor whose state runs it, and nothing of its input or output", async () => {
  const { messages, secrets } = await inspected();
  const actors = messages.filter(({ type }) => type === '@xstate.actor');
  const chartAbove = (name) => {
    const { parentId } = actors.find((actor) => actor.name === name);
    return JSON.parse(actors.find(({ sessionId }) => sessionId === parentId).definition).id;
  };
  expect(['beforeTurn', 'reviewAnswer', 'canUseTool', 'plan'].map(chartAbove)).toEqual([
    'agent',
    'agent',
    'toolCall',
    'toolCall',
  ]);
  expect(secrets).toEqual([]);
  expect(messages.map(({ event }) => event)).toEqual(
    expect.arrayContaining([
      { type: 'agent.phase', phase: 'reviewing' },
      expect.objectContaining({ type: 'agent.tool_request', name: 'ask' }),
      expect.objectContaining({ type: 'turn.detached', name: 'build' }),
    ]),
  );
});

it('sends no context, state or instructions even with text', async () => {
  const { secrets } = await inspected({ text: true });
  expect(secrets).toEqual(['note', 'outcome', 'prompt', 'question', 'response', 'result']);
});

it('gives the viewer lines and lanes for waits, background calls and retracted answers', async () => {
  const { viewer, rows } = await open();
  await run(viewer.inspect);
  const all = await rows();
  const lines = ofKind(all, 'line');
  expect(lines.map(({ type, text }) => `${type} ${text}`)).toEqual(
    expect.arrayContaining([
      "host ask waits for the host's answer",
      'host ask was answered',
      'late_outcome SECRET_outcome',
    ]),
  );
  expect(lines.filter(({ isRetracted }) => isRetracted).map(({ text }) => text)).toEqual(['Wrong']);
  const lanes = all.filter(({ of }) => of === 'call');
  expect(lanes.map(({ label, outcome }) => `${label} ${outcome}`)).toEqual(['plan done', 'ask done', 'build done']);
  expect(lanes[1].segments.map(({ name }) => name)).toContain('host');
});
