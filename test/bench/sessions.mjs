// Lists, and taking up long sessions, on each store.
import { equal } from 'node:assert';
import { execFileSync } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { listSessions } from 'agentchart';
import { startPostgres } from '../cluster/support/servers.ts';
import { median, printHeader, printRow } from './harness.mjs';
import { ask, openStore, ROUNDS_A_PROMPT, timed } from './sessions/session.mjs';

const OWN_SESSIONS = 100;
/** The live context grows and shrinks with compaction, so each figure is a median over prompts that span a cycle. */
const SAMPLES = 11;

const show = ({ cpu, wall }) => `${cpu.toFixed(1)} (${wall.toFixed(1)})`;
const medianOf = (times) => ({ cpu: median(times.map(({ cpu }) => cpu)), wall: median(times.map(({ wall }) => wall)) });

function inNewProcess(where, sessionId, prompt, ...flags) {
  const script = fileURLToPath(new URL('sessions/probe.mjs', import.meta.url));
  return JSON.parse(execFileSync(process.execPath, [...flags, script, JSON.stringify({ where, sessionId, prompt })]));
}

async function addSessions(store, from, to, ownerOf) {
  const ids = Array.from({ length: to - from }, (_, at) => from + at).values();
  async function work() {
    for (const n of ids) {
      const prompt = { uuid: `${n}`, content: [{ type: 'text', text: `Question ${n}` }], delivery: 'queue' };
      const entries = [
        { type: 'labelled', owner: ownerOf(n) },
        { type: 'queued', prompt },
      ];
      await store.append(`chat ${n}`, 0, { id: `${n}`, time: Date.now(), entries });
    }
  }
  await Promise.all(Array.from({ length: 8 }, work));
}

async function pageTime(store, options) {
  const times = [];
  for (let run = 0, cursor; run < 25; run++) {
    const { result, ...time } = await timed(() => listSessions(store, { ...options, cursor }));
    equal(result.sessions.length, 20);
    cursor = result.cursor;
    times.push(time);
  }
  return show(medianOf(times));
}

async function measureList(where) {
  await using opened = await openStore(where);
  const cells = [];
  // The owner's sessions are the oldest, which is the worst case for a scan.
  for (const [from, to] of [
    [0, 1_000],
    [1_000, 50_000],
  ]) {
    await addSessions(opened.store, from, to, (n) => (n < OWN_SESSIONS ? 'ann' : `user ${n % 2_500}`));
    cells.push(await pageTime(opened.store, { owner: 'ann' }));
  }
  return [...cells, await pageTime(opened.store, {})];
}

/** The two sessions take turns, so that both meet the same state of the machine. */
async function firstMessages(where, store, lengths) {
  const sessions = lengths.map((rounds) => ({ rounds, id: `${rounds} rounds`, samples: [] }));
  for (const { rounds, id } of sessions) {
    for (let done = 0; done < rounds; done += ROUNDS_A_PROMPT) await ask(store, id, 'work');
  }
  for (let sample = 0; sample < SAMPLES; sample++) {
    for (const { id, samples } of sessions) {
      // No other process can reach a store in memory.
      samples.push(
        where.kind === 'memory' ? { warm: await timed(() => ask(store, id, 'hi')) } : inNewProcess(where, id, 'hi'),
      );
      await ask(store, id, 'work');
    }
  }
  return sessions.map(({ samples }) => samples);
}

async function measureTakingUp(where) {
  await using opened = await openStore(where);
  const [short, long] = await firstMessages(where, opened.store, [300, 3_000]);
  return ['cold', 'warm'].flatMap((process) => {
    if (!short[0][process]) return ['', '', ''];
    const [a, b] = [short, long].map((samples) => medianOf(samples.map((sample) => sample[process])));
    return [show(a), show(b), (b.cpu / a.cpu).toFixed(2)];
  });
}

function measureLargeResults(where) {
  if (where.kind === 'memory') return ['', ''];
  inNewProcess(where, 'large', 'large', '--max-old-space-size=192');
  const { cold, heapMb } = inNewProcess(where, 'large', 'hi', '--max-old-space-size=192');
  return [show(cold), heapMb.toFixed(0)];
}

const TABLES = [
  {
    measure: measureList,
    header: ['A page of 20 (target: under 20 ms)', "One owner's, of 1,000", 'of 50,000', "Everyone's, of 50,000"],
  },
  {
    measure: measureTakingUp,
    header: [
      'First message (target: at most 1.5 apart)',
      'New process, 300 rounds',
      '3,000',
      'Ratio',
      'Warm process, 300',
      '3,000',
      'Ratio',
    ],
  },
  {
    measure: measureLargeResults,
    header: ['After sixty 5 MB results (target: works in a 192 MB heap)', 'First message', 'Heap, MB'],
  },
];

export async function measureSessions(_api, { only } = {}) {
  await using cleanUp = new AsyncDisposableStack();
  const dir = cleanUp.adopt(mkdtempSync(join(tmpdir(), 'agentchart-bench-')), (made) =>
    rmSync(made, { recursive: true }),
  );
  const kinds = ['memory', 'file', 'sqlite', 'postgres'].filter((kind) => only?.includes(kind) ?? true);
  const postgres = kinds.includes('postgres') && (await startPostgres().catch(({ message }) => console.log(message)));
  if (postgres) cleanUp.defer(() => postgres.stop());
  if (kinds.length > 0) console.log('\nMilliseconds of CPU in this process (and on the clock)');
  for (const { measure, header } of kinds.length > 0 ? TABLES : []) {
    printHeader(header);
    for (const kind of kinds.filter((name) => name !== 'postgres' || postgres)) {
      const name = `${kind}_${measure.name}`;
      printRow([kind, ...(await measure({ kind, name, path: join(dir, name), url: postgres?.url }))]);
    }
  }
}
