import * as fc from 'fast-check';
import { afterAll, expect, test } from 'vitest';
import { assign, createActor, createMachine, waitFor } from 'xstate';
import {
  createAgent,
  definePlaybook,
  defineTool,
  getPlaybookState,
  loadSession,
  memoryStore,
} from '../../src/index.ts';
import { flushSession } from '../../src/integration.ts';
import { faults, scriptedModel, toolUse } from '../../src/testing/index.ts';
import { runs, timeout } from './runs.ts';

const TOOLS = {
  read: { effect: 'read' },
  peek: { effect: 'read' },
  write: {},
  post: { concurrent: true },
  send: { concurrent: true },
  put: { effect: 'idempotent', concurrent: true },
  build: { background: true },
};
const NAMES = Object.keys(TOOLS);
const ENDINGS = ['done', 'error', 'unknown'];
const STATES = ['a', 'b', 'c', 'd'];

const eventsOf = (heard) => [
  ...heard.flatMap((name) => ['start', ...ENDINGS].map((what) => `tool.${name}.${what}`)),
  'go',
  'nudge',
];

const regionOf = (events) =>
  fc.record(
    Object.fromEntries(
      STATES.map((name) => [
        name,
        fc.record({
          tools: fc.subarray(NAMES),
          on: fc.dictionary(fc.constantFrom(...events), fc.constantFrom(...STATES), { maxKeys: 8 }),
        }),
      ]),
    ),
  );

const tables = fc.subarray(NAMES).chain((heard) =>
  fc.record({
    heard: fc.constant(heard),
    regions: fc.array(regionOf(eventsOf(heard)), { minLength: 1, maxLength: 2 }),
  }),
);

const call = fc.record({
  name: fc.constantFrom(...NAMES, 'go', 'nudge', 'nothing'),
  end: fc.constantFrom('returns', 'returns', 'waits', 'throws', 'crashes'),
});
const replies = fc.array(
  fc.record({ calls: fc.array(call, { minLength: 1, maxLength: 6 }), isCut: fc.constantFrom(false, false, true) }),
  { minLength: 2, maxLength: 8 },
);
const strikes = fc.array(
  fc.record({ after: fc.nat(12), what: fc.constantFrom('abort', 'crash', 'crash', 'handover', 'nudge', 'nudge') }),
  { maxLength: 6 },
);

/** Beside the random regions, one logs each event that it is told of, so that a lost or repeated one shows. */
function toPlaybook({ heard, regions }) {
  const log = assign({ log: ({ context, event }) => [...context.log, { type: event.type, n: event.input?.n ?? 0 }] });
  const toRegion = (states) => ({
    initial: 'a',
    states: Object.fromEntries(
      Object.entries(states).map(([name, { tools, on }]) => [name, { meta: { tools }, on: { ...on } }]),
    ),
  });
  const machine = createMachine({
    type: 'parallel',
    context: { log: [] },
    states: {
      ...Object.fromEntries(regions.map((states, at) => [`region${at}`, toRegion(states)])),
      logging: { on: Object.fromEntries(eventsOf(heard).map((type) => [type, { actions: log }])) },
    },
  });
  return definePlaybook({ machine, modelEvents: { go: { description: 'Go', inputSchema: { type: 'object' } } } });
}

/** Where the table says that these events lead. It shares nothing with the product. */
const follow = ({ regions }, log) =>
  regions.map((states) => log.reduce((name, { type }) => states[name].on[type] ?? name, 'a'));

const allows = (table, log, tool) =>
  follow(table, log).some((name, at) => table.regions[at][name].tools.includes(tool));

const tick = () => new Promise((resolve) => setTimeout(resolve));

