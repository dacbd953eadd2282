import { describe, expect, it, vi } from 'vitest';
import { createActor } from 'xstate';
import { createAgent, loadSession, memoryStore, viewOf } from '../../src/index.ts';
import { pause, reply, type Script, toolUse, unclosed } from '../../src/testing/index.ts';
import { LISTENERS, twoServers } from './support/two-servers.ts';
import { gate, lines, never } from './support/watch.ts';

describe('a follower on another server', () => {
  it("gets the actor's events as they were, whatever their text and size, under any session id", async () => {
    const sessionId = `\0\ud800${'long'.repeat(10_000)}`;
    const text = `NUL \0 and more than a notification holds: ${'é'.repeat(100_000)}`;
    const { open, follow, expectLevel } = await twoServers([[toolUse('write')], reply(text, { deltaSize: 20_000 })]);
    const watcher = await follow(sessionId);
    const { actor } = await open(sessionId);
    const emitted: unknown[] = [];
    actor.on('*', (event) => emitted.push(event));
    actor.send({ type: 'prompt', content: 'Go \0' });
    await expectLevel(watcher, 1);
    expect(watcher.events).toEqual(emitted);
    expect(watcher.results[0]?.text).toBe(text);
  });

  it('that joins late gets earlier runs as a transcript, and the current one from its start', async () => {
    const middle = gate();
    const script = ['One.', ['Two.', toolUse('write')], [unclosed('Thr'), pause(middle.pass)]];
    const { open, follow, expectLevel } = await twoServers(script);
    const early = await follow();
    const { actor } = await open();
    actor.send({ type: 'prompt', content: 'First' });
    actor.send({ type: 'prompt', content: 'Second', uuid: 'second' });
    await expect.poll(() => early.view.live).toEqual({ kind: 'text', text: 'Thr' });
    const late = await follow();
    expect(late.view).toMatchObject({ ...early.view, result: undefined });
    expect(late.events).toEqual(early.events.filter(({ runId }) => runId === 'second'));
    actor.send({ type: 'abort' });
    await expectLevel(late, 1);
    expect(lines((await follow()).view)).toEqual(['> First', 'One.', '> Second', 'Two.', 'write: done', 'Thr']);
  });

  it('can begin with the last items of a transcript, and page back from them', async () => {
    const { open, follow, other } = await twoServers(['One.', 'Two.', ['Three.', pause(never)]]);
    const early = await follow();
    const { actor } = await open();
    for (const content of ['First', 'Second', 'Third']) actor.send({ type: 'prompt', content });
    await expect.poll(() => lines(early.view)).toContain('Three.');
    const { transcript, cursor } = await other.follow('s', { limit: 1 });
    expect(lines(viewOf(transcript))).toEqual(['> Second', 'Two.']);
    expect(lines(viewOf((await loadSession(other, 's', { cursor, limit: 9 })).transcript))).toEqual([
      '> First',
      'One.',
    ]);
  });

  it('is told to drop what a dead actor announced and never stored', async () => {
    const { open, follow, expectLevel } = await twoServers([['Lost.', unclosed('Lo'), pause(never)], 'Kept.']);
    const watcher = await follow();
    const { actor } = await open();
    actor.send({ type: 'prompt', content: 'Go', uuid: 'go' });
    await expect.poll(() => lines(watcher.view)).toEqual(['> Go', 'Lost.']);
    actor.stop();
    (await open()).actor.send({ type: 'continue' });
    await expectLevel(watcher, 1);
    expect(lines(watcher.view)).toEqual(['> Go', 'Kept.']);
    expect(new Set(watcher.events.map(({ runId }) => runId))).toEqual(new Set(['go']));
  });

  it('ends with the right transcript and one result, however far the journal was ahead of the feed', async () => {
    const script: Script = (_, { results }) =>
      reply(results.length > 0 ? 'Done.' : ['Two writes.', toolUse('write'), toolUse('write')], { paceMs: 5 });
    const { open, follow, expectLevel, pool } = await twoServers(script, { flushMs: 0 });
    const query = pool.query.bind(pool) as (statement: { text: string }) => Promise<unknown>;
    let batchesLeft = Infinity;
    vi.spyOn(pool, 'query').mockImplementation(((statement: { text: string }) =>
      statement.text.includes('WITH moved') && batchesLeft-- <= 0
        ? Promise.reject(new Error('Cut'))
        : query(statement)) as never);
    let cuts = 0;
    for (let wasCut = true; wasCut; cuts++) {
      const sessionId = `s${cuts}`;
      const watcher = await follow(sessionId);
      const { actor, publication } = await open(sessionId);
      batchesLeft = cuts;
      actor.on('result', () => actor.send({ type: 'close' }));
      actor.send({ type: 'prompt', content: 'Go', uuid: 'go' });
      await expect.poll(() => actor.getSnapshot().status).toBe('done');
      wasCut = (await Promise.allSettled([publication.done]))[0].status === 'rejected';
      batchesLeft = Infinity;
      await open(sessionId);
      await expectLevel(watcher, 1);
      const { usage } = actor.getSnapshot().context.run;
      expect(watcher.results).toMatchObject([{ runId: 'go', reason: 'completed', text: 'Done.', turnCount: 2, usage }]);
    }
    expect(cuts).toBeGreaterThan(2);
  });

  it('sees one run, one request and the whole usage across a handover', async () => {
    const { open, follow, expectLevel } = await twoServers([[toolUse('guarded', {}, { id: 'call' })], 'Done.']);
    const watcher = await follow();
    const first = await open();
    first.actor.on('approval_request', () => first.actor.send({ type: 'close' }));
    first.actor.send({ type: 'prompt', content: 'Go', uuid: 'go' });
    await first.publication.done;
    expect((await follow()).view).toMatchObject({ runId: 'go', approvals: [{ toolUseId: 'call' }] });
    const { actor } = await open();
    actor.on('approval_request', () => actor.send({ type: 'approve', toolUseId: 'call' }));
    actor.send({ type: 'continue' });
    await expectLevel(watcher, 1);
    const { usage } = actor.getSnapshot().context.session;
    expect(watcher.results).toMatchObject([{ runId: 'go', reason: 'completed', turnCount: 2, usage }]);
    expect(watcher.events.filter(({ type }) => type === 'approval_request')).toHaveLength(1);
  });

  it('sees an unfinished run end when a new prompt takes its place, but not when a command is refused', async () => {
    const { open, follow, expectLevel } = await twoServers([['Lost.', pause(never)], 'Kept.']);
    const watcher = await follow();
    const { actor } = await open();
    actor.send({ type: 'prompt', content: 'Old', uuid: 'old' });
    await expect.poll(() => lines(watcher.view)).toContain('Lost.');
    actor.send({ type: 'prompt', content: ' ', uuid: 'blank' });
    await expect.poll(() => watcher.results).toHaveLength(1);
    actor.stop();
    (await open()).actor.send({ type: 'prompt', content: 'New', uuid: 'new' });
    await expectLevel(watcher, 3);
    expect(watcher.results.map(({ runId, reason }) => `${runId} ${reason}`)).toEqual([
      'blank error',
      'old aborted_streaming',
      'new completed',
    ]);
  });

  it('hears nothing more from an actor that has lost the session', async () => {
    const middle = gate();
    const { open, follow, expectLevel } = await twoServers([[pause(middle.pass), 'Stale.'], 'Fresh.']);
    const watcher = await follow();
    const stale = await open();
    stale.actor.send({ type: 'prompt', content: 'Go' });
    await expect.poll(() => middle.arrivals).toBe(1);
    (await open()).actor.send({ type: 'continue' });
    await expectLevel(watcher, 1);
    middle.open();
    await expect(stale.publication.done).rejects.toThrow('changed by another actor');
    expect(lines((await follow()).view)).toEqual(['> Go', 'Fresh.']);
  });

  it('shares one LISTEN connection, misses nothing when it is lost, and gives it up at the end', async () => {
    const { open, follow, expectLevel, sql } = await twoServers(() => 'Hello.');
    const watchers = await Promise.all(['a', 'b', 'c'].map((id) => follow(id)));
    const actors = await Promise.all(watchers.map(({ sessionId }) => open(sessionId)));
    await expect.poll(() => sql(`SELECT pid ${LISTENERS}`)).not.toEqual([]);
    expect(await sql(`SELECT pg_terminate_backend(pid) ${LISTENERS}`)).toHaveLength(1);
    for (const { actor } of actors) actor.send({ type: 'prompt', content: 'Go' });
    for (const watcher of watchers) await expectLevel(watcher, 1);
    for (const watcher of watchers) watcher.stop();
    await expect.poll(() => sql(`SELECT pid ${LISTENERS}`)).toEqual([]);
  });

  it('opens no new connection for each short watch', async () => {
    const { owner, pool } = await twoServers([]);
    const removed = vi.fn();
    pool.on('remove', removed);
    for (const _ of [1, 2, 3]) {
      const watch = await owner.watch('s', { next() {}, error: removed, complete() {} });
      await watch.catchUp();
      watch.unsubscribe();
      await expect.poll(() => pool.totalCount - pool.idleCount).toBe(0);
    }
    expect(removed).not.toHaveBeenCalled();
  });

  it('keeps the events of an open run, cleans up those of a finished one, and tells whoever missed them', async () => {
    const { open, other, follow, sql } = await twoServers([[toolUse('guarded')], 'Done.'], { keepMs: 50 });
    const [waiting, slow] = [await follow('waiting'), await other.follow('finished')];
    (await open('waiting')).actor.send({ type: 'prompt', content: 'Go' });
    await expect.poll(() => waiting.view.approvals).toHaveLength(1);
    const { actor, publication } = await open('finished');
    actor.on('result', () => actor.send({ type: 'close' }));
    actor.send({ type: 'prompt', content: 'Go' });
    await publication.done;
    await expect.poll(() => sql('SELECT DISTINCT key FROM "$schema".batches')).toHaveLength(1);
    expect((await follow('waiting')).events).toEqual(waiting.events);
    await expect(slow.events.forEach(() => {})).rejects.toThrow('cleaned up before they were read');
  });

  it('gets an error when the session is deleted, which leaves no row behind', async () => {
    const { open, follow, expectLevel, owner, sql } = await twoServers(['Hello.']);
    const watcher = await follow();
    (await open()).actor.send({ type: 'prompt', content: 'Go' });
    await expectLevel(watcher, 1);
    await owner.inbox.post({ sessionId: 's' }, [{ type: 'continue' }]);
    await owner.delete('s');
    await expect.poll(() => String(watcher.error)).toContain('was deleted');
    const tables = ['sessions', 'records', 'feeds', 'batches', 'commands'];
    expect(await sql(tables.map((table) => `SELECT key FROM "$schema".${table}`).join(' UNION '))).toEqual([]);
  });
});

describe('publish', () => {
  it('refuses an actor that has been sent something, or that uses another store', async () => {
    const { owner, startActor, model } = await twoServers(['Hello.']);
    const busy = startActor();
    busy.send({ type: 'prompt', content: 'Go' });
    await expect(owner.publish(busy)).rejects.toThrow('in use already');
    const foreign = createActor(
      createAgent({ model: 'claude-sonnet-5-6', client: model.client, store: memoryStore() }),
    );
    await expect(owner.publish(foreign)).rejects.toThrow('does not use this store');
  });
});
