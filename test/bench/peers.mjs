import { printHeader, printRow, race } from './harness.mjs';
import { workloads } from './workloads.mjs';

const CONTESTANTS = {
  runner: 'SDK runner',
  agent: '`createClient`',
  'agent:stock': 'Stock client',
  ai: '`ai`',
  floor: 'Floor',
};

export async function comparePeers(api, { names, only, ...rounds }) {
  const contestants = Object.keys(CONTESTANTS).filter((name) => name === 'runner' || !only || only.includes(name));
  printHeader(['Workload', ...contestants.map((name) => CONTESTANTS[name])]);
  for (const name of names) {
    const { size, title, clock = 'cpu' } = workloads[name];
    const [peer, ...others] = await race(api, name, size, contestants, rounds);
    const cells = others.map((ms) => `${ms.toFixed(0)} ms, ${(ms / peer).toFixed(2)}`);
    printRow([`${title(size)}${clock === 'wall' ? ', wall time' : ''}`, `${peer.toFixed(0)} ms`, ...cells]);
  }
}
