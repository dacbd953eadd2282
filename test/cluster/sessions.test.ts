import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, afterEach, beforeAll, describe, expect, inject, it, vi } from 'vitest';
import { listSessions, loadSession } from '../../src/index.ts';
import { Database, keyOf } from '../../src/integrations/postgres/database.ts';
import { Feeds } from '../../src/integrations/postgres/feeds.ts';
import { createChatHandlers } from '../../src/integrations/ui/index.ts';
import { sessionClient } from '../../src/integrations/temporal/index.ts';
import { faults, pause, reply, toolUse, unclosed } from '../../src/testing/index.ts';
import { type Cluster, promptsOf, startCluster } from './support/cluster.ts';
import { gate, lines, never, storedView, type Watcher } from './support/watch.ts';

let cluster: Cluster;
beforeAll(async () => {
  cluster = await startCluster(inject('servers'));
  await cluster.startWorker();
});
afterAll(() => cluster.stop());
afterEach(() => expect(cluster.model.rejected).toEqual([]));

const prompt = (sessionId: string, content: string, more = {}) =>
  cluster.send(sessionId, { type: 'prompt', content, ...more });

/** `Hang` streams for ever, `Ask` needs an approval, and anything else is echoed. */
function useScript() {
  cluster.world.script = (request, { results }) => {
    const last = promptsOf(request).at(-1);
    if (last === 'Hang') return [unclosed('Hanging'), pause(never)];
    if (last === 'Ask' && results.length === 0) return [toolUse('guarded_write', {}, { id: 'call' })];
    return `Re ${last}`;
  };
}

async function expectEnd(watcher: Watcher, reasons: string[], transcript: string[]) {
  await expect.poll(() => watcher.results.map(({ reason }) => reason)).toEqual(reasons);
  await cluster.atRest(watcher.sessionId);
  expect(lines(watcher.view)).toEqual(transcript);
  expect(watcher.view.messages).toEqual((await storedView(cluster.store, watcher.sessionId)).messages);
}

async function begin(sessionId: string, first: 'Hang' | 'Ask') {
  useScript();
  const watcher = await cluster.watch(sessionId);
  await prompt(sessionId, first);
  await expect.poll(() => (first === 'Ask' ? watcher.view.approvals[0] : watcher.view.live)).toBeDefined();
  return watcher;
}

