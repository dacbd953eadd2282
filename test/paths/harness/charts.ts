import { queryMachine } from '../../../machines/query/machine.ts';
import { agentFrom, configOf, createAgent } from '../../../src/agent/create-agent.ts';
import { effects } from '../../../src/agent/effects.ts';
import { agentLink } from '../../../src/query/agent-link.ts';
import { handDriven } from './rig.ts';

const actors = Object.fromEntries(Object.keys(effects).map((name) => [name, handDriven(name)]));
const agent = createAgent({ model: 'main' }).provide({ actors });
const { turn } = agent.implementations.actors;
const { toolCall } = turn.implementations.actors;

export const charts = { toolCall, turn, agent, query: queryMachine.provide({ actors: { agent: agentLink } }) };

/** That agent with other options. Another `provide` would build other state nodes, with none of the planted faults. */
export const agentWith = (options) => agentFrom(configOf(agent, 'agent').with({}, options));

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
