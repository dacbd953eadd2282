import { setImmediate, setTimeout } from 'node:timers/promises';
import { expect, onTestFinished, test, vi } from 'vitest';
import { fromPromise } from 'xstate';
import { defineTool, getToolContext } from '../../../src/index.ts';
import { faultSweep, faults, thinking, toolUse } from '../../../src/testing/index.ts';

const tool = (name, effect, run) => defineTool({ name, effect, inputSchema: { type: 'object' }, run });

function mailer(effect, { agent, ...more } = {}) {
  return () => {
    const sent = [];
    const send = async ({ to }, { signal }) => {
      await setImmediate(undefined, { signal });
      return sent.push(to);
    };
    const tools = [tool('lookup', 'read', () => 'ada'), tool('send', effect, send)];
    return { agent: { model: 'm', tools, ...agent }, observe: () => sent, ...more };
  };
}

const prompt = 'Write to Ada';
const script = [[toolUse('send', { to: 'ada' })], 'Sent'];
const sweep = (setup, options) => faultSweep({ prompt, script, setup, ...options });
const faultsOf = ({ findings }) => [...new Set(findings.map(({ fault }) => fault.split(' ')[0]))];

test('finds a tool that writes but is declared read, and gives the steps that led there', async () => {
  const revealing = ['cut', 'endEarly', 'errorEvent', 'maxTokens', 'refusal', 'crash'];
  const report = await sweep(mailer('read'), { faults: revealing });
  expect(faultsOf(report)).toEqual(revealing);
  expect(report.findings[0]).toEqual({
    fault: 'cut in request 1, after 4 events',
    rules: [
      'Effects: a discarded reply changed the world from [] to ["ada"]. A tool that writes is declared "read": one of send',
    ],
    steps: expect.arrayContaining(['tool send ends', 'tombstone of assistant tool_use send', 'result completed']),
  });
});

test('finds it also when the policy is slow to allow the call', async () => {
  const setup = mailer('read', { agent: { canUseTool: () => setTimeout(10, 'allow') } });
  expect(faultsOf(await sweep(setup, { faults: ['refusal'] }))).toEqual(['refusal']);
});

test('finds nothing once the tool is declared write: trials recover unless refused, and each closes its world', async () => {
  let open = 0;
  const check = ({ result }) => expect(result.reason).toBe('completed');
  const setup = mailer('write', { check, close: () => open-- });
  const report = await sweep(() => (open++, setup()));
  // An abort on the last `reply` leaves nothing to continue, so its reason stands.
  const atLastReply = /assistant text,message_delta,message_stop,reply,>>> [^,]+,result aborted_streaming$/;
  const findings = report.findings.filter(({ steps }) => !atLastReply.test(steps.join()));
  expect(faultsOf({ findings })).toEqual(['refusal']);
  for (const { rules } of report.findings)
    expect(rules).toEqual([expect.stringMatching(/^Check: .*(refusal|aborted)/)]);
  expect(report.trials).toBeGreaterThan(100);
  expect(open).toBe(0);
});

test('finds a tool that is declared idempotent but is not, where the session is resumed, and logs nothing', async () => {
  const warn = vi.spyOn(console, 'warn');
  onTestFinished(() => warn.mockRestore());
  const report = await sweep(mailer('idempotent'), { faults: ['cut', 'user-cancel', 'crash'] });
  expect(faultsOf(report)).toEqual(['crash']);
  expect(report.findings[0].rules).toEqual([expect.stringContaining('["ada","ada"], not ["ada"]')]);
  expect(warn).not.toHaveBeenCalled();
});

test('finds nothing with thinking, an approval, a tools factory and a fault in the script itself', async () => {
  const setup = () => {
    const subject = mailer('write')();
    const canUseTool = ({ effect }) => (effect === 'read' ? 'allow' : 'ask');
    return { ...subject, agent: { model: 'm', canUseTool, tools: async () => subject.agent.tools } };
  };
  const calls = [thinking('Who?'), toolUse('lookup'), toolUse('send', { to: 'ada' })];
  const options = { script: [faults.overloaded(), calls, 'Sent'], faults: ['cut', 'maxTokens', 'background'] };
  expect((await sweep(setup, options)).findings).toEqual([]);
});

test('sees into a Map, and passes on the context and an async denial', async () => {
  const setup = () => {
    const counts = new Map();
    const count = (_, { context }) => counts.set(context, (counts.get(context) ?? 0) + 1).size;
    const tools = [tool('count', 'read', count), tool('send', 'write', () => counts.set('sent', 1).size)];
    const canUseTool = ({ name }) => (name === 'send' ? 'ask' : 'allow');
    return {
      agent: { model: 'm', tools, canUseTool },
      context: 'ada',
      observe: () => counts,
      approve: async () => false,
    };
  };
  const { findings } = await sweep(setup, {
    script: [[toolUse('send')], [toolUse('count')], 'Ok'],
    faults: ['refusal'],
  });
  expect(findings.flatMap(({ rules }) => rules)).toEqual([expect.stringContaining('from [] to [["ada",1]]')]);
});

