import { describe, expect, it } from 'vitest';
import { assign } from 'xstate';
import { z } from 'zod';
import { checkPlaybook, replayPlaybook } from '../../../src/testing/index.ts';
import { playbookOf, REFUND_STATES, refunds } from '../../support/playbooks.ts';
import { tool } from '../../support/session.ts';

const inputSchema = z.object({ amount: z.number().default(5) });
const tools = [tool('verify', 'read'), tool('lookup', 'read'), tool('refund', 'write', undefined, { inputSchema })];
const rules = {
  'verified first': { never: 'tool.refund.start', before: 'tool.verify.done' },
  'one refund': { atMostOnce: 'refund' },
};
const check = (playbook, more = {}) => checkPlaybook(playbook, { tools, rules, ...more });
const { identifying, helping } = REFUND_STATES;
const titles = ({ findings }) => findings.map(({ kind, message }) => `${kind}: ${message}`);

it('proves a sound playbook, replays it on a real agent, and runs none of its tools', async () => {
  const report = await check(refunds());
  expect(report).toMatchObject({ verdict: 'proved', findings: [], limits: [] });
  expect(report.replayed).toBeGreaterThan(1);
  expect(tools.flatMap(({ runs }) => runs)).toEqual([]);
});

describe('finds', () => {
  it('a way round verification, as steps and as a script', async () => {
    const flawed = refunds({ identifying: { ...identifying, on: { ...identifying.on, escalate: 'escalated' } } });
    const { verdict, findings } = await check(flawed);
    expect(verdict).toBe('broken');
    expect(findings).toMatchObject([{ kind: 'rule', message: 'verified first' }]);
    const [{ steps, script }] = findings;
    expect(steps).toEqual([
      'The model sends escalate, and the playbook moves to escalated.',
      'The host sends released, and the playbook moves to helping.',
      'The model calls refund, and the playbook moves to refunded.',
    ]);
    const saved = JSON.parse(JSON.stringify(script));
    const { states, refusal } = await replayPlaybook(flawed, { tools, script: saved });
    expect([states.map(({ value }) => value), refusal]).toEqual([['escalated', 'helping', 'refunded'], undefined]);
    expect(await replayPlaybook(refunds(), { tools, script: saved })).toEqual({
      states: [],
      refusal: expect.stringContaining('"escalate" did not run'),
    });
  });

  it('a second refund after an unknown outcome', async () => {
    const flawed = refunds({ helping: { ...helping, on: { 'tool.refund.done': 'refunded', escalate: 'escalated' } } });
    const { findings } = await check(flawed);
    expect(findings).toMatchObject([{ kind: 'rule', message: 'one refund' }]);
    expect(findings[0].steps.slice(2)).toEqual([
      'The model calls refund.',
      'The outcome of refund is unknown, as after a crash or a timeout.',
      'The model calls refund.',
    ]);
  });

  it('a second refund because the host spoke during the first', async () => {
    const on = { 'tool.refund.done': 'refunded', 'tool.refund.unknown': 'refunded', escalate: 'escalated' };
    expect((await check(refunds({ helping: { ...helping, on } }))).verdict).toBe('proved');
    const { findings } = await check(refunds({ helping: { ...helping, on: { ...on, hold: 'escalated' } } }));
    expect(findings).toMatchObject([{ message: 'one refund' }]);
    expect(findings[0].steps[3]).toBe('The host sends hold, and the playbook moves to escalated.');
  });

  it('a second refund while the first runs in the background', async () => {
    const on = { 'tool.refund.done': 'refunded', 'tool.refund.unknown': 'refunded', escalate: 'escalated' };
    const slow = tools.with(2, tool('refund', 'write', undefined, { background: true }));
    const { findings } = await check(refunds({ helping: { ...helping, on } }), { tools: slow });
    expect(findings).toHaveLength(1);
    expect(findings[0].steps.slice(2)).toEqual(['The model calls refund.', 'The model calls refund.']);
  });

  it('a dead end in which the model may not finish', async () => {
    const report = await check(refunds({ refunded: { meta: { tools: ['lookup'], mayFinish: false } } }));
    expect(titles(report)).toEqual([
      'dead_end: In refunded, the model may not finish, and cannot get to where it may.',
    ]);
    expect(report.findings[0].steps).toHaveLength(4);
  });

  it('a state that waits for a tool which it does not offer, and the state that this cuts off', async () => {
    const report = await check(refunds({ refunded: { on: { 'tool.lookup.done': 'closed' } }, closed: {} }));
    expect(titles(report)).toEqual([
      'dead_end: refunded has transitions, but no step ever leaves it.',
      'unreachable: No path leads to closed.',
    ]);
  });

  it('an answer that may be given although the tests have not run since the last edit', async () => {
    const playbook = playbookOf({
      open: { meta: { mayFinish: false }, on: { 'tool.verify.done': 'tested' } },
      tested: {},
    });
    const rule = { never: 'agent.finish', before: 'tool.verify.done', since: 'tool.refund.start' };
    const { findings } = await check(playbook, { rules: { tested: rule } });
    expect(findings).toHaveLength(1);
    expect(findings[0].steps.slice(2)).toEqual(['The model calls refund.', 'refund succeeds.', 'The model finishes.']);
  });

  it('a guard that throws', async () => {
    const on = { 'tool.verify.done': { guard: ({ event }) => event.output.user.id, target: 'helping' } };
    const samples = { verify: { outputs: [{ user: { id: 1 } }, {}] } };
    const { findings } = await check(refunds({ identifying: { ...identifying, on } }), { samples });
    expect(findings).toMatchObject([{ kind: 'throws', message: expect.stringContaining('on "tool.verify.done"') }]);
  });

  it('by its replay, a machine that is not pure', async () => {
    let count = 0;
    const report = await check(refunds({ refunded: { entry: assign({ at: () => ++count }) } }));
    expect(report.findings.map(({ kind }) => kind)).toEqual(['replay']);
  });
});

