import type { AgentEvent } from '../contract/events.ts';
import { uuidAt } from '../contract/ids.ts';
import type { JournalEntry } from '../journal/entries.ts';
import { pendingApprovals } from '../journal/round.ts';
import { applyEntries } from '../journal/session.ts';
import { addSpend } from '../messages/usage.ts';
import type { TurnEvent } from '../turn/contract.ts';
import type { AgentCommand } from '../contract/commands.ts';
import type { AgentContext, Run } from './contract.ts';

/**
 * What one action of the agent does, as data: the next context and what to send. Actions fill it in and the chart
 * carries it out. `context` is a copy whose fields are replaced and never changed in place.
 */
export class Step {
  readonly context: AgentContext;
  readonly events: AgentEvent[] = [];
  readonly entries: JournalEntry[] = [];
  raises: readonly AgentCommand[] = [];
  toTurn: TurnEvent | undefined;

  constructor(context: AgentContext) {
    this.context = { ...context };
  }

  get runId(): string {
    return this.context.run.id;
  }

  nextUuid(): string {
    return uuidAt(this.context.seed, ++this.context.serial);
  }

  changeRun(change: Partial<Run>): void {
    this.context.run = { ...this.context.run, ...change };
  }

  /** The only way to change the session, so that what is stored and what runs cannot drift apart. */
  record(...entries: JournalEntry[]): void {
    const { context } = this;
    const waiting = context.session.round?.approvals.length ? pendingApprovals(context.session.round) : [];
    context.session = applyEntries(context.session, entries);
    this.entries.push(...entries);
    for (const entry of entries) {
      if (entry.type !== 'spent') continue;
      this.changeRun({ usage: addSpend(context.run.usage, entry.spend) });
      const lacksPrice = context.settings.maxCostUsd !== undefined && entry.spend.costUsd === undefined;
      if (lacksPrice) this.changeRun({ unpriced: entry.spend.model });
    }
    for (const request of waiting) {
      if (pendingApprovals(context.session.round).includes(request)) continue;
      const answer = entries.find((entry) => entry.type === 'answered')?.answer;
      const outcome = !answer ? 'withdrawn' : answer.approved ? 'approved' : 'denied';
      this.events.push({ type: 'approval_resolved', runId: this.runId, toolUseId: request.toolUseId, outcome });
    }
  }
}
