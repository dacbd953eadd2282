import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { expect, it, onTestFinished } from 'vitest';
import { createActor, waitFor } from 'xstate';
import { supportDesk } from '../../docs/examples/support-desk/agent.ts';
import { COMPLAINT, PROTEST, script } from '../../docs/examples/support-desk/script.ts';
import { getPlaybookState, loadSession, memoryStore, query } from '../../src/index.ts';
import { flushSession, nameOfValue } from '../../src/integration.ts';
import { scriptedModel } from '../../src/testing/index.ts';
import { latch } from '../support/session.ts';

const run = async (file) =>
  (await promisify(execFile)(process.execPath, ['--conditions=agentchart-source', `docs/examples/${file}`])).stdout;

it('runs the support desk: triage, a specialist, an edited refund and an escalation', async () => {
  const output = await run('support-desk/main.ts');
  expect(output.match(/^paid.*/gm)).toEqual(["paid: { orderId: 'A-42', amount: 60 }"]);
  expect(output).toMatch(/tool\.verify\.done.*to_billing.*manager.*Refunded 60.*escalate.*released.*in all: 60\n$/s);
});

it('runs the coding agent, which may neither edit before its plan nor finish before its tests pass', async () => {
  expect(await run('coding-agent/main.ts')).toMatch(
    /Not allowed.*approved.*untested.*may finish.*"tested".*result: Fixed, and the tests pass\.\n$/s,
  );
});

it.each([
  ['support-desk', /^bounded Payloads matter/],
  ['coding-agent', /^proved\n$/],
])('finds nothing wrong with the playbook of %s', async (example, verdict) => {
  expect(await run(`${example}/check.ts`)).toMatch(verdict);
});

const STATES = ['triage', 'billing.open', 'billing.refunding', 'billing.settled'].map((state) => `helping.${state}`);

it.each([...STATES, 'escalated'])('the support desk survives a restart in %s, and pays once', async (state) => {
  const disk = memoryStore();
  const model = scriptedModel(script);
  const paid = [];
  const stateOf = (actor) => nameOfValue(getPlaybookState(actor.getSnapshot()).value);
  function start(pay) {
    const agent = supportDesk({ client: model.client, store: { ...disk }, pay });
    const actor = createActor(agent, { input: { sessionId: 'one' } }).start();
    actor.on('approval_request', ({ toolUseId }) =>
      actor.send({ type: 'approve', toolUseId, input: { orderId: 'A-42', amount: 60 } }),
    );
    onTestFinished(() => void actor.stop());
    return actor;
  }
  async function talk(actor) {
    for (const [id, prompt] of [COMPLAINT, PROTEST].entries())
      await Array.fromAsync(query(actor, prompt, { id: `${id}` }));
  }

  const reached = latch();
  const first = start((refund) => {
    paid.push(refund);
    return state.endsWith('refunding') && new Promise(() => reached.open());
  });
  first.on('playbook_move', () => !state.endsWith('refunding') && stateOf(first) === state && reached.open());
  void talk(first);
  await reached;
  first.stop();
  await flushSession(first);
  expect(nameOfValue((await loadSession(disk, 'one')).playbook.value)).toBe(state);

  const second = start((refund) => paid.push(refund));
  await waitFor(second, (snapshot) => snapshot.hasTag('idle'));
  expect(stateOf(second)).toBe(state);
  await talk(second);
  expect(stateOf(second)).toBe('escalated');
  second.send({ type: 'playbook', event: { type: 'released' } });
  expect([stateOf(second), paid, model.rejected]).toEqual([STATES[3], [{ orderId: 'A-42', amount: 60 }], []]);
});
