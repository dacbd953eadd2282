import type { AgentEvent, AssistantEvent, UserEvent } from '../../index.ts';

export type MessageEvent = AssistantEvent | UserEvent;

export const isMessage = (event: AgentEvent): event is MessageEvent =>
  event.type === 'assistant' || event.type === 'user';

/** What followers have been told of the run that has no result yet. */
export class OpenRun {
  runId: string | undefined;
  /** By uuid, in order, without those that were retracted. */
  readonly messages = new Map<string, MessageEvent>();
  /** The calls that wait for an approval. */
  readonly approvals = new Set<string>();
  /** The calls that wait for the host's output. */
  readonly requests = new Set<string>();
  /** The uuids of late outcomes. */
  readonly outcomes = new Set<string>();
  /** How often the playbook has moved, since a move has no uuid. */
  moves = 0;

  constructor(events: readonly AgentEvent[] = []) {
    for (const event of events) this.note(event);
  }

  note(event: AgentEvent): void {
    // A move at rest and a rewind belong to no run.
    if (event.type === 'result' || (!event.runId && this.runId === undefined)) return;
    this.runId = event.runId || this.runId;
    if (isMessage(event)) this.messages.set(event.uuid, event);
    else if (event.type === 'tombstone') this.messages.delete(event.message.uuid);
    else if (event.type === 'approval_request') this.approvals.add(event.toolUseId);
    else if (event.type === 'approval_resolved') this.approvals.delete(event.toolUseId);
    else if (event.type === 'tool_request') this.requests.add(event.toolUseId);
    else if (event.type === 'tool_request_resolved') this.requests.delete(event.toolUseId);
    else if (event.type === 'late_outcome') this.outcomes.add(event.uuid);
    else if (event.type === 'playbook_move') this.moves += 1;
  }

  /** Whether followers would be told this a second time. */
  has(event: AgentEvent): boolean {
    if (event.type === 'approval_request') return this.approvals.has(event.toolUseId);
    if (event.type === 'tool_request') return this.requests.has(event.toolUseId);
    if (event.type === 'late_outcome') return this.outcomes.has(event.uuid);
    return isMessage(event) && this.messages.has(event.uuid);
  }
}
