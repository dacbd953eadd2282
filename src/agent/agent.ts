import type { BetaMessageParam } from '@anthropic-ai/sdk/resources/beta';
import type { ActorLogic, ActorRefFromLogic, ActorScope, AnyActorRef, Snapshot, SnapshotFrom } from 'xstate';
import type { agentMachine } from '../../machines/agent/machine.ts';
import type { AgentCommand } from '../../machines/contract/commands.ts';
import type { AgentEvent } from '../../machines/contract/events.ts';
import type { PlaybookTypes } from '../playbook/types.ts';
import type { Effects } from './effects.ts';

interface SessionInput {
  /** Picks the stored session. Default: a new, random one. */
  sessionId?: string | undefined;
  /** Whose session it is, for `listSessions`. It is stored if the session has no owner, and one of another owner is refused. */
  owner?: string | undefined;
  /** The history that a new session begins with. It is repaired if need be, and ignored if the session is stored already. */
  messages?: readonly BetaMessageParam[] | undefined;
}

/** `context` is required once a tool, a policy or a factory declares its type. */
export type AgentInput<TContext = unknown> = undefined extends TContext
  ? (SessionInput & { context?: TContext }) | undefined
  : SessionInput & { context: TContext };

export type AgentSnapshot<TState = unknown, TPlaybook extends PlaybookTypes = PlaybookTypes> = SnapshotFrom<
  typeof agentMachine
> & {
  /** For the compiler only. `getState` reads the state. */
  readonly '~state'?: TState;
  readonly '~playbook'?: TPlaybook;
};

type System = AnyActorRef['system'];

export type AgentLogic<
  TContext = unknown,
  TOutput = unknown,
  TState = unknown,
  TPlaybook extends PlaybookTypes = PlaybookTypes,
> = ActorLogic<
  AgentSnapshot<TState, TPlaybook>,
  AgentCommand<TPlaybook['hostEvent']>,
  AgentInput<TContext>,
  System,
  AgentEvent<TOutput>
>;

/** As much of an actor's scope as XState infers types from. */
type Scope<TOutput> = Pick<ActorScope<AgentSnapshot, AgentCommand, System, AgentEvent<TOutput>>, 'emit' | 'system'>;

/** XState's functions are declared again as methods, so that an agent with a typed output or state is also an `Agent`. */
export interface Agent<
  TContext = unknown,
  TOutput = unknown,
  TState = unknown,
  TPlaybook extends PlaybookTypes = PlaybookTypes,
> extends AgentLogic<TContext, TOutput, TState, TPlaybook> {
  /** For the compiler only. It is never set. */
  readonly '~types'?: { output: TOutput; needs: (context: TContext) => void };
  getInitialSnapshot(this: void, scope: Scope<TOutput>, input: AgentInput<TContext>): AgentSnapshot<TState, TPlaybook>;
  transition(
    this: void,
    snapshot: AgentSnapshot<TState, TPlaybook>,
    event: AgentCommand<TPlaybook['hostEvent']>,
    scope: Scope<TOutput>,
  ): AgentSnapshot<TState, TPlaybook>;
  start?(snapshot: AgentSnapshot<TState, TPlaybook>, scope: Scope<TOutput>): void;
  getPersistedSnapshot(snapshot: AgentSnapshot<TState, TPlaybook>, options?: unknown): Snapshot<unknown>;
  restoreSnapshot?(persisted: Snapshot<unknown>, scope: Scope<TOutput>): AgentSnapshot<TState, TPlaybook>;
  /** The same agent with some of its effects replaced, in whichever chart names them. */
  provide(implementations: { actors?: Partial<Effects> }): Agent<TContext, TOutput, TState, TPlaybook>;
}

export type AgentActor<TOutput = unknown, TState = unknown, TPlaybook extends PlaybookTypes = PlaybookTypes> = Pick<
  ActorRefFromLogic<Agent<unknown, TOutput, TState, TPlaybook>>,
  'on' | 'subscribe' | 'getSnapshot'
> & { send(this: void, command: AgentCommand<TPlaybook['hostEvent']>): void };
