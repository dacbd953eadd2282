import { setTimeout as sleep } from 'node:timers/promises';
import { createAgent, loadSession, memoryStore, query, renameSession } from 'agentchart';
import { fateOf, flushSession } from 'agentchart/integration';
import { fileStore } from 'agentchart/node';
import { faults, pause, reply, scriptedModel, toolUse } from 'agentchart/testing';
import { startViewer } from 'agentchart/viewer';
import { describe, expect, it } from 'vitest';
import { createActor, toPromise } from 'xstate';
import { supportDesk } from '../../../docs/examples/support-desk/agent.ts';
import { desk } from '../../../docs/examples/support-desk/playbook.ts';
import { COMPLAINT, PROTEST, script } from '../../../docs/examples/support-desk/script.ts';
import { synthesised } from '../../../machines/messages/results.ts';
import { badDay, REQUEST_ID, tool, WRONG_GUESS } from './bad-day.ts';
import { model, ofKind, open, until } from './feed.ts';
import { finish } from './story.ts';

const lanesOf = (rows) => ofKind(rows, 'lane').map(({ of, label, outcome }) => `${of} ${label}: ${outcome}`);
const linesOf = (rows) =>
  ofKind(rows, 'line').map(({ type, text, isRetracted }) => `${isRetracted ? '-' : ''}${type}: ${text}`);
const readOnly = ({ load, list }) => ({ load, list });

function begin(store, script, options = {}, sessionId = 's') {
  const agent = createAgent({ model, client: scriptedModel(script).client, store, retryDelayMs: 1, ...options });
  return createActor(agent, { input: { sessionId } }).start();
}

async function storedRows(script, options = {}, play = finish) {
  const store = memoryStore();
  await play(begin(store, script, options));
  return (await open({ store: readOnly(store) })).rows('s');
}

