import { deepStrictEqual } from 'node:assert';
import { execFile } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { median, printHeader, printRow, race } from './harness.mjs';
import { workloads } from './workloads.mjs';

const WAYS = {
  query: '`query`',
  on: '`actor.on`',
  observe: '`observe`',
  view: '`reduceView`',
  web: 'The web stream',
  store: 'The file store',
  inspector: 'The inspector attached',
};
const SIZES = { text: [13_000, 130_000], input: [70_000, 700_000], rounds: [30, 300] };

const cell = ([small, large]) => `${small.toFixed(0)} ms, ${large.toFixed(0)} ms (×${(large / small).toFixed(1)})`;

/** The whole process counts here, its start included. */
async function commandCpu(api, size, folder) {
  const main = fileURLToPath(new URL('../../dist/src/cli/main.js', import.meta.url));
  const report = 'data:text/javascript,process.on("exit",()=>console.error(JSON.stringify(process.cpuUsage())))';
  const args = ['--import', report, main, '-p', 'Go', '--output-format', 'stream-json', '--session-dir', folder];
  const env = { ...process.env, ANTHROPIC_API_KEY: 'dummy', ANTHROPIC_BASE_URL: `${api.url}/text/${size}` };
  const running = promisify(execFile)(process.execPath, args, { env, maxBuffer: 2 ** 28 });
  running.child.stdin.end();
  const { stdout, stderr } = await running;
  deepStrictEqual(JSON.parse(stdout.trim().split('\n').at(-1)).text.length, workloads.text.expected(size).characters);
  const { user, system } = JSON.parse(stderr.trim().split('\n').at(-1));
  return (user + system) / 1000;
}

export async function compareWays(api, rounds) {
  const contestants = Object.keys(WAYS).map((way) => `ways:${way}`);
  const columns = [];
  for (const [name, sizes] of Object.entries(SIZES)) {
    const times = [];
    for (const size of sizes) times.push(await race(api, name, size, contestants, rounds));
    columns.push(contestants.map((_, at) => cell(times.map((row) => median(row[at])))));
  }
  printHeader([
    'Way in',
    ...Object.entries(SIZES).map(([name, [small]]) => `${workloads[name].title(small)}, and ten times that`),
  ]);
  for (const [at, title] of Object.values(WAYS).entries()) printRow([title, ...columns.map((column) => column[at])]);

  const folder = mkdtempSync(join(tmpdir(), 'agentchart-bench-'));
  const times = SIZES.text.map(() => []);
  for (let run = 0; run < rounds.runs; run++) {
    for (const [at, size] of SIZES.text.entries()) times[at].push(await commandCpu(api, size, folder));
  }
  rmSync(folder, { recursive: true });
  printRow(["The command's `stream-json`, with its start", cell(times.map(median)), '', '']);
}
