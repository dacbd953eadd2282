import { median, printHeader, printRow, race } from './harness.mjs';
import { workloads } from './workloads.mjs';

const CONTESTANTS = {
  runner: 'SDK runner',
  agent: '`createClient`',
  'agent:stock': 'Stock client',
  ai: '`ai`',
  floor: 'Floor',
};

function cell(times, peerTimes) {
  const ratios = times.map((ms, heat) => ms / peerTimes[heat]);
  const range = `${Math.min(...ratios).toFixed(2)}-${Math.max(...ratios).toFixed(2)}`;
  return `${median(times).toFixed(0)} ms, **${median(ratios).toFixed(2)}** (${range})`;
}

export async function comparePeers(api, { names, only, ...rounds }) {
  const contestants = Object.keys(CONTESTANTS).filter((name) => name === 'runner' || !only || only.includes(name));
  printHeader(['Workload', ...contestants.map((name) => CONTESTANTS[name])]);
  for (const name of names) {
    const { size, title, clock = 'cpu' } = workloads[name];
    const [peer, ...others] = await race(api, name, size, contestants, rounds);
    const cells = others.map((times) => cell(times, peer));
    printRow([`${title(size)}${clock === 'wall' ? ', wall time' : ''}`, `${median(peer).toFixed(0)} ms`, ...cells]);
  }
}