describe('a stored session', () => {
  it('tells the same story as the live one did', async () => {
    const store = memoryStore();
    const watching = await open();
    const results = await badDay({ store, inspect: watching.viewer.inspect, paceMs: 1 });
    const reading = await open({ store: readOnly(store) });
    const [live, stored] = [await watching.rows('bad-day'), await reading.rows('bad-day')];

    expect(lanesOf(stored)).toEqual([
      'request claude-opus-5-6: broken_stream',
      'call find_order: discarded',
      'request claude-opus-5-6: tool_use',
      'call find_order: done',
      'call search_logs: done',
      'request claude-opus-5-6: tool_use',
      'call ask_billing: done',
      'request claude-opus-5-6: overloaded',
      'wait backoff: over',
      'request claude-opus-5-6: overloaded',
      'wait backoff: over',
      'request claude-opus-5-6: overloaded',
      'request claude-sonnet-5-6: tool_use',
      'call refund: denied',
      'call ping_bank: timed out',
      'call read_ledger: failed',
      'request claude-sonnet-5-6: end_turn',
      'request claude-opus-5-6: rejected',
    ]);
    expect(lanesOf(live)).toEqual(lanesOf(stored));
    expect(linesOf(live).sort()).toEqual(linesOf(stored).sort());
    expect(linesOf(stored).filter((line) => /^-(text|tool_use)/.test(line))).toEqual([
      `-text: ${WRONG_GUESS}`,
      '-tool_use: find_order {"id":1041}',
      '-text: Let me also',
    ]);
    expect(stored.find(({ outcome }) => outcome === 'overloaded').error).toMatchObject({
      status: 529,
      requestId: REQUEST_ID,
    });
    expect(stored.filter(({ lostCache }) => lostCache)).toMatchObject([
      { label: 'claude-sonnet-5-6', lostCache: { why: 'the model changed' } },
    ]);

    const seen = await reading.page();
    await until(() => seen.listing.heads.every(({ state }) => state));
    const [head, child] = seen.listing.heads;
    const costs = ofKind(stored, 'lane').map(({ cost }) => cost?.costUsd ?? 0);
    expect(head).toMatchObject({ title: 'Why was order 1042 not refunded?', state: 'error' });
    expect(head.cost.output_tokens).toBe(results[0].usage.output_tokens);
    expect(head.cost.costUsd).toBeCloseTo(
      costs.reduce((sum, cost) => sum + cost),
      9,
    );
    expect(child).toMatchObject({ parent: 'bad-day', state: 'completed' });
    expect(stored.find(({ label }) => label === 'ask_billing').cost.costUsd).toBe(child.cost.costUsd);
  });

  it('has lanes for a summary, a refusal and the probes after a refused request', async () => {
    const summarised = await storedRows(
      (_, { isSummary }) => (isSummary ? 'A summary.' : 'A long answer. '.repeat(300)),
      {},
      async (actor) => {
        for (const prompt of ['One', 'Two', 'Three']) await finish(actor, prompt);
        const compacted = new Promise((resolve) => actor.on('result', resolve));
        actor.send({ type: 'compact' });
        await compacted;
      },
    );
    expect(lanesOf(summarised).at(-1)).toBe(`summary ${model}: end_turn`);
    expect(ofKind(summarised, 'run').at(-1).outcome).toBe('completed');

    const refused = await storedRows(() => reply(['No'], { stopReason: 'refusal' }));
    expect([lanesOf(refused)[0], linesOf(refused)[2]]).toEqual([`request ${model}: refusal`, '-text: No']);

    const probed = await storedRows([faults.status(400, 'invalid_request_error', 'Something is wrong')]);
    expect(lanesOf(probed)).toEqual([`request ${model}: rejected`, `probe ${model}: rejected`]);
  });

  it('has a lane for a wait for capacity', async () => {
    const store = memoryStore();
    const { client } = scriptedModel(() => [pause(20), 'Done'], { simulateCache: true });
    const agent = createAgent({ model, client, store, system: 'A long prefix. '.repeat(4_000) });
    await Promise.all(['a', 'b'].map((sessionId) => finish(createActor(agent, { input: { sessionId } }).start())));
    expect(lanesOf(await (await open({ store })).rows('b'))).toEqual([
      'wait capacity: over',
      `request ${model}: end_turn`,
    ]);
  });

  it('gives a background call one lane, with its real outcome', async () => {
    const tools = [
      tool('build', () => sleep(30).then(() => Promise.reject(new Error('No compiler'))), { background: true }),
    ];
    const rows = await storedRows((_, { index }) => (index === 0 ? [toolUse('build', {})] : 'Done'), { tools });
    expect(lanesOf(rows).filter((lane) => lane.startsWith('call'))).toEqual(['call build: failed']);
  });

  it('strikes what a rewind took back, once, and keeps what it cost', async () => {
    const rows = await storedRows(['One', 'Two', 'Three'], {}, async (actor) => {
      await finish(actor, 'First');
      const { runId } = await finish(actor, 'Second');
      actor.send({ type: 'rewind', before: runId });
      await finish(actor, 'Third');
    });
    expect(linesOf(rows).filter((line) => line.startsWith('-'))).toEqual(['-prompt: Second', '-text: Two']);
    expect(ofKind(rows, 'lane').filter(({ cost }) => cost.costUsd > 0)).toHaveLength(3);
  });

  it('is read before the rest of the list, if a page asks for it', async () => {
    const store = memoryStore();
    for (const id of ['wanted', 'newer', 'newest']) await finish(begin(store, ['Done'], {}, id));
    const steps = [];
    async function load(id, from) {
      steps.push(`begin ${id}`);
      await sleep(20);
      steps.push(`end ${id}`);
      return store.load(id, from);
    }
    const seen = await (await open({ store: { ...store, load } })).page({ session: 'wanted' });
    await until(() => seen.listing.heads.every(({ state }) => state === 'completed'));
    expect(steps.slice(0, 2)).toEqual(['begin wanted', 'end wanted']);
  });

  it.each([
    ['a crash', (actor) => actor.stop()],
    ['a handover', (actor) => (actor.send({ type: 'close' }), toPromise(actor))],
  ])('does not count the time between two actors as the time of a tool, after %s', async (_, leave) => {
    const store = memoryStore();
    const first = begin(store, [[toolUse('read', {})]], {
      tools: [tool('read', (_, { signal }) => sleep(60_000, '', { signal }))],
    });
    first.send({ type: 'prompt', content: 'Go' });
    await until(async () => JSON.stringify(await store.load('s')).includes('"replied"'));
    await leave(first);
    const leftAt = Date.now() + 1;
    await sleep(30);
    const watching = await open();
    const second = watching.start(['Done'], { store, tools: [tool('read', () => 'Read')] }, { sessionId: 's' });
    await Array.fromAsync(query(second));

    for (const rows of [await watching.rows('s'), await (await open({ store })).rows('s')]) {
      const { segments } = rows.find(({ of }) => of === 'call');
      expect(segments.map(({ name }) => name)).toEqual(['queued', 'running', 'unattended', 'running']);
      expect(segments[2].from).toBeLessThan(leftAt);
    }
  });

  it('names a rewind as the reason why less was read from the cache', async () => {
    const { client } = scriptedModel(() => 'A long answer. '.repeat(400), { simulateCache: true });
    const rows = await storedRows([], { client, system: 'Be kind. '.repeat(1_000) }, async (actor) => {
      await finish(actor, 'First');
      const { runId } = await finish(actor, 'Second');
      await finish(actor, 'Third');
      actor.send({ type: 'rewind', before: runId });
      await finish(actor, 'Fourth');
    });
    expect(rows.flatMap(({ lostCache }) => lostCache?.why ?? [])).toEqual(['the session was rewound']);
  });

  it('shows what a server tool was asked and what it found', async () => {
    const found = {
      type: 'web_search_result',
      title: 'Statecharts',
      url: 'https://example.test',
      encrypted_content: 'AAAA',
    };
    const rows = await storedRows([
      [
        { type: 'server_tool_use', id: 'srvtoolu_1', name: 'web_search', input: { query: 'harel' } },
        { type: 'web_search_tool_result', tool_use_id: 'srvtoolu_1', content: [found] },
        'Found it.',
      ],
    ]);
    expect(linesOf(rows).slice(2, 4)).toEqual([
      'server_tool_use: web_search {"query":"harel"}',
      'web_search_tool_result: {"content":[{"title":"Statecharts","url":"https://example.test"}]}',
    ]);
  });

  it('opens from format 1, with its calls, its tokens, its sub-agent and its open question', async () => {
    const family = await open({ store: fileStore('test/unit/store/fixtures/v1-family') });
    const seen = await family.page({ session: 's' });
    await until(() => seen.opened && seen.listing.heads.every(({ state }) => state));
    expect(seen.listing.heads.filter(({ parent }) => parent === 's')).toHaveLength(1);
    expect(lanesOf(seen.rows)).toEqual([
      expect.stringMatching(/^request .*: tool_use/),
      expect.stringMatching(/^call \w+: done/),
      expect.stringMatching(/^request .*: end_turn/),
    ]);
    expect(ofKind(seen.rows, 'lane')[0].cost.output_tokens).toBeGreaterThan(0);

    const asking = await (await open({ store: fileStore('test/unit/store/fixtures/v1-approval') })).page();
    await until(() => asking.listing.heads[0].state === 'waiting');
  });
});

