import { type ActorRefLike, type AnyActorRef, type AnyMachineSnapshot, type AnyStateMachine } from 'xstate';
import type { AgentContext } from '../../machines/agent/contract.ts';
import { agentMachine } from '../../machines/agent/machine.ts';
import type { CallContext } from '../../machines/tool-call/contract.ts';
import { toolCallMachine } from '../../machines/tool-call/machine.ts';
import type { TurnContext } from '../../machines/turn/contract.ts';
import { turnMachine } from '../../machines/turn/machine.ts';

export type MachineActor = AnyActorRef & { logic: AnyStateMachine };

export function isMachineActor(actor: ActorRefLike | undefined): actor is MachineActor {
  const logic = actor && 'logic' in actor ? actor.logic : undefined;
  return typeof logic === 'object' && logic !== null && 'root' in logic;
}

/** The nearest machine above an actor. Effects lie between, such as the tool that runs a sub-agent. */
export function machineAbove({ _parent: parent }: AnyActorRef): MachineActor | undefined {
  return !parent || isMachineActor(parent) ? parent : machineAbove(parent);
}

interface Contexts {
  agent: AgentContext;
  turn: TurnContext;
  toolCall: CallContext;
}

const CHARTS = { agent: agentMachine, turn: turnMachine, toolCall: toolCallMachine };

/** `provide` keeps a chart's config, whereas an id is something that a host's machine may share. */
export const runsChart = ({ logic }: MachineActor, chart: keyof Contexts): boolean =>
  logic.config === CHARTS[chart].config;

const OWN_CONFIGS = new Set<object>(Object.values(CHARTS).map(({ config }) => config));

export const runsOwnChart = ({ logic }: MachineActor): boolean => OWN_CONFIGS.has(logic.config);

/** The context of a snapshot, if it is one of that chart. */
export const contextOf = <TChart extends keyof Contexts>(
  snapshot: AnyMachineSnapshot,
  chart: TChart,
): Contexts[TChart] | undefined => (snapshot.machine.config === CHARTS[chart].config ? snapshot.context : undefined);
