import type { Fate, FollowCommand } from '../contract/fate.ts';
import { hasUnfinishedWork, type Session } from '../journal/session.ts';
import { textOf } from '../messages/messages.ts';

export const waitingPrompt = ({ queue }: Session, { id }: FollowCommand): string | undefined =>
  id === undefined ? undefined : queue.find((prompt) => prompt.id === id)?.uuid;

/** Later prompts have had a run since that of `id`. */
export const isOvertaken = ({ latestPromptIds }: Session, { id }: FollowCommand): boolean =>
  id !== undefined && !latestPromptIds.includes(id);

/** A repeated id goes on with what a crash or a handover left, but never with work that was cancelled or has failed. */
export function isOver(session: Session, command: FollowCommand): boolean {
  if (command.id === undefined) return session.queue.length === 0 && !hasUnfinishedWork(session);
  return isOvertaken(session, command) || session.work !== 'open' || !hasUnfinishedWork(session);
}

export function howItEnded(session: Session, command: FollowCommand): Fate {
  const { endings, lastReason, lastOutput, messages } = session;
  if (command.id !== undefined && !session.promptIds.includes(command.id)) return { type: 'withdrawn' };
  if (isOvertaken(session, command)) {
    const { reason = 'completed', output } = endings.find(({ id }) => id === command.id) ?? {};
    return { type: 'over', reason, text: '', output };
  }
  const last = messages.at(-1);
  return {
    type: 'over',
    reason: lastReason,
    text: last?.role === 'assistant' ? textOf(last.content) : '',
    output: lastOutput,
  };
}