/** Plays the replies on one session, through as many processes as there are crashes. */
async function play(table, script, planned) {
  const disk = memoryStore();
  const playbook = toPlaybook(table);
  const [pending, coming] = [[...script], [...planned]];
  const started = [];
  let serial = 0;
  let actor;
  let crash;
  const model = scriptedModel(() => {
    const { calls, isCut } = pending.shift() ?? {};
    const blocks = calls?.map(({ name, end }) => toolUse(name, { n: ++serial, end }));
    return isCut ? faults.cut([...blocks, 'And']) : (blocks ?? 'Done.');
  });
  const toTool = ([name, behaviour]) =>
    defineTool({
      name,
      inputSchema: { type: 'object' },
      ...behaviour,
      async run({ n, end }) {
        const run = { name, n, log: getPlaybookState(actor.getSnapshot()).context.log };
        started.push(run);
        // Not when it runs again, or the session would never get on.
        if (end === 'crashes' && started.filter((other) => other.n === n).length === 1) crash();
        if (end === 'waits') await tick();
        run.ending = end === 'throws' ? 'error' : 'done';
        if (end === 'throws') throw new Error('No.');
      },
    });

  let seen = 0;
  function start() {
    let isDead = false;
    const append = async (...args) => {
      await tick();
      return isDead ? new Promise(() => {}) : disk.append(...args);
    };
    const options = { client: model.client, playbook, tools: Object.entries(TOOLS).map(toTool), retryDelayMs: 0 };
    const agent = createAgent({ model: 'claude-opus-5-6', ...options, store: { ...disk, append } });
    const own = createActor(agent, { input: { sessionId: 'one' } }).start();
    crash = () => {
      isDead = true;
      queueMicrotask(() => own.stop());
    };
    own.on('*', ({ type }) => {
      if (isDead || type === 'stream_event' || coming.length === 0 || seen++ < coming[0].after) return;
      const { what } = coming.shift();
      seen = 0;
      if (what === 'nudge') own.send({ type: 'playbook', event: { type: 'nudge' } });
      if (what === 'abort') own.send({ type: 'abort' });
      if (what === 'handover') own.send({ type: 'close' });
      if (what === 'crash') crash();
    });
    return own;
  }

  actor = start();
  for (let tries = 0; ; tries++) {
    if (actor.getSnapshot().status !== 'active') actor = start();
    actor.send({ type: 'continue' });
    actor.send({ type: 'prompt', content: `Go on, ${tries}.` });
    const isAtRest = (snapshot) => ['idle', 'aborted', 'failed'].some((tag) => snapshot.hasTag(tag));
    const last = await waitFor(actor, isAtRest).catch(() => undefined);
    if (pending.length === 0 && last?.hasTag('idle') && actor.getSnapshot() === last && last.status === 'active') break;
  }
  await flushSession(actor);
  const live = getPlaybookState(actor.getSnapshot());
  actor.stop();
  const entries = (await disk.load('one')).flatMap((record) => record.entries);
  return { started, live, entries, stored: await loadSession(disk, 'one'), rejected: model.rejected };
}

const totals = { started: 0, refused: 0, unknown: 0 };

test('no tool starts in a state that does not allow it, and the stored state is the live one', {
  timeout,
}, async () => {
  const property = fc.asyncProperty(tables, replies, strikes, async (table, script, planned) => {
    const { started, live, entries, stored, rejected } = await play(table, script, planned);
    const { log } = live.context;
    expect(rejected).toEqual([]);
    expect(stored.playbook ?? { ...live, context: { log: [] } }).toEqual(live);
    expect(table.regions.map((_, at) => live.value[`region${at}`])).toEqual(follow(table, log));

    const calls = entries.flatMap((entry) => (entry.type === 'replied' ? entry.content : [])).filter((it) => it.input);
    const told = Map.groupBy(
      log.filter(({ n }) => n > 0),
      ({ n }) => n,
    );
    for (const [n, [first, last, ...more]] of told) {
      const { name } = calls.find(({ input }) => input.n === n);
      const endings = started.filter((run) => run.n === n).map(({ ending }) => ending);
      expect([first.type, more]).toEqual([`tool.${name}.start`, []]);
      expect(ENDINGS.map((what) => `tool.${name}.${what}`)).toContain(last.type);
      expect(allows(table, log.slice(0, log.indexOf(first)), name)).toBe(true);
      if (last.type.endsWith('done')) expect(endings).toContain('done');
      if (last.type.endsWith('error') && !TOOLS[name].effect) expect(endings).not.toContain('done');
    }
    for (const { name, n, log: seen } of started) {
      if (table.heard.includes(name)) expect(told.has(n)).toBe(true);
      else expect(allows(table, seen, name)).toBe(true);
    }
    const moves = entries.filter((entry) => entry.type === 'settled' && entry.result.content === 'Done.');
    expect(log.filter(({ type }) => type === 'go')).toHaveLength(moves.length);

    totals.started += started.length;
    totals.refused += JSON.stringify(entries).split('Not allowed').length - 1;
    totals.unknown += log.filter(({ type }) => type.endsWith('unknown')).length;
  });
  await fc.assert(property, runs(120));
});

afterAll(() => {
  // The runs must have met each case, or they would show nothing.
  for (const count of Object.values(totals)) expect(count).toBeGreaterThan(0);
});
