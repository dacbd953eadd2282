import type { Spend, Tokens, Usage } from '../../machines/messages/usage.ts';
import type { CallLink } from '../tools/tool.ts';
import type { AgentActor } from '../agent/create-agent.ts';
import { getPendingApprovals, getPhase } from '../agent/readers.ts';
import { roundMark } from './inherit.ts';

function spendSince(before: Tokens | undefined, now: Tokens, model: string): Spend {
  const more = (key: keyof Tokens): number => (now[key] ?? 0) - (before?.[key] ?? 0);
  return {
    model,
    input_tokens: more('input_tokens'),
    output_tokens: more('output_tokens'),
    cache_creation_input_tokens: more('cache_creation_input_tokens'),
    cache_read_input_tokens: more('cache_read_input_tokens'),
    ...(now.costUsd !== undefined && { costUsd: more('costUsd') }),
  };
}

/** Returns what to call on each snapshot. It reads the run's usage, since the parent has that of earlier runs already. */
export function spendRelay(child: AgentActor, link: CallLink): () => void {
  let relayed: Usage['byModel'] = {};
  return () => {
    const before = relayed;
    relayed = child.getSnapshot().context.run.usage.byModel;
    if (relayed === before) return;
    for (const [model, now] of Object.entries(relayed)) {
      if (now !== before[model]) link.spend(spendSince(before[model], now, model));
    }
  };
}

/**
 * Returns what to call on each snapshot. It passes on one request at a time, and only while the child does nothing but
 * wait. So the parent's `awaitingApproval` still means that nothing runs, and the child never has to take a request back.
 */
export function approvalRelay(child: AgentActor, link: CallLink): () => void {
  let isAsking = false;
  const relay = (): void => {
    const snapshot = child.getSnapshot();
    const [request] = getPendingApprovals(snapshot);
    if (isAsking || !request || getPhase(snapshot) !== 'awaitingApproval') return;
    isAsking = true;
    const { toolUseId } = request;
    // The parent remembers answers by id, so an id that two children share would let one answer serve both.
    const unique = `${link.call.id}/${roundMark(snapshot.context.session)}/${toolUseId}`;
    void link.ask({ ...request, toolUseId: unique }).then((answer) => {
      if (child.getSnapshot().status !== 'active') return;
      child.send(
        answer.approved
          ? { type: 'approve', toolUseId, input: answer.input }
          : { type: 'deny', toolUseId, message: answer.message },
      );
      isAsking = false;
      relay();
    });
  };
  return relay;
}
