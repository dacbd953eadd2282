import { declared } from './harness/charts.ts';
import { faults, withFault, withProbes } from './harness/faults.ts';
import { replay } from './harness/replay.ts';
import { BrokenPath } from './harness/trial.ts';
import { walk } from './harness/walk.ts';
import { scenarios } from './scenarios/all.ts';

/** Most faults show on the first paths that reach them, so a few of each scenario are tried before any whole walk. */
const QUICK_TRIES = 5;

const [filter = ''] = process.argv.slice(2);
const all = Object.values(scenarios).flat();

/** For each fault, the scenarios that reach its place, with their first paths that do. */
const routes = new Map(faults.map((fault) => [fault, new Map()]));
const soundWalks = new Map();

const reached = new Set();
withProbes(reached, () => {
  for (const scenario of all) {
    const { taken, paths } = walk(scenario, (path) => {
      for (const fault of reached) {
        const known = routes.get(fault).get(scenario) ?? [];
        if (known.length < QUICK_TRIES) routes.get(fault).set(scenario, [...known, path]);
      }
      reached.clear();
    });
    soundWalks.set(scenario, { taken, paths });
  }
});

/** Only a broken rule or expectation counts as caught. Any other error is a fault of the tests, and ends the script. */
function verdictOn(fault) {
  const toWalk = [...routes.get(fault).keys()].toSorted((a, b) => soundWalks.get(a).paths - soundWalks.get(b).paths);
  try {
    for (const [scenario, paths] of routes.get(fault)) for (const path of paths) replay(scenario, path);
    const walks = new Map([...soundWalks, ...toWalk.map((scenario) => [scenario, walk(scenario)])]);
    const taken = new Set([...walks.values()].flatMap((it) => [...it.taken]));
    return [...declared.keys()].some((it) => !taken.has(it)) ? 'caught only by lost coverage' : 'survived';
  } catch (error) {
    if (error instanceof BrokenPath) return 'caught';
    throw new Error(`The path tests crashed on: ${fault.name}`, { cause: error });
  }
}

const planted = faults.filter(({ name }) => name.includes(filter));
const counts = { caught: 0, 'caught only by lost coverage': 0, survived: 0 };
for (const fault of planted) {
  const verdict = withFault(fault, () => verdictOn(fault));
  counts[verdict] += 1;
  if (verdict !== 'caught') console.log(`${verdict}: ${fault.name}`);
}

const guards = planted.filter(({ field }) => field === 'guard').length;
console.log(
  `faults planted: ${planted.length} (${planted.length - guards} actions removed, ${guards / 2} guards negated and removed)`,
);
for (const [verdict, count] of Object.entries(counts)) console.log(`${verdict}: ${count}`);
process.exitCode = counts.caught < planted.length || planted.length === 0 ? 1 : 0;
