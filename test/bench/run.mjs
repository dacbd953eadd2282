// npm run bench -- [bill | peers | ways | playbook | limits | sessions] [--workload text] [--only agent] [--heats 5] [--runs 7] [--warm-ups 2]
import { availableParallelism, cpus } from 'node:os';
import { parseArgs } from 'node:util';
import { startApi } from './harness.mjs';
import { workloads } from './workloads.mjs';

const many = { type: 'string', multiple: true };
const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    workload: many,
    only: many,
    heats: { type: 'string', default: '5' },
    runs: { type: 'string', default: '7' },
    'warm-ups': { type: 'string', default: '2' },
  },
});
const parts = {
  bill: async () => (await import('./bill.mjs')).compareBills,
  peers: async () => (await import('./peers.mjs')).comparePeers,
  ways: async () => (await import('./ways.mjs')).compareWays,
  playbook: async () => (await import('./playbook.mjs')).measurePlaybooks,
  limits: async () => (await import('./limits.mjs')).measureLimits,
  sessions: async () => (await import('./sessions.mjs')).measureSessions,
};

console.log(`Node ${process.versions.node}, ${availableParallelism()} cores of ${cpus()[0].model}`);
const api = await startApi();
const options = {
  chosen: values.workload,
  names: values.workload?.filter((name) => name in workloads) ?? Object.keys(workloads),
  only: values.only,
  heats: Number(values.heats),
  runs: Number(values.runs),
  warmUps: Number(values['warm-ups']),
};
for (const part of positionals.length > 0 ? positionals : Object.keys(parts)) await (await parts[part]())(api, options);
api.stop();
