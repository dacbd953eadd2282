import { BetaAbstractComputerToolset20260801 } from '@anthropic-ai/sdk/helpers/beta/toolsets';
import { expect, it, vi } from 'vitest';
import { createAgent, memoryStore } from '../../src/index.ts';
import { faultSweep, pause, toolUse } from '../../src/testing/index.ts';
import { latch, ofType, open, resultsIn, tool } from '../support/session.ts';

const member = (name, input = {}, family = 'browser') => ({ type: 'tool_use', name, input, toolset_name: family });
const NEVER_STARTED = expect.stringMatching(/^Never started.*another call/);
const said = (events) => resultsIn(events).map(({ content }) => content[0].text ?? content);

class Desktop extends BetaAbstractComputerToolset20260801 {
  screenshot() {
    return { data: 'iVBORw0KGgoAAAAN' };
  }
}

function browser(more = {}) {
  const log = [];
  async function run(_, { name }) {
    log.push(`+${name}`);
    await new Promise(setImmediate);
    log.push(`-${name}`);
    if (name === 'fails') throw new Error('No such element');
    return [{ type: 'text', text: `browser ${name}` }];
  }
  return { log, toolset: { type: 'browser_toolset_20260801', run, ...more } };
}

it("sends a member's call to its toolset, and never to a tool of the same name", async () => {
  const find = tool('find', 'read', () => 'own find');
  const canUseTool = vi.fn(() => 'allow');
  const calls = [member('find'), toolUse('find'), member('find', {}, 'computer')];
  const tools = [find, browser({ timeoutMs: 5_000 }).toolset];
  const { ask, model } = await open([calls, 'Done'], { tools, canUseTool });
  const events = await ask('Go');
  expect(said(events)).toEqual(['browser find', 'own find', expect.stringMatching(/no toolset named "computer"/)]);
  expect(resultsIn(events).map((result) => result.toolset_name)).toEqual(['browser', undefined, 'computer']);
  expect(canUseTool.mock.calls.map(([call]) => call.toolsetName)).toEqual(['browser', undefined]);
  const { cache_control: _, ...definition } = model.requests[0].tools[1];
  expect([find.runs.length, definition]).toEqual([1, { type: 'browser_toolset_20260801' }]);
});

it("runs a toolset's calls in order and stops them after an error, for that reply and that toolset only", async () => {
  const { log, toolset } = browser();
  const calls = [member('a'), member('fails'), toolUse('own'), member('b')];
  const { ask } = await open([calls, [member('c')], 'Done'], { tools: [toolset, tool('own', 'write')] });
  expect(said(await ask('Go'))).toEqual(['browser a', 'Error: No such element', 'ok', NEVER_STARTED, 'browser c']);
  expect(log.join(' ')).toBe('+a -a +fails -fails +c -c');
});

it('stops after a call that is named after the toolset, also for calls that are written later', async () => {
  const { log, toolset } = browser();
  const answered = latch();
  const { ask } = await open([[toolUse('browser'), pause(answered), member('a')], 'Done'], { tools: [toolset] });
  const events = await ask('Go', { onEvent: (event) => resultsIn([event]).length > 0 && answered.open() });
  expect([said(events), log]).toEqual([[expect.stringMatching(/could not read/), NEVER_STARTED], []]);
});

it('stops after an error that an earlier actor stored', async () => {
  const { log, toolset } = browser();
  const [store, cut] = [memoryStore(), memoryStore()];
  const script = [[member('fails'), member('b')], 'Done', 'Done'];
  const { ask, start, agentWith } = await open(script, { tools: [toolset], store }, { input: { sessionId: 's' } });
  await ask('Go');
  const records = await store.load('s');
  const entries = records.flatMap((record) => record.entries);
  const end = entries.findIndex(({ type }) => type === 'settled') + 1;
  await cut.append('s', 0, { ...records[0], entries: entries.slice(0, end) });
  const events = await start(agentWith({ store: cut })).ask(undefined, { rules: { resumed: true } });
  expect([said(events), log]).toEqual([[NEVER_STARTED], ['+fails', '-fails']]);
});

it("runs a subclass of the SDK's toolset, names it in an approval request, and closes it", async () => {
  const desktop = new Desktop();
  const close = vi.spyOn(desktop, 'close');
  const { actor, ask, model } = await open([[member('screenshot', {}, 'computer')], 'Done'], {
    tools: () => [desktop],
    canUseTool: () => 'ask',
  });
  actor.on('approval_request', ({ toolUseId }) => actor.send({ type: 'approve', toolUseId }));
  const events = await ask('Go');
  expect(ofType(events, 'approval_request')).toMatchObject([{ name: 'screenshot', toolsetName: 'computer' }]);
  expect(resultsIn(events)).toMatchObject([{ toolset_name: 'computer', content: [{ type: 'image' }] }]);
  expect(model.requests[0].tools).toMatchObject([desktop.toJSON()]);
  actor.stop();
  await vi.waitFor(() => expect(close).toHaveBeenCalledOnce());
});

it('runs under the fault sweep', async () => {
  const script = [[member('screenshot', {}, 'computer')], 'Done'];
  const screenshot = vi.spyOn(Desktop.prototype, 'screenshot');
  const setup = () => ({ agent: { model: 'm', tools: [new Desktop()] }, observe: () => [] });
  expect((await faultSweep({ prompt: 'Look', script, setup, faults: ['cut', 'crash'] })).findings).toEqual([]);
  expect(screenshot).toHaveBeenCalled();
});

it.each([
  [[{ type: 'bash_20250124', name: 'bash' }], /bash_20250124, which the API does not run/],
  [[{ type: 'browser_toolset_20260801' }], /which the API does not run/],
  [[{ type: 'wait_20261101', name: 'wait' }], /which the API does not run/],
  [[browser({ effect: 'read' }).toolset], /neither effect nor concurrent/],
  [[browser().toolset, tool('browser', 'read')], /both the browser toolset and a tool/],
])('refuses tools that could not run as declared (%#)', (tools, problem) => {
  expect(() => createAgent({ model: 'm', tools })).toThrow(problem);
});
