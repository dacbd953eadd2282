// The CPU time that inspection adds to a run with a 1 MB history and 20,000 deltas:
// node --conditions=agentchart-source test/unit/inspect/measure.ts
import { setImmediate } from 'node:timers/promises';
import { createInspector } from '@statelyai/inspect';
import { createAgent, createClient } from 'agentchart';
import { inspectWith } from 'agentchart/inspect';
import { reply, scriptedModel } from 'agentchart/testing';
import { startViewer } from 'agentchart/viewer';
import { createActor } from 'xstate';
import { finish } from './story.ts';

const DELTAS = 20_000;
const WARM_UP = 3;
const ROUNDS = 21;
const model = 'claude-sonnet-5-6';
const answer = 'word'.repeat(DELTAS);

const messages = Array.from({ length: 200 }, (_, at) => ({
  role: at % 2 ? ('assistant' as const) : ('user' as const),
  content: 'text '.repeat(1_000),
}));

// The reply is made once, so that the fake server's work does not pad the baseline.
const recorded = await scriptedModel([reply([answer], { deltaSize: 4 })])
  .client.beta.messages.create({ model, max_tokens: 32_000, messages: messages.slice(0, 1), stream: true })
  .asResponse();
const events = (await recorded.text()).split(/(?<=\n\n)/);

function agentReading(eventsPerRead: number) {
  const chunks = Array.from({ length: Math.ceil(events.length / eventsPerRead) }, (_, at) =>
    Buffer.from(events.slice(at * eventsPerRead, (at + 1) * eventsPerRead).join('')),
  );
  async function* body() {
    for (const chunk of chunks) yield await setImmediate(chunk);
  }
  const fetch = async () => new Response(ReadableStream.from(body()), { headers: recorded.headers });
  return createAgent({ model, client: createClient({ apiKey: 'dummy', fetch }), contextWindow: 1_000_000 });
}

const viewer = await startViewer();
const inspectors = {
  none: undefined,
  'an empty function': () => {},
  inspectWith: inspectWith(createInspector({ send: (message) => void JSON.stringify(message) })),
  viewer: viewer.inspect,
};

const median = (values: number[]) => values.toSorted((a, b) => a - b)[values.length >> 1] ?? Number.NaN;

for (const eventsPerRead of [1, 100]) {
  const agent = agentReading(eventsPerRead);
  const series = Object.entries(inspectors).map(([name, inspect]) => ({ name, inspect, ms: [] as number[] }));
  for (let round = -WARM_UP; round < ROUNDS; round++) {
    for (const { inspect, ms } of round % 2 ? series : series.toReversed()) {
      const before = process.cpuUsage();
      const actor = createActor(agent, { inspect, input: { messages } }).start();
      const { text } = await finish(actor);
      actor.stop();
      const { user, system } = process.cpuUsage(before);
      if (text !== answer) throw new Error('The run did not give the whole answer.');
      if (round >= 0) ms.push((user + system) / 1_000);
    }
  }
  const baseline = median(series[0]?.ms ?? []);
  for (const { name, ms } of series) {
    const added = (100 * (median(ms) / baseline - 1)).toFixed(0);
    console.log(`${eventsPerRead} a read, ${name}: ${median(ms).toFixed(0)} ms, adds ${added}%`);
  }
}
await viewer.close();