describe('a session on Temporal', () => {
  it("takes a note, settings and a host's output while it has no worker, and then compacts", async () => {
    const requests = [];
    cluster.world.script = (request) => (requests.push(request) === 1 ? [toolUse('ask', {}, { id: 'call' })] : 'Done.');
    const watcher = await cluster.watch('host');
    await prompt('host', 'Hi');
    await cluster.atRest('host');
    await cluster.send('host', { type: 'note', content: 'A VIP' });
    await cluster.send('host', { type: 'configure', model: 'claude-opus-5-6', tools: ['ask'] });
    await cluster.send('host', { type: 'respond', toolUseId: 'call', output: 'Order 42' });
    await expectEnd(watcher, ['completed'], ['> Hi', 'ask: done', 'Done.']);
    expect(requests[1].model).toBe('claude-opus-5-6');
    expect(JSON.stringify(requests[1].messages)).toMatch(/Order 42.*A VIP/);
    await cluster.send('host', { type: 'compact' });
    await cluster.atRest('host');
    await expect.poll(() => watcher.events.filter(({ trigger }) => trigger === 'manual')).toHaveLength(1);
    expect(await cluster.store.inbox.sessionWithWork(keyOf('host'))).toBeUndefined();
  });

  it('counts a prompt once, however often and whenever it is sent', async () => {
    useScript();
    const watcher = await cluster.watch('twice');
    await Promise.all([prompt('twice', 'Hi', { id: 'p' }), prompt('twice', 'Hi', { id: 'p' })]);
    await cluster.atRest('twice');
    await prompt('twice', 'Hi', { id: 'p' });
    await expectEnd(watcher, ['completed'], ['> Hi', 'Re Hi']);
  });

  it("takes any id and a prompt past Temporal's payload limit, and keeps both out of a short history", async () => {
    const sessionId = `secret\0\ud800${'i'.repeat(3_000_000)}`;
    const data = 'secret00'.repeat(600_000);
    cluster.world.script = () => reply('secret '.repeat(300), { deltaSize: 7, paceMs: 1 });
    const watcher = await cluster.watch(sessionId);
    const content = [
      { type: 'image' as const, source: { type: 'base64' as const, media_type: 'image/png' as const, data } },
    ];
    await cluster.send(sessionId, { type: 'prompt', content });
    await expectEnd(watcher, ['completed'], ['> ', 'secret '.repeat(300)]);
    expect(JSON.stringify(watcher.view.messages[0]).includes(data)).toBe(true);
    const { events } = await cluster.workflow(sessionId).fetchHistory();
    expect(events?.length).toBeLessThanOrEqual(20);
    const history = JSON.stringify(events, (key, value) => (key === 'data' ? atob(value) : value));
    expect(history).toContain('heartbeatTimeoutMs');
    expect(history).not.toContain('secret');
    expect(await cluster.sql('SELECT FROM $schema.commands WHERE command IS NOT NULL')).toEqual([]);
  });

  it('holds no worker while an approval waits, and lets a new prompt wait behind it', async () => {
    const watcher = await begin('approved', 'Ask');
    await cluster.atRest('approved');
    await prompt('approved', 'Next');
    await cluster.atRest('approved');
    expect(await loadSession(cluster.store, 'approved')).toMatchObject({ pendingApprovals: [{}], queue: [{}] });
    expect(cluster.writes.get('approved')).toBeUndefined();
    for (const _ of [1, 2]) await cluster.send('approved', { type: 'approve', toolUseId: 'call' });
    await expectEnd(
      watcher,
      ['completed', 'completed'],
      ['> Ask', 'guarded_write: done', 'Re Ask', '> Next', 'Re Next'],
    );
    expect(cluster.writes.get('approved')).toBe(1);
  });

  it.each([
    [{ type: 'deny', toolUseId: 'call' }, 'completed', ['Re Ask']],
    [{ type: 'abort' }, 'aborted_tools', []],
  ] as const)('runs no write after %j', async (command, reason, rest) => {
    const watcher = await begin(command.type, 'Ask');
    await cluster.atRest(command.type);
    await cluster.send(command.type, command);
    await expectEnd(watcher, [reason], ['> Ask', 'guarded_write: error', ...rest]);
    expect(watcher.view.approvals).toEqual([]);
    expect(cluster.writes.get(command.type)).toBeUndefined();
  });

  it('aborts a run in mid-stream, and holds the prompts behind it until it is told to continue', async () => {
    const watcher = await begin('held', 'Hang');
    await prompt('held', 'Next');
    await prompt('held', 'Gone', { uuid: 'gone' });
    await cluster.send('held', { type: 'abort' });
    await cluster.atRest('held');
    await cluster.send('held', { type: 'withdraw', uuid: 'gone' });
    await expectEnd(watcher, ['aborted_streaming'], ['> Hang', 'Hanging']);
    await cluster.send('held', { type: 'continue' });
    await expectEnd(watcher, ['aborted_streaming', 'completed'], ['> Hang', 'Hanging', '> Next', 'Re Next']);
  });

  it('does not let an abort reach a run that was asked for after it', async () => {
    const watcher = await begin('after', 'Hang');
    for (const _ of [1, 2]) await cluster.send('after', { type: 'abort' });
    await prompt('after', 'Next');
    await expectEnd(watcher, ['aborted_streaming', 'completed'], ['> Hang', 'Hanging', '> Next', 'Re Next']);
  });

  it('interrupts a run in mid-stream', async () => {
    const watcher = await begin('interrupted', 'Hang');
    await prompt('interrupted', 'Now', { delivery: 'interrupt' });
    await expectEnd(watcher, ['aborted_streaming', 'completed'], ['> Hang', 'Hanging', '> Now', 'Re Now']);
  });

  it('steers a run while its tool works', async () => {
    const tool = gate();
    cluster.world.onWrite = tool.pass;
    cluster.world.script = (request, { results }) =>
      results[0] ? `Re ${promptsOf(request).at(-1)}` : [toolUse('write')];
    const watcher = await cluster.watch('steered');
    await prompt('steered', 'Go');
    await expect.poll(() => tool.arrivals).toBe(1);
    await prompt('steered', 'Left', { delivery: 'steer' });
    await expect.poll(async () => (await loadSession(cluster.store, 'steered'))?.queue).toHaveLength(1);
    tool.open();
    await expectEnd(watcher, ['completed'], ['> Go', 'write: done', '> Left', 'Re Left']);
  });

  it('reports a failed run, and tries it again only when it is told to', async () => {
    let requests = 0;
    cluster.world.script = () => (requests++ === 0 ? faults.status(403, 'permission_error', 'No') : 'Yes');
    const watcher = await cluster.watch('failed');
    await prompt('failed', 'Go', { id: 'p' });
    await cluster.atRest('failed');
    await prompt('failed', 'Go', { id: 'p' });
    await expectEnd(watcher, ['error'], ['> Go']);
    await cluster.send('failed', { type: 'continue' });
    await expectEnd(watcher, ['error', 'completed'], ['> Go', 'Yes']);
  });

  it('starts a new history once many commands have made it long', async () => {
    const watcher = await begin('busy', 'Hang');
    for (let sent = 0; sent < 50; sent++) await cluster.send('busy', { type: 'deny', toolUseId: 'none' });
    await prompt('busy', 'Now', { delivery: 'interrupt' });
    await expectEnd(watcher, ['aborted_streaming', 'completed'], ['> Hang', 'Hanging', '> Now', 'Re Now']);
    expect((await cluster.workflow('busy').describe()).historyLength).toBeLessThan(50);
  });

  it('stores its work before a cancelled workflow closes, and goes on at the next command', async () => {
    const watcher = await begin('cancelled', 'Hang');
    await cluster.workflow('cancelled').cancel();
    await expect(cluster.atRest('cancelled')).rejects.toThrow('cancelled');
    expect(lines(await storedView(cluster.store, 'cancelled'))).toEqual(['> Hang', 'Hanging']);
    cluster.world.script = () => 'The rest';
    await cluster.send('cancelled', { type: 'continue' });
    await expectEnd(watcher, ['completed'], ['> Hang', 'Hanging', 'The rest']);
  });

  it('keeps its owner, gives it to each worker, and refuses the commands of another', async () => {
    cluster.world.script = (_, { results }) => (results[0] ? 'Done.' : [toolUse('guarded_write', {}, { id: 'call' })]);
    const intrude = () => cluster.send('owned', { type: 'approve', toolUseId: 'call' }, { owner: 'bob' });
    await cluster.send('owned', { type: 'prompt', content: 'Mine' }, { owner: 'ada\0' });
    await expect(intrude()).rejects.toThrow('belongs to another owner');
    await cluster.atRest('owned');
    await expect(intrude()).rejects.toThrow('belongs to another owner');
    const { sessions } = await listSessions(cluster.store, { owner: 'ada\0' });
    expect(sessions).toMatchObject([{ sessionId: 'owned', title: 'Mine', waiting: true }]);
    await cluster.send('owned', { type: 'approve', toolUseId: 'call' });
    await cluster.atRest('owned');
    expect(cluster.writes.get('owned of ada\0')).toBe(1);
    await expect(cluster.send('owned', { type: 'continue' }, { owner: '' })).rejects.toThrow('owner must be');
  });

  it.each(['Hang', 'Ask'] as const)(
    'stops for good when it is deleted after %s, whatever comes late',
    async (first) => {
      const sessionId = `deleted-${first}`;
      const watcher = await begin(sessionId, first);
      await prompt(sessionId, 'Next');
      await cluster.store.delete(sessionId);
      await expect.poll(() => String(watcher.error)).toContain('was deleted');
      await expect.poll(() => cluster.model.open).toBe(0);
      const late = [{ type: 'approve', toolUseId: 'call' }, { type: 'continue' }, { type: 'abort' }] as const;
      await cluster.sessions.runner.send({ sessionId, owner: 'ada' }, late);
      await cluster.atRest(sessionId);
      expect([await loadSession(cluster.store, sessionId), cluster.writes.get(sessionId)]).toEqual([
        undefined,
        undefined,
      ]);
      expect(await cluster.sessions.runner.isRunning(sessionId)).toBe(false);
    },
  );

  it.each(['Hang', 'Ask'] as const)('goes back to before the prompt %s, and takes another', async (first) => {
    const sessionId = `rewound-${first}`;
    const watcher = await begin(sessionId, first);
    const before = watcher.events[0].uuid;
    await cluster.send(sessionId, { type: 'rewind', before });
    await prompt(sessionId, 'Edited');
    await expectEnd(watcher, [expect.stringMatching(/^aborted/), 'completed'], ['> Edited', 'Re Edited']);
  });

  it("has a runner that waits for a command's effect, and knows whether a worker is on the session", async () => {
    const { runner } = cluster.sessions;
    const session = { sessionId: 'runner' };
    expect(await runner.isRunning('runner')).toBe(false);
    await cluster.store.inbox.post(session, [{ type: 'continue' }]);
    expect(await runner.isRunning('runner')).toBe(false);
    await begin('runner', 'Hang');
    await runner.send(session, [{ type: 'prompt', content: 'Next', uuid: 'next' }]);
    expect((await loadSession(cluster.store, 'runner'))?.queue).toMatchObject([{ uuid: 'next' }]);
    expect(await runner.isRunning('runner')).toBe(true);
    await cluster.workflow('runner').cancel();
    await expect(cluster.atRest('runner')).rejects.toThrow('cancelled');
    expect(await runner.isRunning('runner')).toBe(false);
  });

  it('has a runner through which a host hears of a refusal, however late the events are read', async () => {
    const chat = createChatHandlers({ runner: cluster.sessions.runner, authorize: () => undefined });
    const feeds = new Feeds(new Database(cluster.pool, cluster.name, { retryForMs: 0, prepare: false }), {});
    const read = feeds.read.bind(feeds);
    using _slow = vi
      .spyOn(Feeds.prototype, 'read')
      .mockImplementation(async (...args) => sleep(300, await read(...args)));
    const move = chat.command({ sessionId: 'no-playbook' }, { type: 'playbook', event: { type: 'go' } });
    await expect(move).rejects.toThrow('the agent has no playbook');
  });

  it('has a runner that says so when no worker comes', async () => {
    const client = { workflow: { signalWithStart: async () => {} } };
    const { runner } = sessionClient({ client, store: cluster.store, taskQueue: 'unheard' });
    using _timeout = vi.spyOn(AbortSignal, 'timeout').mockReturnValue(AbortSignal.abort());
    await expect(runner.send({ sessionId: 'alone' }, [{ type: 'continue' }])).rejects.toThrow('task queue "unheard"');
  });

  it.each([
    ['{"type":"prompt","content":" "}', '"content" is blank'],
    ['{"type":"close"}', '"type" must be one of'],
    ['{"type":"restore"}', '"type" must be one of'],
    ['{"type":"playbook"}', '"event" must be'],
    ['{"type":"abort","reason":"background"}', '"reason" must be user-cancel'],
    ['{"type":"approve"}', '"toolUseId" must be a string'],
  ])('refuses %s before it is sent', (json, problem) =>
    expect(cluster.send('refused', JSON.parse(json))).rejects.toThrow(problem),
  );
});
