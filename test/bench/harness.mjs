import { deepStrictEqual } from 'node:assert';
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { workloads } from './workloads.mjs';

for (const name of Object.keys(process.env)) if (name.startsWith('ANTHROPIC_')) delete process.env[name];

const nextMessage = (child) =>
  new Promise((resolve, reject) => {
    const died = (code) => reject(new Error(`${child.spawnargs.at(-1)} exited with ${code}`));
    child.once('exit', died).once('message', (message) => {
      child.off('exit', died);
      resolve(message);
    });
  });

async function start(file, ...args) {
  const child = fork(new URL(file, import.meta.url), args);
  return { child, greeting: await nextMessage(child) };
}

export async function startApi() {
  const { child, greeting } = await start('api.mjs');
  return { url: greeting, stop: () => child.disconnect() };
}

export const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];

/** The times of `count` runs in one new process. */
async function runsOf(contestant, order, count) {
  const { clock = 'cpu', expected } = workloads[order.name];
  const { child } = await start('worker.mjs', contestant);
  const times = [];
  while (times.length < count) {
    child.send(order);
    const result = await nextMessage(child);
    deepStrictEqual(result.counts, expected(order.size), `${contestant} did not do the work of "${order.name}"`);
    times.push(result[clock]);
  }
  child.disconnect();
  await once(child, 'exit');
  return times;
}

/**
 * A contestant's runs follow each other with no pause. V8 discards the optimised code of a process that waits for some
 * seconds, so waiting for the others between runs would make a figure depend on how many contestants there are.
 */
async function heatOf(contestant, order, { runs, warmUps }) {
  if (!workloads[order.name].fresh) return median((await runsOf(contestant, order, warmUps + runs)).slice(warmUps));
  const times = [];
  while (times.length < runs) times.push(...(await runsOf(contestant, order, 1)));
  return median(times);
}

/** For each contestant, its median in each heat, in milliseconds. They take turns, and another one leads each heat. */
export async function race(api, name, size, contestants, options) {
  const times = contestants.map(() => []);
  for (let heat = 0; heat < options.heats; heat++) {
    for (const turn of contestants.keys()) {
      const at = (heat + turn) % contestants.length;
      times[at].push(await heatOf(contestants[at], { api: api.url, name, size }, options));
    }
  }
  return times;
}

export const printRow = (cells) => console.log(`| ${cells.join(' | ')} |`);

export function printHeader(cells) {
  console.log();
  printRow(cells);
  printRow(cells.map(() => '---'));
}