describe('a playbook', () => {
  const movesIn = (rows) => {
    const [{ picture }] = ofKind(rows, 'chart');
    return rows
      .filter(({ chart }) => chart === 'playbook')
      .flatMap(({ edges = [] }) => edges.map((key) => picture.moves[key]));
  };

  it('is drawn and lit alike live and stored, and from its moves alone where there is no machine', async () => {
    const store = memoryStore();
    const watching = await open();
    const agent = supportDesk({ client: scriptedModel(script).client, pay() {}, store });
    const actor = createActor(agent, { inspect: watching.viewer.inspect, input: { sessionId: 's' } }).start();
    actor.on('approval_request', ({ toolUseId }) => actor.send({ type: 'approve', toolUseId }));
    for (const prompt of [COMPLAINT, PROTEST]) await finish(actor, prompt);
    actor.send({ type: 'playbook', event: { type: 'released' } });
    await flushSession(actor);

    const live = await watching.rows('s');
    expect(movesIn(live)).toEqual([
      'triage → billing on to_billing [isVerified]',
      'open → refunding on tool.refund.start [fitsOrder]',
      'refunding → settled on tool.refund.done',
      'helping → escalated on escalate',
      'escalated → settled on released [hasRefunded]',
    ]);
    expect(lanesOf(live)[1]).toBe('call refund: denied');
    expect(movesIn(await (await open({ store, playbook: desk })).rows('s'))).toEqual(movesIn(live));
    const seen = movesIn(await (await open({ store })).rows('s'));
    expect([seen.length, seen[0]]).toEqual([5, 'helping › triage → helping › billing › open on to_billing']);
  });
});

