import type { AnyActorRef } from 'xstate';
import type { AgentCommand, PromptCommand } from '../contract/commands.ts';
import type { AgentEvent, ResultEvent } from '../contract/events.ts';
import type { Failure } from '../contract/failure.ts';
import type { Fate, FollowCommand } from '../contract/fate.ts';

export interface QueryInput {
  agent: Pick<AnyActorRef, 'send' | 'on' | 'getSnapshot'>;
  /** Takes the run's events, but for its result. */
  deliver(this: void, event: AgentEvent): void;
  /** The uuid of the prompt, under which the agent tells its fate. */
  uuid: string;
  prompt: Omit<PromptCommand, 'type' | 'uuid'> | undefined;
}

export interface QueryContext extends QueryInput {
  runId: string;
  result: ResultEvent | undefined;
}

/** What the `agent` actor, which stands for the agent that is followed, receives. */
export type ToAgent = Extract<AgentCommand, { type: 'prompt' | 'withdraw' | 'abort' }> | FollowCommand;

/** What it sends. It hands the other events of a run that was taken straight to the consumer. */
export type FromAgent =
  | Fate
  | ResultEvent
  /** The actor has ended with no result. `run` is the one that it had got to. */
  | { type: 'stopped'; run: Pick<ResultEvent, 'runId' | 'reason' | 'usage' | 'turnCount'> }
  | { type: 'dead'; error: Failure };

export type QueryEvent = FromAgent | { type: 'start' } | { type: 'cancel'; reason?: unknown };
