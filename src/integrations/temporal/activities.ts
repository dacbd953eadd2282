import { Context } from '@temporalio/activity';
import { createActor } from 'xstate';
import type { Agent, AgentInput } from '../../index.ts';
import type { PostgresStore } from '../postgres/postgres-store.ts';
import { attend } from './attend.ts';
import type { SessionActivities } from './contract.ts';

type Input<TContext> = Omit<NonNullable<AgentInput<TContext>>, 'sessionId' | 'owner'>;
type MakeInput<TContext> = (
  sessionId: string,
  session: { owner: string | undefined },
) => Input<TContext> | Promise<Input<TContext>>;

export type SessionActivityOptions<TContext = unknown, TOutput = unknown> = {
  /** Its `store` must be the one given here. */
  agent: Agent<TContext, TOutput>;
  store: PostgresStore;
  /** Gives the actor's `context` and first `messages`, each time that a worker takes the session. */
  input?: MakeInput<TContext>;
} & (undefined extends TContext ? unknown : { input: MakeInput<TContext> });

const BEATS_PER_TIMEOUT = 10;

/** The activities for a Temporal worker that runs sessions. */
export function sessionActivities<TContext, TOutput>(
  options: SessionActivityOptions<TContext, TOutput>,
): SessionActivities;
export function sessionActivities({ agent, store, input }: SessionActivityOptions): SessionActivities {
  return {
    async runAgentchartSession(key) {
      const context = Context.current();
      const { heartbeatTimeoutMs = 10_000 } = context.info;
      using _heart = setInterval(() => context.heartbeat(), heartbeatTimeoutMs / BEATS_PER_TIMEOUT);
      // A signal that comes during one activity leads to another, though the first has mostly taken its command.
      const session = await store.inbox.sessionWithWork(key);
      if (!session) return;
      const { sessionId, owner } = session;
      const actor = createActor(agent, {
        input: { ...(await input?.(sessionId, { owner })), sessionId, owner },
      }).start();
      await attend(actor, store, context.cancellationSignal).finally(() => actor.stop());
    },
  };
}
