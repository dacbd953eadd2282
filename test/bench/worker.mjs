// One contestant in a process of its own, so that no other's garbage or compiled code counts for it.
import { jobFor, workloads } from './workloads.mjs';

const [file, variant] = process.argv[2].split(':');
const began = performance.now();
const { prepare } = await import(`./contestants/${file}.mjs`);
const importMs = performance.now() - began;

async function measure({ api, name, size }) {
  const job = jobFor(name);
  const [cpuBefore, wallBefore] = [process.cpuUsage(), performance.now()];
  const session = await prepare(`${api}/${name}/${size}`, job, variant);
  await Promise.all(Array.from({ length: workloads[name].sessions?.(size) ?? 1 }, session));
  const { user, system } = process.cpuUsage(cpuBefore);
  const wall = performance.now() - wallBefore + (workloads[name].fresh ? importMs : 0);
  return { cpu: (user + system) / 1000, wall, counts: job.counts };
}

process.on('message', async (order) => process.send(await measure(order)));
process.on('disconnect', () => process.exit());
process.send('ready');
