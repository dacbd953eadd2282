import { uuidAt } from '../contract/ids.ts';
import type { Fate } from '../contract/fate.ts';
import type { JournalEntry } from '../journal/entries.ts';
import { editIn, openRequests } from '../journal/round.ts';
import { applyEntries } from '../journal/fold.ts';
import { addSpend, type Spend } from '../messages/usage.ts';
import type { AgentStep, Run } from './contract.ts';

export const nextUuid = ({ context }: AgentStep): string => uuidAt(context.seed, ++context.serial);

export function changeRun({ context }: AgentStep, change: Partial<Run>): void {
  context.run = { ...context.run, ...change };
}

/** Listeners hear of a fate before any event of the same step, so they miss none of their run. */
export function tell({ context, actions }: AgentStep, uuid: string, fate: Fate): void {
  actions.push(() => context.resources.tell(uuid, fate));
}

function chargeRun(step: AgentStep, spend: Spend): void {
  const { run, settings } = step.context;
  const lacksPrice = settings.maxCostUsd !== undefined && spend.costUsd === undefined;
  changeRun(step, { usage: addSpend(run.usage, spend), unpriced: lacksPrice ? spend.model : run.unpriced });
}

/** The only way to change the session, so that what is stored, what runs and what is said of it cannot drift apart. */
export function record(step: AgentStep, ...entries: JournalEntry[]): void {
  if (entries.length === 0) return;
  const { context } = step;
  const runId = context.run.id;
  const waiting = openRequests(context.session.round);
  context.session = applyEntries(context.session, entries);
  step.entries.push(...entries);
  for (const entry of entries) {
    if (entry.type === 'spent') chargeRun(step, entry.spend);
    if (entry.type === 'delivered') tell(step, entry.uuid, { type: 'taken', runId });
    if (entry.type === 'withdrawn') tell(step, entry.uuid, { type: 'withdrawn' });
  }
  for (const request of waiting) {
    if (openRequests(context.session.round).includes(request)) continue;
    const answer = entries.find((entry) => entry.type === 'answered')?.answer;
    const { toolUseId, kind } = request;
    if (kind)
      step.events.push({ type: 'tool_request_resolved', runId, toolUseId, outcome: answer ? 'answered' : 'withdrawn' });
    else
      step.events.push({
        type: 'approval_resolved',
        runId,
        toolUseId,
        outcome: !answer ? 'withdrawn' : answer.approved ? 'approved' : 'denied',
        ...editIn(answer),
      });
  }
}
