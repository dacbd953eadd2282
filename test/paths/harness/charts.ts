import { agentMachine } from '../../../machines/agent/machine.ts';
import { toolCallMachine } from '../../../machines/tool-call/machine.ts';
import { turnMachine } from '../../../machines/turn/machine.ts';
import { handDriven } from './rig.ts';

/** The chart with every effect that it names driven by hand, and with the given charts as its children. */
function withoutEffects(chart, children = {}) {
  const actors = Object.keys(chart.implementations.actors).map((name) => [name, children[name] ?? handDriven(name)]);
  return chart.provide({ actors: Object.fromEntries(actors) });
}

const toolCall = withoutEffects(toolCallMachine);
const turn = withoutEffects(turnMachine, { toolCall });
const agent = withoutEffects(agentMachine, { turn });

export const charts = { toolCall, turn, agent };

const nodesUnder = (node) => [node, ...Object.values(node.states).flatMap(nodesUnder)];

export const nodes = Object.values(charts).flatMap((chart) => nodesUnder(chart.root));

export const nameOfNode = (node) => [node.machine.id, ...node.path].join('.');

/** Every transition that the charts declare, with its name. `transitions` includes `after`, `onDone` and `onError`. */
export const declared = new Map(
  nodes.flatMap((node) =>
    [...node.transitions, ['always', node.always ?? []]].flatMap(([event, branches]) =>
      branches.map((branch, at) => [branch, `${nameOfNode(node)} on ${event} #${at + 1}`]),
    ),
  ),
);
