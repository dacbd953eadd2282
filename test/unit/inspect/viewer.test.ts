import { agentTool, createAgent, memoryStore } from 'agentchart';
import { faults, pause, reply, scriptedModel, toolUse } from 'agentchart/testing';
import { startViewer } from 'agentchart/viewer';
import { describe, expect, it, vi } from 'vitest';
import { createActor, createMachine } from 'xstate';
import { MAX_SESSION_BYTES } from '../../../src/inspect/viewer/live/live-session.ts';
import { MAX_SESSIONS } from '../../../src/inspect/viewer/live/live-sessions.ts';
import { tool } from './bad-day.ts';
import { model, ofKind, open, until } from './feed.ts';
import { finish, story } from './story.ts';

const struck = (rows, isWanted) => rows.filter(isWanted).map(({ isRetracted }) => isRetracted === true);
const textsOf = (rows, wanted) => rows.filter(({ type }) => type === wanted).map(({ text }) => text);
const read = (run) => tool('read', run);
const litAtEnd = (rows) =>
  [...new Map(ofKind(rows, 'step').map(({ actor, active }) => [actor, active])).values()].flat();

describe('the server', () => {
  it('serves its page on 127.0.0.1 under a policy that allows nothing from elsewhere', async () => {
    const { viewer, ask } = await open();
    const { statusCode, headers, socket } = await ask('/');
    expect(viewer.url).toMatch(/^http:\/\/127\.0\.0\.1:\d+\/#[0-9a-f]{24}$/);
    expect([statusCode, socket.remoteAddress]).toEqual([200, '127.0.0.1']);
    expect(headers['content-security-policy']).toMatch(/^default-src 'none'; script-src 'self';/);
  });

  it('gives the feed only to a GET from its own origin with the key', async () => {
    const { ask, feed, port } = await open();
    const status = async (path, options?) => (await ask(path, options)).statusCode;
    const local = `localhost:${port}`;
    expect(await status(feed, { headers: { host: local, origin: `http://${local}` } })).toBe(200);
    for (const headers of [
      { host: `example.test:${port}` },
      { host: `localhost.example.test:${port}` },
      { origin: 'http://example.test' },
      { origin: 'http://127.0.0.1:1' },
      { origin: 'null' },
    ]) {
      expect([await status(feed, { headers }), await status('/', { headers })]).toEqual([403, 403]);
    }
    expect([await status('/events'), await status(`${feed}0`), await status('/events?key=%')]).toEqual([403, 403, 403]);
    expect([await status(feed, { method: 'POST' }), await status('/package.json')]).toEqual([405, 404]);
  });

  it('names a port that is taken or is no port', async () => {
    const { port } = await open();
    await expect(startViewer({ port: Number(port) })).rejects.toThrow(`cannot use port ${port}`);
    for (const bad of [-1, 1.5, 65_536, Number.NaN, 'socket']) {
      await expect(startViewer({ port: bad })).rejects.toThrow('a whole number from 0 to 65535');
    }
  });

  it('sends the last rows on closing, frees its port, and lets the agent go on', async () => {
    const { viewer, port, page, start } = await open();
    const seen = await page();
    const actor = start(['One', 'Two']);
    await finish(actor);
    await viewer.close();

    await until(() => textsOf(seen.rows, 'result').includes('completed'));
    expect(await finish(actor)).toMatchObject({ text: 'Two' });
    await (await startViewer({ port: Number(port) })).close();
  });
});

describe('a live session', () => {
  it('tells of states that last an instant, and of a read that starts while its reply streams', async () => {
    const { viewer, rows } = await open();
    const warn = vi.spyOn(console, 'warn');
    await finish(createActor(story(), { inspect: viewer.inspect }).start());

    const all = await rows();
    expect(litAtEnd(all)).toEqual(['agent.idle']);
    expect(ofKind(all, 'step').flatMap(({ active }) => active)).toEqual(
      expect.arrayContaining(['turn.discarding', 'turn.modelFallback']),
    );
    const lanes = ofKind(all, 'lane');
    const [asked, call] = lanes.slice(-3);
    expect(asked.segments.map(({ name }) => name)).toEqual(['waiting', 'thinking', 'input', 'text']);
    expect(call.segments.map(({ name }) => name)).toEqual(['queued', 'running']);
    expect(call.at).toBeLessThan(asked.endedAt);
    expect(lanes.filter(({ endedAt }) => !endedAt)).toEqual([]);
    expect(warn).not.toHaveBeenCalled();
  });

  it('shows a sub-agent under its parent, and never the context of an agent or a host', async () => {
    const { viewer, rows, page } = await open();
    const helper = createAgent({ model, client: scriptedModel(['Found it']).client });
    const tools = [agentTool({ name: 'helper', description: 'Helps', agent: helper })];
    const { client } = scriptedModel([[toolUse('helper', { prompt: 'Look' })], 'Done']);
    const input = { sessionId: 'top', context: { token: 'SECRET' } };
    const invoke = { id: 'agent', src: createAgent({ model, client, tools }), input };
    const machine = createMachine({ context: input, initial: 'on', states: { on: { invoke, meta: input } } });
    await finish(createActor(machine, { inspect: viewer.inspect }).start().getSnapshot().children.agent);

    const { heads } = (await page()).listing;
    expect(heads).toMatchObject([{ parent: 'top', title: 'Look', state: 'completed' }, { id: 'top' }]);
    const [child, parent] = [await rows(heads[0].id), await rows('top')];
    expect(textsOf(child, 'text')).toEqual(['Found it']);
    expect(ofKind(parent, 'chart')).toHaveLength(1);
    expect(JSON.stringify([heads, child, parent])).not.toContain('SECRET');
  });

  it('leaves nothing lit or running when the host stops an actor in a call', async () => {
    const { start, rows } = await open();
    const tools = [read(() => new Promise(() => setTimeout(() => actor.stop(), 5)))];
    const actor = start([[toolUse('read', {})]], { tools });
    await finish(actor);

    const all = await rows();
    expect(litAtEnd(all)).toEqual([]);
    expect(ofKind(all, 'lane').filter(({ endedAt }) => !endedAt)).toEqual([]);
    expect(all.find(({ of }) => of === 'call').outcome).toBe('unknown');
    expect(ofKind(all, 'run')).toMatchObject([{ outcome: 'unfinished' }]);
  });

  it.each([
    ['a cut', (call) => [faults.cut([call, pause(5)]), [call], 'Done']],
    ['an overload', (call) => [faults.errorEvent([call, pause(5)]), [call], 'Done']],
  ])('strikes only the discarded lane when the retry after %s repeats a call id', async (_, script) => {
    const { start, rows } = await open();
    await finish(start(script(toolUse('read', {}, { id: 'call_0' })), { tools: [read(() => 'ok')], retryDelayMs: 1 }));
    expect(struck(await rows(), ({ of }) => of === 'call')).toEqual([true, false]);
  });

  it('leaves the block that is streaming alone when a command is refused', async () => {
    const { start, rows } = await open();
    const actor = start([reply(['One block'], { deltaSize: 2, paceMs: 1 })]);
    const listener = actor.on('stream_event', ({ event }) => {
      if (event.type !== 'content_block_delta') return;
      listener.unsubscribe();
      actor.send({ type: 'prompt', content: ' ' });
    });
    await finish(actor);
    expect(struck(await rows(), ({ type }) => type === 'text')).toEqual([false]);
  });

  it('begins with what earlier actors stored, and tells each line once', async () => {
    const store = memoryStore();
    const earlier = createAgent({ model, client: scriptedModel(['One']).client, store });
    await finish(createActor(earlier, { input: { sessionId: 's' } }).start());
    const { start, rows } = await open();
    for (const answer of ['Two', 'Three']) {
      const actor = start([answer], { store }, { sessionId: 's' });
      await finish(actor);
      actor.stop();
    }
    expect(textsOf(await rows(), 'text')).toEqual(['One', 'Two', 'Three']);
  });

  it('drops the oldest sessions that are at rest and not shown, says so, and takes one back whole', async () => {
    const { start, page, rows } = await open();
    const [old, shown] = ['old', 'shown'].map((sessionId) => start(['One', 'Two'], {}, { sessionId }));
    await Promise.all([finish(old), finish(shown)]);
    const options = { tools: [read(() => 'ok')], canUseTool: () => 'ask' };
    start([[toolUse('read', {})]], options, { sessionId: 'waits' }).send({ type: 'prompt', content: 'Go' });
    const seen = await page({ session: 'shown' });
    await until(() => seen.listing.heads.some(({ state }) => state === 'waiting'));
    for (let at = 0; at < MAX_SESSIONS; at++) start([], {}, { sessionId: `${at}` });

    await until(() => seen.listing.dropped === 3);
    expect(seen.listing.heads.map(({ id }) => id).filter((id) => !/^\d/.test(id))).toEqual(['waits', 'shown']);
    await finish(old);
    expect(textsOf(await rows('old'), 'text')).toEqual(['One', 'Two']);
  });

  it('keeps whole texts up to a bound, says where it has dropped rows, and gives progress one line', async () => {
    const { start, page } = await open();
    const large = 'x'.repeat(MAX_SESSION_BYTES / 4);
    const chatty = read((_, { progress }) => {
      for (let step = 1; step <= 100; step++) progress(step);
      return 'y'.repeat(10_000);
    });
    const actor = start([[toolUse('read', {})], 'Done'], { tools: [chatty] });
    for (let count = 0; count < 5; count++) actor.send({ type: 'configure', instructions: large });
    actor.send({ type: 'configure', instructions: 'Be brief' });
    await finish(actor);

    const seen = await page();
    await until(() => textsOf(seen.rows, 'result').length > 0);
    expect(seen.firstKept).toBeGreaterThan(0);
    expect(textsOf(seen.rows, 'configure').join('').length).toBeLessThan(MAX_SESSION_BYTES);
    expect(textsOf(seen.rows, 'progress')).toEqual(['100']);
    expect(textsOf(seen.rows, 'tool_result')).toEqual(['y'.repeat(10_000)]);
  });
});
