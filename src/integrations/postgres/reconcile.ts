import type { AgentEvent } from '../../index.ts';
import type { Journal, StoredRun } from '../../integration.ts';
import { isMessage, type MessageEvent, type OpenRun } from './open-run.ts';

/** An actor announces results in the order of their calls, so those behind an open call are still to come. */
function announced(runs: readonly StoredRun[]): AgentEvent[] {
  const openCalls: string[] = [];
  const answers = new Map<string | undefined, MessageEvent>();
  return runs.flatMap(({ events, result, hasEnded }) => {
    const messages: AgentEvent[] = [];
    for (const event of events.filter(isMessage)) {
      const [block] = event.message.content;
      if (block?.type === 'tool_use') openCalls.push(block.id);
      if (block?.type === 'tool_result') answers.set(block.tool_use_id, event);
      else messages.push(event);
      for (let answer = answers.get(openCalls[0]); answer; answer = answers.get(openCalls[0])) {
        messages.push(answer);
        answers.delete(openCalls.shift());
      }
    }
    return hasEnded && messages.length > 0 ? [...messages, result] : messages;
  });
}

function resolutions(told: OpenRun, runId: string, { runs, pendingApprovals }: Journal): AgentEvent[] {
  const answers = runs.flatMap(({ events }) => events).filter((event) => event.type === 'approval_resolved');
  return [...told.approvals]
    .filter((id) => !pendingApprovals.some(({ toolUseId }) => toolUseId === id))
    .map((toolUseId) => {
      const outcome = answers.findLast((answer) => answer.toolUseId === toolUseId)?.outcome ?? 'withdrawn';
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
  journal: Journal,
): { anchor: string; events: AgentEvent[] } {
  const stored = announced(journal.runs);
  if (anchor === null) return { anchor: stored.findLast(isMessage)?.uuid ?? '', events: [] };

  const since = stored.slice(stored.findLastIndex((event) => isMessage(event) && event.uuid === anchor) + 1);
  if (since[0]?.type === 'result') since.shift();
  const missed = since.filter((event) => !(isMessage(event) && told.messages.has(event.uuid)));
  const { runId } = told;
  if (runId === undefined) return { anchor, events: missed };

  const uuids = new Set(since.filter(isMessage).map(({ uuid }) => uuid));
  const unstored = [...told.messages.values()].filter(({ uuid }) => !uuids.has(uuid));
  const storedId = since[0]?.runId;
  return {
    anchor,
    events: [
      ...resolutions(told, runId, journal),
      ...unstored.map((message): AgentEvent => ({ type: 'tombstone', runId, message })),
      ...missed.map((event) => (event.runId === storedId ? { ...event, runId } : event)),
    ],
  };
}
