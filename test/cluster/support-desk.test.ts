import { expect, inject, it, onTestFinished } from 'vitest';
import { COMPLAINT, PROTEST, script } from '../../docs/examples/support-desk/script.ts';
import { loadSession } from '../../src/index.ts';
import { pause } from '../../src/testing/index.ts';
import { promptsOf, startCluster } from './support/cluster.ts';
import { gate, never, storedView } from './support/watch.ts';

/** Where each session is when the worker dies, and its state then. A number is a request, by the replies before it. */
const STOPS = [
  [0, undefined],
  [2, { helping: 'triage' }],
  [3, { helping: { billing: 'open' } }],
  ['approval', { helping: { billing: 'open' } }],
  ['payment', { helping: { billing: 'refunding' } }],
  [5, { helping: { billing: 'settled' } }],
  ['answered', { helping: { billing: 'settled' } }],
  [7, 'escalated'],
  ['handed over', 'escalated'],
];

it("runs the support desk as it is, and pays each refund once, whichever state a worker's death finds it in", async () => {
  const cluster = await startCluster(inject('servers'), 3_000);
  onTestFinished(() => cluster.stop());
  const worker = await cluster.startWorker('desk');
  const death = gate();
  let isAlive = true;
  // The manager allows each session another amount, which is also its id.
  const ids = STOPS.map((_, at) => `${at + 10}`);
  const stopsAt = (id, point) => isAlive && STOPS[ids.indexOf(id)][0] === point;
  const hang = () => death.pass().then(never);
  cluster.world.onWrite = (id) => stopsAt(id, 'payment') && hang();
  cluster.world.script = (request) => {
    const replies = request.messages.filter(({ role }) => role === 'assistant').length;
    return stopsAt(/Case (\d+)/.exec(promptsOf(request).join())[1], replies) ? [pause(hang)] : script(request);
  };

  async function converse(id) {
    const watcher = await cluster.watch(id);
    const rest = (point) => cluster.atRest(id).then(() => stopsAt(id, point) && death.pass());
    await cluster.send(id, { type: 'prompt', content: `${COMPLAINT} Case ${id}.` });
    await rest('approval');
    const [{ toolUseId }] = (await loadSession(cluster.store, id)).pendingApprovals;
    await cluster.send(id, { type: 'approve', toolUseId, input: { orderId: 'A-42', amount: Number(id) } });
    await rest('answered');
    await cluster.send(id, { type: 'prompt', content: PROTEST });
    await rest('handed over');
    await cluster.send(id, { type: 'playbook', event: { type: 'released' } });
    await rest();
    return watcher;
  }
  const conversations = Promise.all(ids.map(converse));
  await expect.poll(() => death.arrivals).toBe(STOPS.length);
  await worker.end();
  const playbooks = () => Promise.all(ids.map(async (id) => (await loadSession(cluster.store, id)).playbook));
  expect((await playbooks()).map((state) => state?.value)).toEqual(STOPS.map(([, state]) => state));
  isAlive = false;
  death.open();
  await cluster.startWorker('desk');

  for (const watcher of await conversations) {
    const { sessionId, events, results } = watcher;
    const moves = () => events.flatMap(({ type, event }) => (type === 'playbook_move' ? event : []));
    const end =
      STOPS[ids.indexOf(sessionId)][0] === 'payment' ? ['tool.refund.unknown'] : ['tool.refund.done', 'escalate'];
    await expect
      .poll(moves)
      .toEqual(['tool.verify.done', 'to_billing', 'tool.look_up.done', 'tool.refund.start', ...end, 'released']);
    expect(results.map(({ reason }) => reason)).toEqual(['completed', 'completed']);
    expect(watcher.view.messages).toEqual((await storedView(cluster.store, sessionId)).messages);
  }
  expect(await playbooks()).toMatchObject(
    ids.map((id) => ({ value: { helping: { billing: 'settled' } }, context: { refunded: Number(id) } })),
  );
  expect(Object.fromEntries(cluster.writes)).toEqual(Object.fromEntries(ids.map((id) => [id, 1])));
  expect(cluster.model.rejected).toEqual([]);
});
