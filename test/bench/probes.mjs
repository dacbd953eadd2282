import { deepStrictEqual, equal } from 'node:assert';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { createActor } from 'xstate';
import { createAgent, createClient, defineTool, query } from '../../dist/src/index.js';
import { fileStore } from '../../dist/src/node.js';
import { faults, pause, scriptedModel, thinking, toolUse, unclosed } from '../../dist/src/testing/index.js';
import { serve } from '../support/loopback.ts';
import { agentFor, checkResult, throughQuery } from './contestants/agent.mjs';
import { median, printRow } from './harness.mjs';
import { jobFor, workloads } from './workloads.mjs';

const [probe, api] = process.argv.slice(2);
const kB = (bytes) => `${(bytes / 1000).toFixed(bytes < 100_000 ? 1 : 0)} kB`;
const start = (agent, input) => createActor(agent, { input }).start();
const reader = (run) => defineTool({ name: 'read', inputSchema: { type: 'object' }, effect: 'read', run });

async function heap() {
  await sleep(20);
  globalThis.gc();
  return process.memoryUsage().heapUsed;
}

async function complete(actor, onEvent) {
  for await (const event of query(actor, 'Go')) await (event.type === 'result' ? checkResult(event) : onEvent?.(event));
}

const probes = {
  async manySessions() {
    const job = jobFor('text');
    const agent = agentFor(`${api}/text/1`, job);
    const used = async (count) => {
      const actors = Array.from({ length: count }, () => start(agent));
      for (const actor of actors) await complete(actor);
      return actors;
    };
    await used(500);
    const before = await heap();
    const actors = await used(10_000);
    const idle = await heap();

    const paced = jobFor('sessions');
    const streaming = agentFor(`${api}/sessions/1`, paced);
    const sessions = Promise.all(Array.from({ length: 1_000 }, () => throughQuery(start(streaming), paced.onText)));
    await sleep(2_000);
    const during = await heap();
    await sessions;
    deepStrictEqual(paced.counts, workloads.sessions.expected(1_000));
    printRow(['Heap of an idle session after one run, with 10,000 held', kB((idle - before) / actors.length)]);
    printRow(['Heap of a streaming session, with 1,000 beside those', kB((during - idle) / 1_000)]);
  },

  async manyRuns() {
    const model = scriptedModel(
      (request) => (request.messages.at(-1).content[0].text === 'Go' ? [toolUse('read')] : 'Done'),
      { keepRequests: false },
    );
    const actor = start(
      createAgent({
        model: 'm',
        client: model.client,
        tools: [reader(() => 'ok')],
        compaction: { threshold: 300 },
        contextWindow: 15_000,
      }),
    );
    const heaps = [];
    for (let run = 1; run <= 10_000; run++) {
      await complete(actor);
      if (run % 2_000 === 0) heaps.push(await heap());
    }
    const listeners = [...actor.eventListeners.values()].reduce((sum, { size }) => sum + size, actor.observers.size);
    const children = Object.values(actor.getSnapshot().children).filter(Boolean).length;
    printRow([
      'One actor over 10,000 runs: heap at every 2,000th',
      `${heaps.map((bytes) => (bytes / 1e6).toFixed(1)).join(', ')} MB; ${listeners} listeners, ${children} child`,
    ]);
  },

  async stalled() {
    const events = query(start(agentFor(`${api}/text/5000000`, jobFor('text'))), 'Go');
    while ((await events.next()).value.type !== 'stream_event');
    const before = await heap();
    await sleep(3_000);
    printRow(['Heap that a consumer holds by stalling for 3 s on a 25 MB reply', kB((await heap()) - before)]);
    await events.return();
  },

  async longRun() {
    const folder = mkdtempSync(join(tmpdir(), 'agentchart-bench-'));
    const marks = [];
    let round = 0;
    const script = async (_, { isSummary }) => {
      if (isSummary) return 'The summary.';
      if (++round % 500 === 0) marks.push({ cpu: process.cpuUsage(), heap: await heap() });
      return round < 2_000 ? [thinking('Next.'), toolUse('read', { round })] : 'Done';
    };
    const model = scriptedModel(script, { keepRequests: false, contextWindow: 15_000 });
    const tools = [reader(({ round }) => `Line ${round}.\n`.repeat(200))];
    await complete(
      start(
        createAgent({
          model: 'm',
          client: model.client,
          tools,
          store: fileStore(folder),
          contextWindow: 15_000,
          maxTurns: 2_000,
          maxRequests: 4_000,
        }),
      ),
    );
    rmSync(folder, { recursive: true });
    deepStrictEqual(model.rejected, []);
    const perRound = marks
      .slice(1)
      .map(({ cpu }, at) => ((cpu.user + cpu.system - marks[at].cpu.user - marks[at].cpu.system) / 500_000).toFixed(1));
    printRow([
      '2,000 rounds that compact, on the file store: heap at every 500th',
      `${marks.map(({ heap }) => (heap / 1e6).toFixed(1)).join(', ')} MB`,
    ]);
    printRow(['The same: CPU a round in the last three quarters, with the mock', `${perRound.join(', ')} ms`]);
  },

  async hugeResult() {
    const times = [];
    for (const megabytes of [1, 5, 50]) {
      const result = 'A line — of a log.\n'.repeat(megabytes * 50_000);
      const agent = createAgent({
        model: 'm',
        client: scriptedModel([[toolUse('read')], 'Done']).client,
        tools: [reader(() => result)],
      });
      const began = performance.now();
      await complete(start(agent));
      times.push(`${(performance.now() - began).toFixed(0)} ms`);
    }
    printRow(['A round with a result of 5 MB, and of 50 MB', times.slice(1).join(', ')]);
  },

  async recovery() {
    const [cuts, aborts] = [[], []];
    for (let run = 0; run < 101; run++) {
      let struck;
      const script = (_, { index }) => {
        if (index === 0) return faults.cut(['Half', toolUse('read'), pause(() => (struck = performance.now()))]);
        if (index === 1) cuts.push(performance.now() - struck);
        return index === 1 ? 'Done' : [toolUse('read'), unclosed('Half'), pause(60_000)];
      };
      const server = await serve(scriptedModel(script));
      const client = createClient({ apiKey: 'dummy', baseURL: server.baseURL });
      const actor = start(createAgent({ model: 'm', client, tools: [reader(() => 'ok')] }));
      await complete(actor);
      for await (const { event, reason } of query(actor, 'Go')) {
        if (event?.delta?.text) {
          struck = performance.now();
          actor.send({ type: 'abort' });
        } else if (reason) {
          aborts.push(performance.now() - struck);
          equal(reason, 'aborted_streaming');
        }
      }
      await server.close();
    }
    printRow(['From a cut to the next request, median of 101', `${median(cuts).toFixed(1)} ms`]);
    printRow(['From `abort` to `result`, median of 101', `${median(aborts).toFixed(1)} ms`]);
  },
};

await probes[probe]();
