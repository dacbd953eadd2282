import { type AnyStateMachine, isMachineSnapshot } from 'xstate';
import type { AgentChartEvent } from '../../machines/agent/contract.ts';
import { agentMachine } from '../../machines/agent/machine.ts';
import type { CallContext, CallEvent } from '../../machines/tool-call/contract.ts';
import { toolCallMachine } from '../../machines/tool-call/machine.ts';
import type { TurnContext, TurnEvent } from '../../machines/turn/contract.ts';
import { turnMachine } from '../../machines/turn/machine.ts';
import type { AgentSnapshot } from './create-agent.ts';

/** What an agent, its turns and their calls send each other. */
export type ChartEvent = AgentChartEvent | TurnEvent | CallEvent;
export type TurnState = Pick<TurnContext, 'model' | 'purpose' | 'retries' | 'failure' | 'reply' | 'calls'>;
export type CallState = Pick<CallContext, 'call' | 'traits' | 'approval' | 'outcome' | 'cause'>;

/** `provide` keeps a chart's config, whereas an id is something that a host's machine may share. */
const contextIn = (snapshot: unknown, { config }: AnyStateMachine) =>
  isMachineSnapshot(snapshot) && snapshot.machine.config === config ? snapshot.context : undefined;

export const isAgentSnapshot = (snapshot: unknown): snapshot is AgentSnapshot =>
  contextIn(snapshot, agentMachine) !== undefined;

/** `undefined` for a snapshot that is not a turn's. */
export const getTurn = (snapshot: unknown): TurnState | undefined => contextIn(snapshot, turnMachine);

/** `undefined` for a snapshot that is not a tool call's. */
export const getCall = (snapshot: unknown): CallState | undefined => contextIn(snapshot, toolCallMachine);
