// One contestant on one workload, against a scripted model on loopback. It prints its score as JSON.
import { deepStrictEqual } from 'node:assert';
import { scriptedModel } from '../../../dist/src/testing/index.js';
import { serve } from '../../support/loopback.ts';
import { workloads } from './workloads.mjs';

const { contestant, name, size, defer } = JSON.parse(process.argv[2]);
const [file, variant] = contestant.split(':');
const { prepare } = await import(`./${file}.mjs`);
const { job, script, play, score, rateLimits } = workloads[name];
const model = scriptedModel(script(size, defer), { simulateCache: true, keepRequests: false, rateLimits });

const usages = [];
let firstAt;
const refusals = [];

/** The bill is read from the wire, so that no contestant reports its own. */
async function metered(url, init) {
  firstAt ??= performance.now();
  const response = await model.fetch(url, init);
  if (response.status === 429) refusals.push(performance.now());
  if (!response.ok) return response;
  const body = await response.text();
  usages.push(JSON.parse(/^data: (.*)/m.exec(body)[1]).message.usage);
  return new Response(body, response);
}

const server = await serve({ fetch: metered });
const outcomes = await play(await prepare(server.baseURL, job(size, defer), variant), size);
const seconds = (performance.now() - firstAt) / 1000;
const refusedAtOnce = refusals.filter((at) => at < refusals[0] + 1_000).length;
deepStrictEqual(model.rejected, []);
console.log(JSON.stringify({ ...score(usages, size, outcomes), seconds, refused: model.rateLimited, refusedAtOnce }));
process.exit();
