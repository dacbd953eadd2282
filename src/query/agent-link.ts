import { fromCallback, type Subscription } from 'xstate';
import { describeError, toFailure } from '../../machines/contract/failure.ts';
import type { FromAgent, QueryInput, ToAgent } from '../../machines/query/contract.ts';
import type { AgentSnapshot } from '../agent/create-agent.ts';
import type { Follower } from '../agent/followers.ts';
import { resourcesOf } from '../agent/resources.ts';

function stopped({ context: { session, run } }: AgentSnapshot): FromAgent {
  const { id: runId, usage, turnCount } = run;
  return {
    type: 'stopped',
    run: { runId, usage, turnCount, reason: session.round ? 'aborted_tools' : 'aborted_streaming' },
  };
}

/** Connects a query's chart to its agent. It listens before the chart has heard a fate, since the run does not wait. */
export const agentLink = fromCallback<ToAgent, QueryInput>(
  ({ input: { agent: actor, uuid, deliver }, sendBack, receive }) => {
    const { status, error, context }: AgentSnapshot = actor.getSnapshot();
    if (status === 'error') return sendBack({ type: 'dead', error: toFailure(error) });
    if (status !== 'active') {
      return sendBack({
        type: 'dead',
        error: { kind: 'configuration', message: 'The actor has stopped. Start a new one.' },
      });
    }

    const { followers, config } = resourcesOf(context);
    let runId: string | undefined;
    let events: Subscription | undefined;
    const follower: Follower = {
      hear(fate) {
        if (fate.type === 'joined') return void removers.push(followers.add(fate.uuid, follower));
        if (fate.type === 'over' && fate.output !== undefined) {
          // The journal has the JSON, which the schema may transform.
          const parsing = Promise.try(() => config.output?.parse(fate.output));
          return void parsing.then(
            (output) => sendBack({ ...fate, output }),
            (thrown) => sendBack({ type: 'dead', error: { kind: 'invalid_output', message: describeError(thrown) } }),
          );
        }
        if (fate.type === 'taken') {
          runId ??= fate.runId;
          events ??= actor.on(
            '*',
            (event) => event.runId === runId && (event.type === 'result' ? sendBack : deliver)(event),
          );
        }
        sendBack(fate);
      },
      end: (crash) => sendBack(crash ? { type: 'dead', error: toFailure(crash.error) } : stopped(actor.getSnapshot())),
    };
    const removers = [followers.add(uuid, follower)];

    receive((command) => {
      const snapshot: AgentSnapshot = actor.getSnapshot();
      // A listener can cancel on a `result` that the chart has yet to hear, when the next run has begun.
      const isLate = command.type === 'abort' && (snapshot.context.run.id !== runId || !snapshot.matches('running'));
      if (!isLate) actor.send(command);
    });
    return () => {
      events?.unsubscribe();
      for (const remove of removers) remove();
    };
  },
);
