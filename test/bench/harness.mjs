import { deepStrictEqual } from 'node:assert';
import { fork } from 'node:child_process';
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

/** Each contestant's median, in milliseconds, of `runs` interleaved runs after `warmUps` that do not count. */
export async function race(api, name, size, contestants, { runs, warmUps }) {
  const { clock = 'cpu', fresh, expected } = workloads[name];
  const workers = new Map();
  const times = contestants.map(() => []);
  for (let round = -warmUps; round < runs; round++) {
    for (const [at, contestant] of contestants.entries()) {
      if (!workers.has(contestant)) workers.set(contestant, (await start('worker.mjs', contestant)).child);
      const worker = workers.get(contestant);
      worker.send({ api: api.url, name, size });
      const result = await nextMessage(worker);
      deepStrictEqual(result.counts, expected(size), `${contestant} did not do the work of "${name}"`);
      if (round >= 0) times[at].push(result[clock]);
      if (fresh || warmUps === 0 || round === runs - 1) {
        worker.disconnect();
        workers.delete(contestant);
      }
    }
  }
  return times.map(median);
}

export const printRow = (cells) => console.log(`| ${cells.join(' | ')} |`);

export function printHeader(cells) {
  console.log();
  printRow(cells);
  printRow(cells.map(() => '---'));
}
