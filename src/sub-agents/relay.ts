import type { Spend, Tokens, Usage } from '../../machines/messages/usage.ts';
import type { CallLink } from '../tools/tool.ts';
import type { AgentActor } from '../agent/create-agent.ts';
import type { AnswerCommand } from '../../machines/contract/commands.ts';
import type { ApprovalAnswer, ApprovalRequest } from '../../machines/journal/entries.ts';
import { openRequests } from '../../machines/journal/round.ts';
import { resourcesOf } from '../agent/resources.ts';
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
 * Returns what to call on each snapshot. It passes on one request at a time, and only while the child's turn does
 * nothing but wait, so that the child never has to take a request back.
 */
export function requestRelay(child: AgentActor, link: CallLink): () => void {
  const { answerChecks } = resourcesOf(child.getSnapshot().context);
  let isAsking = false;

  /** An answer that came while this child had no actor was stored unchecked. If it does not fit, the host is asked again. */
  async function answerTo(request: ApprovalRequest, unique: string): Promise<AnswerCommand> {
    const check = (command: AnswerCommand): Promise<void> =>
      answerChecks.check({ ...command, toolUseId: request.toolUseId });
    for (let id = unique; ; id += '+') {
      const command = toCommand(request, await link.ask({ ...request, toolUseId: id }, check));
      const fits = await check(command).then(
        () => true,
        () => false,
      );
      if (fits) return command;
    }
  }

  const relay = (): void => {
    const snapshot = child.getSnapshot();
    const [request] = openRequests(snapshot.context.session.round);
    if (isAsking || !request || !snapshot.matches({ running: { work: { turn: 'awaitingApproval' } } })) return;
    isAsking = true;
    // The parent remembers answers by id, so an id that two children share would let one answer serve both.
    void answerTo(request, `${link.call.id}/${roundMark(snapshot.context.session)}/${request.toolUseId}`).then(
      async (command) => {
        if (child.getSnapshot().status !== 'active') return;
        child.send(command);
        await answerChecks.settled;
        isAsking = false;
        relay();
      },
    );
  };
  return relay;
}

function toCommand({ toolUseId, kind }: ApprovalRequest, answer: ApprovalAnswer): AnswerCommand {
  if (kind)
    return answer.approved
      ? { type: 'respond', toolUseId, output: answer.output }
      : { type: 'respond', toolUseId, error: answer.message ?? '' };
  return answer.approved
    ? { type: 'approve', toolUseId, input: answer.input }
    : { type: 'deny', toolUseId, message: answer.message };
}
