import { once } from 'node:events';
import { request } from 'node:http';
import { createInterface } from 'node:readline';
import { agentTool, createAgent, defineTool } from 'agentchart';
import { faults, pause, reply, scriptedModel, toolUse } from 'agentchart/testing';
import { startViewer } from 'agentchart/viewer';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { createActor } from 'xstate';
import { MAX_ROWS, MAX_SESSIONS } from '../../../src/inspect/viewer/board.ts';
import { finish, story } from './story.ts';

const model = 'claude-sonnet-5-6';

async function open() {
  const viewer = await startViewer();
  onTestFinished(viewer.close);
  const { origin, hash, port } = new URL(viewer.url);
  const feed = `/events?key=${hash.slice(1)}`;
  const ask = async (path, options = {}) => (await once(request(origin + path, options).end(), 'response'))[0];
  const batches = async () => createInterface(await ask(feed))[Symbol.asyncIterator]();
  return {
    viewer,
    port,
    feed,
    ask,
    batches,
    rows: async () => JSON.parse((await (await batches()).next()).value.slice('data: '.length)).rows,
    start: (script, options = {}, input = {}) =>
      createActor(createAgent({ model, client: scriptedModel(script).client, ...options }), {
        inspect: viewer.inspect,
        input,
      }).start(),
  };
}

const ofKind = (rows, kind) => rows.filter((row) => row.kind === kind);
const struck = (rows, isWanted) =>
  rows
    .filter(isWanted)
    .sort((a, b) => a.order - b.order)
    .map((row) => ofKind(rows, 'retraction').some(({ subject }) => subject === row.subject));
const read = (run) =>
  defineTool({ name: 'read', description: 'Read', inputSchema: { type: 'object' }, effect: 'read', run });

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
    const { viewer, port, batches, start } = await open();
    const lines = await batches();
    const actor = start(['One', 'Two']);
    await finish(actor);
    await viewer.close();

    let received = '';
    for await (const line of lines) received += line;
    expect(received).toContain('completed after 1 turn');
    expect(await finish(actor)).toMatchObject({ text: 'Two' });
    await (await startViewer({ port: Number(port) })).close();
  });
});

describe('the feed', () => {
  it('tells of states that last an instant, and of a read that starts while its reply streams', async () => {
    const { viewer, rows } = await open();
    const warn = vi.spyOn(console, 'warn');
    await finish(createActor(story(), { inspect: viewer.inspect }).start());

    const all = await rows();
    const [session] = ofKind(all, 'session');
    expect(session.active).toEqual(['agent', 'agent.idle']);
    expect(Object.keys(session.visits)).toEqual(
      expect.arrayContaining(['turn.discarding', 'turn.modelFallback', 'turn.discarding:turn.modelFallback']),
    );
    const lanes = ofKind(all, 'lane').sort((a, b) => a.order - b.order);
    const [asked, call] = lanes.slice(-3);
    expect(asked.segments.map(({ name }) => name)).toEqual(['waiting', 'thinking', 'tool_use', 'text']);
    expect(call.segments.map(({ name }) => name)).toEqual(expect.arrayContaining(['validating', 'active']));
    expect(call.segments[0].from).toBeLessThanOrEqual(asked.endedAt);
    expect(lanes.filter(({ endedAt }) => !endedAt)).toEqual([]);
    expect(warn).not.toHaveBeenCalled();
  });

  it('shows a sub-agent as a session of its own, and never input.context', async () => {
    const { start, rows } = await open();
    const agent = createAgent({ model, client: scriptedModel(['Found it']).client });
    const tools = [agentTool({ name: 'helper', description: 'Helps', agent })];
    await finish(start([[toolUse('helper', { prompt: 'Look' })], 'Done'], { tools }, { context: { token: 'SECRET' } }));

    const all = await rows();
    const child = ofKind(all, 'session').find(({ isSubagent }) => isSubagent);
    const texts = ofKind(all, 'entry').filter(({ session, type }) => session === child.session && type === 'text');
    expect(ofKind(all, 'session')).toHaveLength(2);
    expect(texts.map(({ text }) => text)).toEqual(['Found it']);
    expect(JSON.stringify(all)).not.toContain('SECRET');
  });

  it('leaves nothing lit or running when the host stops an actor in a call', async () => {
    const { start, rows } = await open();
    const tools = [read(() => new Promise(() => queueMicrotask(() => actor.stop())))];
    const actor = start([[toolUse('read', {})]], { tools });
    await finish(actor);

    const all = await rows();
    expect(ofKind(all, 'session')[0].active).toEqual([]);
    expect(ofKind(all, 'lane').filter(({ endedAt }) => !endedAt)).toEqual([]);
    expect(ofKind(all, 'lane').find(({ of }) => of === 'call').outcome).toBe('stopped');
  });

  it.each([
    ['a cut', (call) => [faults.cut([call, pause(5)]), [call], 'Done']],
    ['an overload', (call) => [faults.errorEvent([call, pause(5)]), [call], 'Done']],
  ])('strikes only the discarded lane when the retry after %s repeats a call id', async (_, script) => {
    const { start, rows } = await open();
    await finish(start(script(toolUse('read', {}, { id: 'call_0' })), { tools: [read(() => 'ok')], retryDelayMs: 1 }));
    expect(struck(await rows(), ({ of }) => of === 'call')).toEqual([true, false]);
  });

  it('strikes the lane of a refused reply', async () => {
    const { start, rows } = await open();
    await finish(start([reply(['No'], { stopReason: 'refusal' })]));
    expect(struck(await rows(), ({ of }) => of === 'request')).toEqual([true]);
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

  it('keeps only the latest sessions', async () => {
    const { start, rows } = await open();
    const ids = Array.from({ length: MAX_SESSIONS + 3 }, (_, at) => `session-${at}`);
    for (const sessionId of ids) start([], {}, { sessionId });
    expect(ofKind(await rows(), 'session').map(({ label }) => label)).toEqual(ids.slice(3));
  });

  it('keeps the latest rows of a long session, cuts long text, and gives progress one line', async () => {
    const { start, rows } = await open();
    const blocks = Array.from({ length: MAX_ROWS + 50 }, (_, at) => `Block ${at}`);
    const chatty = read((_, { progress }) => {
      for (let step = 1; step <= 100; step++) progress(step);
      return 'x'.repeat(10_000);
    });
    await finish(start([[...blocks, toolUse('read', {})], 'Done'], { tools: [chatty] }));

    const all = await rows();
    const texts = (wanted) => all.filter(({ type }) => type === wanted).map(({ text }) => text);
    expect(all).toHaveLength(MAX_ROWS);
    expect(ofKind(all, 'session')).toHaveLength(1);
    expect(texts('text').at(-1)).toBe('Done');
    expect(texts('progress')).toEqual(['100']);
    expect(texts('tool_result')).toEqual([`${'x'.repeat(2_000)}…`]);
  });
});
