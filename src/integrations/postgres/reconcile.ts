import type { AgentEvent, ApprovalRequest } from '../../index.ts';
import type { Journal, StoredRun } from '../../integration.ts';
import { isMessage, type MessageEvent, OpenRun } from './open-run.ts';

/** An actor announces results in the order of their calls, so those behind an open call are still to come. */
function announced(runs: readonly StoredRun[]): AgentEvent[] {
  const openCalls: string[] = [];
  const answers = new Map<string | undefined, MessageEvent>();
  return runs.flatMap(({ events, result, hasEnded }) => {
    const messages: AgentEvent[] = [];
    for (const event of events) {
      if (event.type === 'late_outcome' || (event.type === 'playbook_move' && event.runId)) messages.push(event);
      if (!isMessage(event)) continue;
      const [block] = event.message.content;
      if (block?.type === 'tool_use') openCalls.push(block.id);
      if (block?.type === 'tool_result') answers.set(block.tool_use_id, event);
      else messages.push(event);
      for (let answer = answers.get(openCalls[0]); answer; answer = answers.get(openCalls[0])) {
        messages.push(answer);
        answers.delete(openCalls.shift());
      }
    }
    if (!hasEnded) return messages;
    // Only a message can be an anchor, so nothing shows whether a run without one was announced.
    return messages.some(isMessage) ? [...messages, result] : [];
  });
}

const lastMessage = (events: readonly AgentEvent[]): string => events.findLast(isMessage)?.uuid ?? '';

/** The last message before the run that has one of these events. */
export function anchorBefore(later: readonly AgentEvent[], { runs }: Journal): string {
  const { messages } = new OpenRun(later);
  const at = runs.findIndex(({ events }) => events.some((event) => isMessage(event) && messages.has(event.uuid)));
  return lastMessage(announced(at < 0 ? runs : runs.slice(0, at)));
}

/** Whether the runs reach back to the anchor. A rewind may have taken it out. */
export const holdsAnchor = ({ runs }: Journal, anchor: string): boolean =>
  runs.some(
    ({ events, retracted }) =>
      retracted.includes(anchor) || events.some((event) => isMessage(event) && event.uuid === anchor),
  );

/** A later run may have retracted the answer that was the anchor. */
function standing(anchor: string, runs: readonly StoredRun[]): string {
  const at = runs.findIndex(({ retracted }) => retracted.includes(anchor));
  return at < 0 ? anchor : lastMessage(announced(runs.slice(0, at + 1)));
}

/** What follows the anchor, and the end of its run if that has no later message. */
function after(stored: readonly AgentEvent[], anchor: string): AgentEvent[] {
  const rest = stored.slice(stored.findLastIndex((event) => isMessage(event) && event.uuid === anchor) + 1);
  const next = rest.findIndex(({ type }) => type !== 'late_outcome' && type !== 'playbook_move');
  return rest[next]?.type === 'result' ? rest.slice(next + 1) : rest;
}

function resolutions(told: OpenRun, runId: string, { runs, pendingApprovals, pendingRequests }: Journal): AgentEvent[] {
  const stored = runs.flatMap(({ events }) => events);
  const resolve = (type: 'approval_resolved' | 'tool_request_resolved', ids: Set<string>, open: ApprovalRequest[]) =>
    [...ids.difference(new Set(open.map(({ toolUseId }) => toolUseId)))].map((toolUseId): AgentEvent => {
      const answer = stored.findLast((event) => event.type === type && event.toolUseId === toolUseId);
      return answer ? { ...answer, runId } : { type, runId, toolUseId, outcome: 'withdrawn' };
    });
  return [
    ...resolve('approval_resolved', told.approvals, pendingApprovals),
    ...resolve('tool_request_resolved', told.requests, pendingRequests),
  ];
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
  if (anchor === null) return { anchor: lastMessage(stored), events: [] };

  const since = after(stored, standing(anchor, journal.runs));
  const toldMoves = since.filter(({ type }) => type === 'playbook_move').slice(0, told.moves);
  const missed = since.filter((event) => !told.has(event) && !toldMoves.includes(event));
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
