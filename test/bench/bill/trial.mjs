// One contestant on one workload, against a scripted model and on a simulated clock. It prints its score as JSON.
import { deepStrictEqual } from 'node:assert';
import { mock } from 'node:test';
import { scriptedModel } from '../../../dist/src/testing/index.js';
import { sleep, workloads } from './workloads.mjs';

/** Each way, on average. */
const NETWORK_MS = 25;
const TICK_MS = 2;

const { contestant, name, size, defer } = JSON.parse(process.argv[2]);
const [file, variant] = contestant.split(':');
const { prepare } = await import(`./${file}.mjs`);
const { job, script, play, score, rateLimits } = workloads[name];
const model = scriptedModel(script(size, defer), { simulateCache: true, keepRequests: false, rateLimits });

const usages = [];
const refusals = [];
const travel = () => sleep(NETWORK_MS * (0.5 + Math.random()));

/** The bill is read from the wire, so that no contestant reports its own. */
async function metered(url, init) {
  await travel();
  const response = await model.fetch(url, init);
  const body = await response.text();
  if (response.status === 429) refusals.push(Date.now());
  if (response.ok) usages.push(JSON.parse(/^data: (.*)/m.exec(body)[1]).message.usage);
  await travel();
  return new Response(body, response);
}

const start = await prepare(
  { baseURL: 'http://127.0.0.1', apiKey: 'dummy', fetch: metered },
  job(size, defer),
  variant,
);

// Time passes only when all work is done, so a busy machine changes no figure.
mock.timers.enable({ apis: ['setTimeout', 'Date'] });
performance.now = () => Date.now();
(function tick() {
  mock.timers.tick(TICK_MS);
  setImmediate(tick);
})();

const outcomes = await play(start, size);
deepStrictEqual(model.rejected, []);
const finished = outcomes?.filter(({ status }) => status === 'fulfilled').length;
const refusedAtOnce = refusals.filter((at) => at < 1_000).length;
const times = { seconds: Date.now() / 1000, refused: refusals.length, refusedAtOnce };
console.log(JSON.stringify({ ...score(usages, size, finished), ...times }));
process.exit();
