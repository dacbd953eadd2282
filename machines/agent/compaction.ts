import type { AgentEvent, CompactionTrigger } from '../contract/events.ts';
import type { TurnOutput, TurnReport } from '../turn/contract.ts';
import type { AgentStep, AgentContext, Compaction, CompactionOutput, Preparation, Revision, Run } from './contract.ts';
import { changeRun, record } from './record.ts';

/** After a compaction that left the history above the threshold, it must grow by this share of the window first. */
const REGROWTH = 0.05;
/** An overflow proves the size wrong or a limit in bytes, so the history shrinks to this share at least. */
const SHARE_AFTER_OVERFLOW = 0.6;
const MOST_SUMMARY_OVERFLOWS = 2;

export const wantsCompaction = ({ run, inbox }: AgentContext): boolean =>
  run.task === 'compact' || inbox.some(({ type }) => type === 'compact');

export function isOverThreshold({ compactedAt }: AgentContext, { measure }: Preparation): boolean {
  const { tokens, threshold, window, cannotFit } = measure;
  // A threshold, and the history with it, can be far smaller than that share of the window.
  const regrowth = Math.min(window * REGROWTH, compactedAt / 2);
  return tokens > threshold && tokens > compactedAt + regrowth && !cannotFit;
}

export const fitsAfter = ({ compaction }: Run, { shrinkage, savesBytes }: CompactionOutput): boolean =>
  savesBytes === true || (shrinkage !== undefined && shrinkage.tokensAfter <= compaction.target);

export const summaryOverflowed = ({ compaction }: Run, { failure }: TurnOutput): boolean =>
  (failure?.kind === 'prompt_too_long' || failure?.kind === 'request_too_large') &&
  compaction.overflows < MOST_SUMMARY_OVERFLOWS;

export const summaryIsWhole = ({ reply }: TurnOutput): boolean =>
  reply?.stopReason === 'end_turn' && reply.text.trim() !== '';

/** Below the window, a history that could not be summarised is better than one with its past cut off. */
export const mustShrink = ({ compaction, measure }: Run): boolean =>
  compaction.trigger === 'overflow' && (!compaction.gained || measure.tokens > measure.threshold);

function changeCompaction(step: AgentStep, change: Partial<Compaction>): void {
  changeRun(step, { compaction: { ...step.context.run.compaction, ...change } });
}

export function beginCompaction(step: AgentStep, trigger: CompactionTrigger): void {
  const { context } = step;
  const { tokens, target } = context.run.measure;
  const share = trigger === 'threshold' ? 1 : SHARE_AFTER_OVERFLOW;
  changeRun(step, {
    compaction: {
      trigger,
      target: Math.min(target, Math.floor(tokens * share)),
      uncut: context.session.messages,
      gained: false,
      overflows: 0,
      overBytes: trigger === 'overflow' && context.run.failure?.kind === 'request_too_large',
    },
  });
}

export function revise(
  step: AgentStep,
  { edit, direction, shrinkage, repairs }: Revision,
  trigger: CompactionTrigger = 'threshold',
): void {
  const runId = step.context.run.id;
  if (edit) record(step, { type: 'edited', edit });
  if (direction) record(step, { type: 'directed', direction });
  if (repairs?.length) step.events.push({ type: 'repair', runId, changes: repairs });
  if (!shrinkage) return;
  const { error, ...sizes } = shrinkage;
  step.events.push({ type: 'compaction', runId, trigger, ...sizes, ...(error && { error }) });
}

export function notePreparation(step: AgentStep, preparation: Preparation): void {
  revise(step, preparation);
  changeRun(step, { measure: preparation.measure });
  if (preparation.measure.tokens <= preparation.measure.threshold) step.context.compactedAt = 0;
}

export function noteCompactionStep(step: AgentStep, output: CompactionOutput): void {
  const { compaction, measure, task } = step.context.run;
  const { edit, shrinkage, plan } = output;
  revise(step, output, compaction.trigger);
  changeCompaction(step, { plan, summary: undefined, gained: compaction.gained || edit !== undefined });
  if (shrinkage) changeRun(step, { measure: { ...measure, tokens: shrinkage.tokensAfter } });
  if (shrinkage?.error && task === 'compact') {
    changeRun(step, { failure: { kind: 'unexpected_stop', message: `Compaction failed: ${shrinkage.error}` } });
  }
}

export function noteSummary(step: AgentStep, { reply }: TurnOutput): void {
  changeCompaction(step, { summary: reply?.text });
}

export function noteSummaryOverflow(step: AgentStep): void {
  changeCompaction(step, { overflows: step.context.run.compaction.overflows + 1 });
}

export function noteSummaryFailure(step: AgentStep, { failure, reply }: TurnOutput): void {
  const { tokens } = step.context.run.measure;
  const flaw = reply?.stopReason === 'end_turn' ? 'was empty' : `ended with "${reply?.stopReason}"`;
  const error = failure?.message ?? `The summary ${flaw}.`;
  noteCompactionStep(step, { shrinkage: { step: 'autocompact', tokensBefore: tokens, tokensAfter: tokens, error } });
}

const ABOUT_COST: AgentEvent['type'][] = ['retry', 'fallback', 'capacity_wait', 'cache_lost'];

/** A summary or a probe is no part of the conversation: only what it costs, and why it takes long, leave its turn. */
export function relayCost(step: AgentStep, { events, entries }: TurnReport): void {
  record(step, ...entries.filter(({ type }) => type === 'spent'));
  step.events.push(...events.filter(({ type }) => ABOUT_COST.includes(type)));
}
