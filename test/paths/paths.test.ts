import { describe, expect, it } from 'vitest';
import { createActor, createMachine } from 'xstate';
import { declared, nameOfNode, nodes } from './harness/charts.ts';
import { conflict, leavesItsRegion } from './harness/regions.ts';
import { replay } from './harness/replay.ts';
import { simplePaths, walk } from './harness/walk.ts';
import { scenarios } from './scenarios/all.ts';

const walks = new Map();

function walked(scenario) {
  if (!walks.has(scenario)) walks.set(scenario, walk(scenario));
  return walks.get(scenario);
}

const simplePathCounts = new Map();

describe.each(Object.entries(scenarios))('%s keeps the rules', (_, list) => {
  it.each(list)('on every edge of $name', (scenario) => {
    // The walk throws at the first broken rule, with the moves that led to it.
    expect(walked(scenario).taken.size).toBeGreaterThan(0);
  });

  for (const scenario of list.filter((it) => it.simplePaths)) {
    it(`on every simple path of ${scenario.name}`, () => {
      const paths = simplePaths(walked(scenario).graph);
      for (const [at, path] of paths.entries()) {
        const sharedWithLast = path.findIndex((move, step) => move !== paths[at - 1]?.[step]);
        expect(replay(scenario, path, sharedWithLast).played).toEqual(path);
      }
      simplePathCounts.set(scenario, paths.length);
    });
  }
});

const sum = (list, count) => list.reduce((total, item) => total + count(item), 0);

it('takes every transition that the charts declare', { timeout: 600_000 }, () => {
  const taken = new Set(Object.values(scenarios).flatMap((list) => list.flatMap((it) => [...walked(it).taken])));
  const covered = (transitions) => `${transitions.filter((it) => taken.has(it)).length}/${transitions.length}`;
  const lines = Object.entries(scenarios).map(([chart, list]) =>
    [
      `${chart}: ${covered([...declared.keys()].filter(({ source }) => source.machine.id === chart))} transitions`,
      `${list.length} scenarios`,
      `${sum(list, (it) => walked(it).states)} states`,
      `${sum(list, (it) => walked(it).paths)} edge paths`,
      `${sum(list, (it) => simplePathCounts.get(it) ?? 0)} simple paths`,
    ].join(', '),
  );
  // Reporters can hide what a passing test logs.
  process.stdout.write(`\n${lines.join('\n')}\ntransitions covered: ${covered([...declared.keys()])}\n`);
  expect([...declared].filter(([it]) => !taken.has(it)).map(([, name]) => name)).toEqual([]);
});

// XState settles conflicts between eventless transitions before it reports them, so no path could show one.
it('has no eventless transition that leaves a parallel region', () => {
  expect(nodes.filter(({ always }) => always?.some(leavesItsRegion)).map(nameOfNode)).toEqual([]);
});

it('sees a conflict when two regions leave on one event, and none when both stay', () => {
  const region = (exit) => ({ initial: 'one', states: { one: { on: { stay: 'two' } }, two: { on: { leave: exit } } } });
  const both = { type: 'parallel', states: { left: region('#chart.first'), right: region('#chart.second') } };
  const chart = createMachine({ id: 'chart', initial: 'both', states: { both, first: {}, second: {} } });
  const conflicts = {};
  const inspect = ({ type, event, _transitions }) => {
    if (type === '@xstate.microstep') conflicts[event.type] = conflict(_transitions);
  };
  const actor = createActor(chart, { inspect }).start();
  actor.send({ type: 'stay' });
  actor.send({ type: 'leave' });
  expect(conflicts).toEqual({ stay: false, leave: true });
});