it('does not take a state that is passed through for unreachable', async () => {
  const passing = {
    identifying: { ...identifying, on: { 'tool.verify.done': 'sorting' } },
    sorting: { always: 'helping' },
  };
  expect((await check(refunds(passing))).verdict).toBe('proved');
});

it('does not take a state for a dead end whose transition leads back into it', async () => {
  const playbook = playbookOf({ open: { on: { retry: 'counting' } }, counting: { always: 'open' } });
  expect((await check(playbook, { rules: {} })).verdict).toBe('proved');
});

describe('replays', () => {
  it('a playbook that offers a tool which the API runs', async () => {
    const search = { type: 'web_search_20250305', name: 'web_search' };
    const playbook = refunds({ refunded: { meta: { tools: ['web_search'] } } });
    expect((await check(playbook, { tools: [...tools, search] })).verdict).toBe('proved');
  });

  it('an answer after a call in the background has ended', async () => {
    const on = { 'tool.build.done': 'over', 'tool.build.error': 'over' };
    const playbook = playbookOf({ open: { meta: { mayFinish: false }, on }, over: {} });
    const built = { never: 'agent.finish', before: 'tool.build.done' };
    const options = { tools: [tool('build', 'write', undefined, { background: true })], rules: { built } };
    expect(titles(await check(playbook, options))).toEqual(['rule: built']);
  });

  it('a path that repeats a step more often than a run may', async () => {
    const count = { actions: assign({ count: ({ context }) => context.count + 1 }) };
    const again = [{ guard: ({ context }) => context.count > 12, target: 'over' }, count];
    const more = { context: { count: 0 }, modelEvents: { again: { description: 'Again' } } };
    const report = await check(playbookOf({ open: { on: { again } }, over: {} }, more), { rules: {} });
    expect(report).toMatchObject({ verdict: 'proved', replayed: 1 });
  });

  it('no script in which the model goes on while it waits for a call', async () => {
    const script = ['verify', 'refund'].map((name) => ({ type: `tool.${name}.start`, input: {} }));
    await expect(replayPlaybook(refunds(), { tools, script })).rejects.toThrow('before its call of "verify" has ended');
  });
});

