import { Anthropic } from '@anthropic-ai/sdk';
import { expect, onTestFinished } from 'vitest';
import { createActor } from 'xstate';
import { createAgent, createClient, defineTool, getMessages, query } from '../../src/index.ts';
import { brokenEventRules, scriptedModel } from '../../src/testing/index.ts';
import { serve } from './loopback.ts';

export const MODEL = 'claude-main';
export const CLIENTS = { createClient, stock: (options) => new Anthropic(options) };

export async function collect(events, onEvent?) {
  const all = [];
  for await (const event of events) {
    all.push(event);
    await onEvent?.(event);
  }
  return all;
}

export const ofType = (events, type) => events.filter((event) => event.type === type);
export const blocksIn = (events, type) =>
  events
    .flatMap((e) => (e.type === 'assistant' || e.type === 'user' ? e.message.content : []))
    .filter((b) => b.type === type);
export const resultsIn = (events) => blocksIn(events, 'tool_result');
export const outline = (events) => events.map(({ type }) => type).filter((type) => type !== 'stream_event');

export function latch() {
  let open;
  const opened = new Promise((resolve) => {
    open = resolve;
  });
  return Object.assign(opened, { open });
}

export const never = () => new Promise(() => {});
export const untilAborted = (_, { signal }) =>
  new Promise((_, reject) => signal.addEventListener('abort', () => reject(signal.reason)));

/** A tool that takes any object, and lists the inputs that it ran with in `runs`. */
export function tool(name, effect, run = (_input, _context): unknown => 'ok', more = {}) {
  const runs = [];
  const started = latch();
  const counted = (input, context) => {
    runs.push(input);
    started.open();
    return run(input, context);
  };
  return { ...defineTool({ name, inputSchema: { type: 'object' }, effect, run: counted, ...more }), runs, started };
}

/**
 * An agent on the real SDK, against a strict scripted model on loopback. The test fails if a request is rejected, unless
 * `mayReject` matches the rule, and `ask` checks every run's events.
 */
export async function open(script, options = {}, setup = {}) {
  const { input, transport = 'createClient', clientOptions, mayReject, ...modelOptions } = setup;
  const model = scriptedModel(script, modelOptions);
  const server = await serve(model);
  const client = CLIENTS[transport]({ apiKey: 'dummy-key-for-tests', baseURL: server.baseURL, ...clientOptions });
  const actors = [];
  const agentWith = (more = {}) =>
    createAgent({ model: MODEL, client, retryDelayMs: 1, maxRetryDelayMs: 2, ...options, ...more });
  const agent = agentWith();
  const start = (logic = agent, own = input) => {
    const actor = createActor(logic, { input: own }).start();
    actors.push(actor);
    const ask = async (prompt, { onEvent, rules, ...queryOptions } = {}) => {
      const events = await collect(query(actor, prompt, queryOptions), onEvent);
      expect(brokenEventRules(events, rules)).toEqual([]);
      return Object.assign(events, { result: events.at(-1) });
    };
    const messages = () => getMessages(actor.getSnapshot());
    return { actor, ask, messages, history: () => JSON.stringify(messages()) };
  };
  onTestFinished(async () => {
    for (const actor of actors) actor.stop();
    await server.close();
    expect(model.rejected.filter((rule) => !mayReject?.test(rule))).toEqual([]);
  });
  return { model, server, client, agent, agentWith, start, ...start() };
}
