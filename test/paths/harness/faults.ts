import { and, not } from 'xstate';
import { declared, nameOfNode, nodes } from './charts.ts';

const nameOf = (used) => (typeof used === 'function' ? used.name : (used.type ?? used));

const place = (name, owner, field, broken, watched) => ({ name, owner, field, broken, watched });

function actionPlaces(where, owner, field, count = owner[field].length) {
  return owner[field].slice(0, count).map((action, at) =>
    place(
      `remove ${nameOf(action)} from ${where}`,
      owner,
      field,
      (actions) => actions.toSpliced(at, 1),
      (actions, probe) => [...actions, probe],
    ),
  );
}

function placesOfTransition([transition, where]) {
  const { guard } = transition;
  const watched = (current, probe) => and([probe, current]);
  return [
    ...(guard ? [place(`negate ${nameOf(guard)} in ${where}`, transition, 'guard', not, watched)] : []),
    ...(guard ? [place(`remove ${nameOf(guard)} from ${where}`, transition, 'guard', () => undefined, watched)] : []),
    ...actionPlaces(where, transition, 'actions'),
  ];
}

/** XState appends the actions that start and cancel a timer, so only as many count as the chart names. */
const placesOfNode = (node) =>
  ['entry', 'exit'].flatMap((field) =>
    actionPlaces(`the ${field} of ${nameOfNode(node)}`, node, field, [node.config[field] ?? []].flat().length),
  );

/** One fault for each use of an action, and two for each use of a guard. Built state nodes share nothing, even where their source does. */
export const faults = [...[...declared].flatMap(placesOfTransition), ...nodes.flatMap(placesOfNode)];

function whileChanged(changes, work) {
  const originals = changes.map(([{ owner, field }]) => owner[field]);
  for (const [{ owner, field }, change] of changes) owner[field] = change(owner[field]);
  try {
    return work();
  } finally {
    for (const [at, [{ owner, field }]] of changes.entries()) owner[field] = originals[at];
  }
}

export const withFault = (fault, work) => whileChanged([[fault, fault.broken]], work);

/** Runs `work` on sound charts that add a fault to `reached` whenever they pass its place. */
export function withProbes(reached, work) {
  const probe = (fault) => (current) => fault.watched(current, () => reached.add(fault));
  return whileChanged(
    faults.map((fault) => [fault, probe(fault)]),
    work,
  );
}