test('reports a tool that never ends once it is cancelled', async () => {
  const hangs = async (_, { signal }) => (await setImmediate(), signal.aborted ? new Promise(() => {}) : 'ok');
  const setup = () => ({
    agent: { model: 'm', cancelGraceMs: 1, tools: [tool('send', 'write', hangs)] },
    observe: () => null,
  });
  const { findings } = await sweep(setup, { faults: ['user-cancel'], trialTimeoutMs: 1000 });
  expect(findings.map(({ rules }) => rules)).toEqual([[expect.stringMatching(/^Hang/)]]);
});

test('long text adds no trials', async () => {
  const trials = async (length) =>
    (await sweep(mailer('write'), { script: ['x'.repeat(length)], faults: ['cut', 'crash'] })).trials;
  expect(await trials(4000)).toBe(await trials(40));
});

test('refuses a sweep whose report would mean nothing', async () => {
  const shared = mailer('write')();
  await expect(sweep(() => shared)).rejects.toThrow('same fresh world');
  await expect(sweep(mailer('write'), { script: [script[0]] })).rejects.toThrow('The script ran out');
  await expect(sweep(mailer('write'), { faults: ['cutt'] })).rejects.toThrow('faults has "cutt"');
  await expect(sweep(() => ({ agent: { model: 'm' } }))).rejects.toThrow('{ agent, observe }');
  await expect(sweep(mailer('read', { observe() {} }))).rejects.toThrow('observe() gave nothing');
  await expect(sweep(mailer('read'), { faults: [] })).rejects.toThrow('faults is empty');
  await expect(sweep(mailer('read'), { prompt: undefined })).rejects.toThrow('prompt is required');
  await expect(sweep(mailer('read'), { script: ['Hello', ...script] })).rejects.toThrow("1 of the script's 3 steps");
  for (const call of [toolUse('sned'), toolUse('send', [])])
    await expect(sweep(mailer('read'), { script: [[call], 'Sent'] })).rejects.toThrow('No call of the script reached');
});

/** A host's tool, a background call, state, both hooks, and actor logic. */
function shop(more = {}) {
  const [built, inputSchema] = [[], { type: 'object' }];
  const count = ({ setState }) => setState(({ n }) => ({ n: n + 1 }));
  const build = async (_, context) => {
    await setImmediate();
    context.progress('half');
    count(context);
    return built.push('app');
  };
  const tools = [
    defineTool({ name: 'ask', inputSchema, outputSchema: { type: 'string' }, run: 'host' }),
    defineTool({ name: 'build', inputSchema, background: true, run: build }),
    tool(
      'plan',
      'read',
      fromPromise(async ({ self }) => (count(getToolContext(self)), 'Saved')),
    ),
  ];
  const agent = {
    model: 'claude-opus-5-6',
    tools,
    state: { n: 0 },
    beforeTurn: async ({ state }) => ({ reminder: `${state.n} done`, instructions: 'Be terse' }),
    reviewAnswer: fromPromise(async ({ input }) =>
      input.text.includes('Secret') ? { retry: 'Keep it out', retract: true } : undefined,
    ),
  };
  const check = ({ result }) => result.reason === 'completed' && expect(result.text).not.toContain('Secret');
  return { agent, observe: () => built, respond: () => 'Order 42', check, ...more };
}
const shopScript = [[toolUse('plan'), toolUse('ask'), toolUse('build')], 'Waiting', 'Secret', 'Fine'];

test.each([[['overloaded', 'cut', 'maxTokens', 'refusal']], [['user-cancel', 'interrupt']], [['background', 'crash']]])(
  'finds nothing in an agent that uses every open point: %s',
  { timeout: 60_000 },
  async (faults) => {
    const { trials, findings } = await sweep(shop, { script: shopScript, faults });
    expect(findings).toEqual([]);
    expect(trials).toBeGreaterThan(50);
  },
);

test('strikes inside both hooks, and finds an update of the state that depends on how often its tool ran', async () => {
  const setup = () => {
    let runs = 0;
    const plan = async (_, { setState }) => {
      runs++;
      await setImmediate();
      setState(() => runs);
    };
    const agent = {
      model: 'm',
      tools: [tool('plan', 'idempotent', plan)],
      state: 0,
      beforeTurn() {},
      reviewAnswer() {},
    };
    return { agent, observe: () => null };
  };
  const { findings } = await sweep(setup, { script: [[toolUse('plan')], 'Ok'], faults: ['crash'] });
  expect(findings[0].rules).toEqual(['State: the same calls as in the clean run left the state as 2, not 1']);
  expect(findings[0].steps).toEqual(expect.arrayContaining(['beforeTurn starts', 'reviewAnswer starts']));
});

test("refuses a sweep that cannot answer a host's tool", async () => {
  const answering = (respond) => sweep(() => shop({ respond }), { script: shopScript });
  await expect(answering(undefined)).rejects.toThrow(`return respond, to answer the host's tool "ask"`);
  await expect(answering(() => 42)).rejects.toThrow('Host: The respond event');
});
