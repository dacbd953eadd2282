import type { AgentEvent, JournalEntry } from '../../index.ts';
import { hasUnfinishedWork } from '../../integration.ts';
import { pendingApprovals } from '../../../machines/journal/round.ts';
import { applyEntries, EMPTY_SESSION } from '../../../machines/journal/session.ts';
import { isMessage, type OpenRun } from './open-run.ts';
import { storedRuns } from './stored-runs.ts';

function resolutions(told: OpenRun, runId: string, entries: readonly JournalEntry[], pending: string[]): AgentEvent[] {
  const answers = entries.filter((entry) => entry.type === 'answered');
  return [...told.approvals]
    .filter((toolUseId) => !pending.includes(toolUseId))
    .map((toolUseId) => {
      const answer = answers.findLast((entry) => entry.toolUseId === toolUseId)?.answer;
      const outcome = !answer ? 'withdrawn' : answer.approved ? 'approved' : 'denied';
      return { type: 'approval_resolved', runId, toolUseId, outcome };
    });
}

/**
 * An actor announces and stores side by side, so when it dies either may be ahead. These events bring followers level
 * with the journal: they retract what was never stored, and announce what never was.
 */
export function reconcile(
  told: OpenRun,
  anchor: string | null,
  entries: readonly JournalEntry[],
): { anchor: string; events: AgentEvent[] } {
  const session = applyEntries(EMPTY_SESSION, entries);
  const runs = storedRuns(entries);
  const last = runs.at(-1);
  if (last && session.work === 'open' && !hasUnfinishedWork(session)) {
    last.hasEnded = true;
    last.result.reason = 'completed';
  }
  const stored = runs.flatMap(({ messages, result, hasEnded }) =>
    hasEnded && messages.length > 0 ? [...messages, result] : messages,
  );
  if (anchor === null) return { anchor: stored.findLast(isMessage)?.uuid ?? '', events: [] };

  const since = stored.slice(stored.findLastIndex((event) => isMessage(event) && event.uuid === anchor) + 1);
  if (since[0]?.type === 'result') since.shift();
  const missed = since.filter((event) => !(isMessage(event) && told.messages.has(event.uuid)));
  const { runId } = told;
  if (runId === undefined) return { anchor, events: missed };

  const uuids = new Set(since.filter(isMessage).map(({ uuid }) => uuid));
  const unstored = [...told.messages.values()].filter(({ uuid }) => !uuids.has(uuid));
  const pending = pendingApprovals(session.round).map(({ toolUseId }) => toolUseId);
  const storedId = since[0]?.runId;
  return {
    anchor,
    events: [
      ...resolutions(told, runId, entries, pending),
      ...unstored.map((message): AgentEvent => ({ type: 'tombstone', runId, message })),
      ...missed.map((event) => (event.runId === storedId ? { ...event, runId } : event)),
    ],
  };
}
