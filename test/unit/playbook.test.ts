import { describe, expect, it } from 'vitest';
import { assign, createMachine, emit, enqueueActions, fromPromise, raise, setup } from 'xstate';
import { z } from 'zod';
import { createAgent, definePlaybook } from '../../src/index.ts';
import { playbookOf, refunds } from '../support/playbooks.ts';
import { open, tool } from '../support/session.ts';

describe('definePlaybook', () => {
  const effect = fromPromise(async () => {});
  it.each([
    [{ invoke: { src: effect } }, 'invokes an actor'],
    [{ after: { 10: {} } }, 'waits on a timer'],
    [{ entry: () => {} }, 'has an action, which is no assign'],
    [{ exit: 'log' }, 'has the action "log", which is no assign'],
    [{ on: { go: { actions: raise({ type: 'x' }) } } }, 'has an action, which is no assign'],
    [{ always: { guard: () => false, actions: emit({ type: 'x' }) } }, 'has an action, which is no assign'],
    [{ on: { go: { actions: enqueueActions(() => {}) } } }, 'has an action, which is no assign'],
    [{ on: { go: { guard: 'isReady' } } }, 'has the guard "isReady", which is not implemented'],
    [{ on: { 'tool.refund.finished': {} } }, 'waits for "tool.refund.finished", but'],
    [{ on: { 'tool.refund': {} } }, 'waits for "tool.refund", but'],
    [{ meta: { mayfinish: false } }, 'has meta.mayfinish. It is written mayFinish'],
    [{ meta: { tool: ['refund'] } }, 'has meta.tool. It is written tools'],
    [{ meta: { tools: 'refund' } }, 'has a meta in which "tools" must be a list'],
    [{ meta: { tools: [tool('refund')] } }, 'must list its tools by name'],
    [{ meta: { mayFinish: 'no' } }, 'has a meta.mayFinish that is neither'],
  ])('refuses a state with %o, and names it', (inner, flaw) => {
    const states = { first: {}, outer: { initial: 'inner', states: { inner } } };
    expect(() => playbookOf(states)).toThrow(`The playbook's state "outer.inner" ${flaw}`);
  });

  it("refuses a wildcard that would hide a call's start from a state further out", () => {
    const define = (on) => () => playbookOf({ open: { on }, paid: {} }, { on: { 'tool.refund.start': '.paid' } });
    expect(define({ 'tool.*': {} })).toThrow(
      'state "open" has "tool.*", which would hide "tool.refund.start" from the root state',
    );
    expect(define({ 'tool.*': {}, 'tool.refund.start': 'paid' })).not.toThrow();
    expect(define({ 'tool.verify.*': {} })).not.toThrow();
  });

  it('refuses an assign that spawns', () => {
    const entry = assign({ child: ({ spawn }) => spawn(effect) });
    expect(() => playbookOf({ first: { entry } })).toThrow('it spawns an actor');
  });

  it("takes a named assign, and meta of the host's own", () => {
    const machine = setup({ actions: { count: assign({ count: 1 }) } }).createMachine({
      entry: 'count',
      meta: { label: 'Mine' },
    });
    expect(definePlaybook({ machine }).rules.standing(undefined).state.context).toEqual({ count: 1 });
  });

  const machine = createMachine({ on: { go: {} } });
  const go = (more) => ({ machine, modelEvents: { go: { description: 'Go', ...more } } });
  it.each([
    [{ machine: machine.config }, 'machine must be the result of createMachine()'],
    [{ machine, modelEvent: {} }, 'modelEvent is not one of'],
    [go({ description: undefined }), 'modelEvents.go must have a description'],
    [go({ inputSchema: z.object({ type: z.string() }) }), 'cannot have a field "type"'],
    [{ machine, modelEvents: { og: { description: 'Go' } } }, 'modelEvents.og is an event that no state'],
  ])('names what is wrong with its options: %#', (options, flaw) => {
    expect(() => definePlaybook(options)).toThrow(flaw);
  });
});

describe('createAgent', () => {
  const tools = ['verify', 'lookup', 'refund'].map((name) => tool(name));
  const search = { type: 'web_search_20260209', name: 'web_search' };
  it.each([
    [
      refunds({ refunded: { meta: { tools: ['lokup'] } } }),
      tools,
      'state "refunded" names the tool "lokup", which the agent does not have. It has: verify, lookup, refund',
    ],
    [refunds({ refunded: { on: { 'tool.refnud.done': {} } } }), tools, 'state "refunded" names the tool "refnud"'],
    [refunds({ refunded: { on: { 'tool.web_search.start': {} } } }), [...tools, search], 'which the API runs'],
    [refunds({ refunded: { meta: { params: { max_tokens: 1 } } } }), tools, 'max_tokens is set by the loop'],
    [refunds(), [...tools, tool('escalate')], '"escalate" is both a tool and one of'],
    [refunds(), undefined, 'It has: none'],
    [refunds().machine, tools, 'playbook must be the result of definePlaybook()'],
  ])('refuses a playbook that does not fit: %#', (playbook, own, flaw) => {
    expect(() => createAgent({ model: 'm', tools: own, playbook })).toThrow(flaw);
  });

  it("checks a factory's tools before the first request", async () => {
    const { ask, model } = await open([], { tools: () => tools.slice(1), playbook: refunds() });
    expect((await ask('Go.')).result.error).toMatchObject({
      kind: 'configuration',
      message: expect.stringContaining('state "identifying" names the tool "verify"'),
    });
    expect(model.requests).toEqual([]);
  });
});
