import type { AgentEvent } from '../contract/events.ts';
import { uuidAt } from '../contract/ids.ts';
import type { ApprovalRequest, JournalEntry } from '../journal/entries.ts';
import type { CallEvent, CallInput } from '../tool-call/contract.ts';
import type { LedgerCall, TurnContext, TurnPhase } from './contract.ts';

/**
 * What one action of the turn does, as data: the next context and what to send. Actions fill it in and the chart carries
 * it out. `context` is a copy whose fields are replaced and never changed in place.
 */
export class Step {
  readonly context: TurnContext;
  readonly events: AgentEvent[] = [];
  readonly entries: JournalEntry[] = [];
  readonly spawns: CallInput[] = [];
  readonly sends: [key: string, event: CallEvent][] = [];
  readonly stops: string[] = [];
  phase: TurnPhase | undefined;
  asking: ApprovalRequest | undefined;

  constructor(context: TurnContext) {
    this.context = { ...context };
  }

  get runId(): string {
    return this.context.scope.runId;
  }

  nextUuid(): string {
    this.context.uuidsUsed += 1;
    return uuidAt(this.context.seed, this.context.serial, this.context.uuidsUsed);
  }

  changeCall(key: string, change: Partial<LedgerCall>): void {
    this.context.calls = this.context.calls.map((call) => (call.key === key ? { ...call, ...change } : call));
  }
}