describe('a store', () => {
  it('is followed through a run, a new title, a deletion and a new start', async () => {
    const store = memoryStore();
    const seen = await (await open({ store: readOnly(store) })).page();
    const actor = begin(store, [[toolUse('read', {})], 'Done'], {
      tools: [tool('read', () => 'ok')],
      canUseTool: () => 'ask',
    });
    const asked = new Promise((resolve) => actor.on('approval_request', resolve));
    const ended = finish(actor);
    await until(() => seen.listing.heads[0]?.state === 'waiting');
    actor.send({ type: 'approve', toolUseId: (await asked).toolUseId });
    await ended;
    await renameSession(store, 's', 'Renamed');
    await until(() => seen.listing.heads[0].title === 'Renamed');
    expect(linesOf(seen.rows).slice(-2)).toEqual(['text: Done', 'result: completed']);

    await store.delete('s');
    await finish(begin(store, ['Anew']));
    await until(() => linesOf(seen.rows).includes('text: Anew'));
    expect(linesOf(seen.rows)).not.toContain('text: Done');
  });

  it('is listed a page at a time, and a session beyond that still opens', async () => {
    const store = memoryStore();
    for (const id of ['a', 'b', 'c', 'd']) await finish(begin(store, [id], {}, id));
    const seen = await (await open({ store })).page({ limit: '2', session: 'a' });
    await until(() => linesOf(seen.rows).includes('text: a'));
    expect([seen.listing.heads.map(({ id }) => id).sort(), seen.listing.more]).toEqual([['a', 'c', 'd'], 1]);
  });

  it('lists a parent with its sub-agent however old it is, and takes no session for one by its id alone', async () => {
    const store = memoryStore();
    await badDay({ store });
    await finish(begin(store, ['Done'], {}, 'bad-day/mine'));
    const seen = await (await open({ store })).page({ limit: '1', session: 'bad-day' });
    await until(() => seen.listing.heads.every(({ state }) => state));
    expect(seen.listing.heads.map(({ parent }) => parent)).toEqual([undefined, undefined, 'bad-day']);
  });

  it('keeps a page on the newest session while an older one goes on', async () => {
    const store = memoryStore();
    const older = begin(store, ['One', 'Two'], {}, 'older');
    await finish(older);
    await finish(begin(store, ['Done'], {}, 'newer'));
    const seen = await (await open({ store })).page();
    await until(() => seen.opened === 'newer');
    await finish(older);
    await until(() => seen.listing.heads[0].id === 'older');
    expect(linesOf(seen.rows)).toContain('text: Done');
  });

  it('has its failures named, and one damaged session hides no other', async () => {
    const store = memoryStore();
    for (const id of ['good', 'bad']) await finish(begin(store, ['Done'], {}, id));
    const load = (id, from) => (id === 'bad' ? Promise.reject(new Error('Line 3 is damaged')) : store.load(id, from));
    const seen = await (await open({ store: { ...store, load } })).page();
    await until(() => seen.listing.heads.every(({ state }) => state));
    expect(seen.listing.heads).toMatchObject([
      { state: 'unreadable', problem: 'Line 3 is damaged' },
      { state: 'completed' },
    ]);

    const down = await (await open({ store: { load, list: () => Promise.reject(new Error('No route')) } })).page();
    expect(down.listing.problem).toBe('No route');
    await expect(startViewer({ store: '.sessions' })).rejects.toThrow('must be a SessionStore');
  });
});

describe('marks', () => {
  const marksIn = (records) => records.flatMap(({ entries }) => entries.flatMap(({ marks = [] }) => marks));
  const holdsOnlyMarks = ({ entries }) => entries.every(({ type }) => type === 'traced');

  it('take no append of their own, and what they hold reaches no history or transcript', async () => {
    const store = memoryStore();
    await badDay({ store });
    expect((await store.load('bad-day')).filter(holdsOnlyMarks)).toEqual([]);
    expect(JSON.stringify(await loadSession(store, 'bad-day'))).not.toContain(WRONG_GUESS);
  });

  it('are stored at once before a long wait, with the key left out of the error', async () => {
    const store = memoryStore();
    const { client } = scriptedModel(() => faults.status(500, 'api_error', `Bad key ${client.apiKey}`));
    const actor = begin(store, [], { client, retryDelayMs: 60_000 });
    actor.send({ type: 'prompt', content: 'Go' });
    await until(async () => marksIn(await store.load('s')).some(({ type }) => type === 'retry'));
    actor.stop();
    const stored = JSON.stringify(await store.load('s'));
    expect([stored.includes('Bad key'), stored.includes(client.apiKey)]).toEqual([true, false]);
  });
});

it('knows what became of a call from each text that the loop answers it with', () => {
  const endings = Object.entries(synthesised)
    .filter(([name]) => name !== 'inBackground' && name !== 'ranBefore')
    .map(([name, text]) => [name, fateOf(typeof text === 'string' ? text : text('user-cancel'), true).ending]);
  expect(endings.filter(([, ending]) => ending === 'failed')).toEqual([]);
  expect(Object.fromEntries(endings)).toMatchObject({
    neverStarted: 'cancelled',
    interrupted: 'cancelled',
    outlived: 'unknown',
    denied: 'denied',
    notApproved: 'denied',
    unknownAfterCrash: 'unknown',
  });
  expect(fateOf(synthesised.interrupted('timeout', true), true)).toEqual({
    ending: 'timed out',
    effect: 'mayHaveActed',
  });
  expect(fateOf('Permission denied: /etc/shadow', true)).toEqual({ ending: 'failed' });
});
