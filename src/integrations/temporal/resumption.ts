import type { AgentCommand } from '../../../machines/protocol/commands.ts';
import type { JournalEntry } from '../../../machines/protocol/journal.ts';
import { hasUnfinishedWork, type Session } from '../../../machines/protocol/session.ts';
import type { Letter } from '../postgres/inbox.ts';

/**
 * The letters that are delivered together. A dead worker's last group is delivered again, and `abort` and `continue`
 * mean something else to a later run, so nothing follows one of them until it is settled.
 */
export function nextGroup(letters: readonly Letter[]): Letter[] {
  const last = letters.findIndex(({ command: { type } }) => type === 'abort' || type === 'continue');
  return letters.slice(0, last + 1 || letters.length);
}

export const aborts = (group: readonly Letter[]): boolean => group.at(-1)?.command.type === 'abort';

const CONTINUE: AgentCommand = { type: 'continue' };

/**
 * The commands that put a restored actor where the last one was, before it gets `group`. `sinceBusy` holds what was
 * stored since a worker last said that a run was under way, and is absent if it left the session at rest.
 */
export function resumption(
  session: Session,
  group: readonly Letter[],
  sinceBusy: readonly JournalEntry[] | undefined,
): AgentCommand[] {
  const { queue, work } = session;
  if (work === 'open' && hasUnfinishedWork(session)) {
    const wasInterrupted = queue[0]?.delivery === 'interrupt';
    return wasInterrupted ? [CONTINUE, { type: 'abort', reason: 'interrupt' }] : [CONTINUE];
  }
  if (queue.length === 0) {
    // A cancelled run that the host continued is stored as cancelled until its next reply.
    const hasEnded = !sinceBusy || sinceBusy.some((entry) => entry.type === 'ended' && entry.work !== 'open');
    return hasEnded ? [] : [CONTINUE];
  }
  // The run that the abort was meant for is over, and the prompts behind it are to be held.
  if (aborts(group)) return [];
  const isQueued = ({ command }: Letter): boolean =>
    command.type === 'prompt' && queue.some(({ uuid }) => uuid === command.uuid);
  return sinceBusy || group.some(isQueued) ? [CONTINUE] : [];
}