describe('gives no proof', () => {
  it('where the samples decide whether a call is a read', async () => {
    const flawed = refunds({ helping: { ...helping, on: { 'tool.refund.done': 'refunded', escalate: 'escalated' } } });
    const dry = tool('refund', ({ isDry }) => (isDry ? 'read' : 'write'));
    const options = { tools: tools.with(2, dry), samples: { refund: { inputs: [{ isDry: true }] } } };
    expect((await check(flawed, options)).verdict).toBe('bounded');
  });

  it('of a rule that calls which run side by side could break', async () => {
    const hasEnded = ({ event }) => /verify.done|lookup.(done|error)/.test(event.type);
    const alone = { never: 'tool.lookup.start', before: hasEnded, since: 'tool.lookup.start' };
    expect(await check(refunds(), { rules: { alone } })).toMatchObject({
      verdict: 'bounded',
      limits: ['Calls of lookup can overlap, and were tried one at a time.'],
    });
  });

  it('for context that it cannot exhaust, and says how far it looked', async () => {
    const count = { actions: assign({ tries: ({ context }) => context.tries + 1 }) };
    const late = { guard: ({ context }) => context.tries > 1000, target: 'skipped' };
    const on = { ...identifying.on, 'tool.verify.error': [late, count] };
    const states = { identifying: { ...identifying, on }, skipped: { meta: { tools: ['refund'] } } };
    const playbook = refunds(states, { context: { tries: 0 } });
    const report = await check(playbook, { maxStates: 200 });
    expect(report).toMatchObject({ verdict: 'bounded', findings: [] });
    expect(report.limits).toEqual([
      expect.stringMatching(/^It stopped at 200 states, with more to come. It has seen every path of up to \d\d steps/),
      'It has not reached skipped.',
    ]);
  });

  const small = { 'tool.refund.start': { guard: ({ event }) => event.input.amount < 9, target: 'refunded' } };
  const limited = refunds({ helping: { ...helping, on: { ...helping.on, ...small } } });

  it('where it could try only samples, which it takes as the schema gives them', async () => {
    expect(await check(limited, { samples: { refund: { inputs: [{}, { amount: 10 }] } } })).toMatchObject({
      verdict: 'bounded',
      findings: [],
      limits: ['Payloads matter, and only the samples were tried for refund.'],
    });
  });

  it.each([
    [{}, 'The payload of "tool.refund.start" matters, so samples.refund.inputs must give some'],
    [{ samples: { refund: { inputs: [{ amount: 'x' }] } } }, 'samples.refund has the input {"amount":"x"}'],
    [{ samples: { refnud: {} } }, 'samples.refnud is neither a tool nor an event'],
    [{ rules: { typo: { atMostOnce: 'refnud' } } }, 'The rule "typo" names "tool.refnud.start"'],
    [{ rules: { typo: { never: 'refund' } } }, 'The rule "typo" names "refund"'],
    [{ rules: { typo: { never: 'escalate', befor: 'released' } } }, 'The rule "typo" must be'],
    [{ rules: { empty: { never: undefined } } }, 'The rule "empty" must be'],
    [{ rules: { list: { never: ['escalate'] } } }, 'In the rule "list", never must be one name, or a function'],
    [{ rule: {} }, 'rule is not one of'],
  ])('but an error for %j', async (options, message) => {
    await expect(check(limited, options)).rejects.toThrow(message);
  });
});

it('walks 30 states and 20 tools whole', async () => {
  const names = Array.from({ length: 20 }, (_, at) => `t${at}`);
  const states = Array.from({ length: 30 }, (_, at) => {
    const on = names.map((name, n) => [`tool.${name}.done`, `s${(at + n + 1) % 30}`]);
    return [`s${at}`, { meta: { tools: names }, on: { ...Object.fromEntries(on), reset: 's0' } }];
  });
  const options = { tools: names.map((name) => tool(name)), rules: { home: { never: ({ after }) => !after.value } } };
  const report = await checkPlaybook(playbookOf(Object.fromEntries(states)), options);
  expect(report).toMatchObject({ verdict: 'proved', states: 30 * 21 });
});
