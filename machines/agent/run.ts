import type { AbortReason } from '../contract/commands.ts';
import type { ResultReason } from '../contract/events.ts';
import type { Failure, FailureKind } from '../contract/failure.ts';
import type { Work } from '../journal/entries.ts';
import { errorResult, synthesised } from '../messages/results.ts';
import { approvalOf, type Round, type StoredCall, unannouncedCalls } from '../journal/round.ts';
import type { Scope } from '../contract/settings.ts';
import { NO_USAGE } from '../messages/usage.ts';
import { deliver } from './commands.ts';
import type { AgentContext, Run } from './contract.ts';
import type { Step } from './step.ts';

export const newRun = (id: string, task: Run['task']): Run => ({
  id,
  task,
  turnCount: 0,
  usage: NO_USAGE,
  text: '',
  answerFrom: 0,
  measure: { tokens: 0, window: 0, threshold: 0, target: 0, cannotFit: false, newPromptTokens: 0 },
  compaction: { trigger: 'threshold', target: 0, gained: false, overflows: 0 },
  pauses: 0,
  recoveries: {},
  reason: 'completed',
});

export const scopeOf = ({ port, settings, overrides, run }: AgentContext): Scope => ({
  port,
  settings,
  overrides,
  runId: run.id,
});

export const chosenModel = ({ session, settings }: AgentContext): string => session.config.model ?? settings.model;

/** A fallback lasts for the rest of the run, unless `configure` chooses another model. */
export const currentModel = (context: AgentContext): string =>
  context.run.fallback?.from === chosenModel(context) ? context.run.fallback.model : chosenModel(context);

export function remainingFallbacks(context: AgentContext): readonly string[] {
  const fallbacks = context.settings.fallbackModels.filter((model) => model !== chosenModel(context));
  return fallbacks.slice(fallbacks.indexOf(currentModel(context)) + 1);
}

export const remainingBudget = ({ settings, session }: AgentContext): number | undefined =>
  settings.maxCostUsd === undefined ? undefined : settings.maxCostUsd - session.used.costUsd;

export const budgetIsSpent = (context: AgentContext): boolean => (remainingBudget(context) ?? Infinity) <= 0;

export function beginRun(step: Step, task: Run['task'], id: string = step.nextUuid()): void {
  const { context } = step;
  context.run = newRun(id, task);
  context.held = task === 'compact' && context.session.queue.length > 0;
  if (context.repairs.length > 0) step.events.push({ type: 'repair', runId: id, changes: context.repairs });
  context.repairs = [];
}

function leftOpen(round: Round | undefined, { call, started }: StoredCall): string {
  if (started) return synthesised.unknownAfterCrash;
  const approval = approvalOf(round, call.id);
  // The start of a read is not recorded, so only a call that lacks its approval is known not to have run.
  return approval && !approval.answer?.approved ? synthesised.notApproved : synthesised.superseded;
}

/** Answers calls that another actor or run left open, without running them. */
export function answerOpenRound(step: Step): void {
  const { round } = step.context.session;
  for (const stored of round ? unannouncedCalls(round) : []) {
    const { uuid, result } = stored.settled ?? {
      uuid: step.nextUuid(),
      result: errorResult(stored.call, leftOpen(round, stored)),
    };
    if (!stored.settled) step.record({ type: 'settled', uuid, result });
    step.events.push({ type: 'user', runId: step.runId, uuid, message: { role: 'user', content: [result] } });
  }
}

export function beginPromptRun(step: Step): void {
  const [prompt] = step.context.session.queue;
  if (!prompt) return;
  beginRun(step, 'converse', prompt.uuid);
  answerOpenRound(step);
  deliver(step, prompt, false);
}

export const handsOver = ({ stop }: Run): boolean => stop === 'background' || stop === 'close';

/** The first reason stands, since the turn has acted on it, but `close` always ends in a closed actor. */
export function noteStop(step: Step, reason: AbortReason | 'close'): void {
  const { context } = step;
  step.changeRun({ stop: context.run.stop ?? reason });
  context.held = reason !== 'interrupt';
  const closes = reason === 'close' || context.inbox.some(({ type }) => type === 'close');
  context.inbox = closes ? [{ type: 'close' }] : [];
}

export function abortTurn(step: Step): void {
  const { stop } = step.context.run;
  step.toTurn = { type: 'abort', cause: stop === 'close' ? 'background' : (stop ?? 'failure') };
}

export function noteAborted(step: Step, callsWereOpen: boolean): void {
  step.changeRun({ reason: callsWereOpen ? 'aborted_tools' : 'aborted_streaming', failure: undefined });
}

const REASONS: Partial<Record<FailureKind, ResultReason>> = {
  max_tokens: 'max_output_tokens',
  prompt_too_long: 'prompt_too_long',
  request_too_large: 'prompt_too_long',
  refusal: 'refusal',
  over_budget: 'max_budget',
};

export const hasFailed = ({ reason }: Pick<Run, 'reason'>): boolean =>
  reason === 'error' || reason === 'refusal' || reason === 'prompt_too_long' || reason === 'max_output_tokens';

/** When no amount of compaction made a new request fit, the request is the cause, and the history should not pay for it. */
function restoreHistory(step: Step): void {
  const { session, run } = step.context;
  const before = run.beforeOverflow;
  if (!before || before.messages === session.messages) return;
  const steering = session.request.slice(before.request.length).flatMap((at) => session.messages[at] ?? []);
  const request = [...before.request, ...steering.map((_, at) => before.messages.length + at)];
  step.record({ type: 'edited', edit: { parts: [...before.messages, ...steering], request, tokens: before.tokens } });
  step.events.push({
    type: 'repair',
    runId: step.runId,
    changes: ['Undid the compaction, which did not make the request fit.'],
  });
}

export function release(step: Step, failure: Failure | undefined): void {
  const reason = (failure && REASONS[failure.kind]) ?? 'error';
  if (reason === 'prompt_too_long') restoreHistory(step);
  step.changeRun({ reason, failure: reason === 'max_budget' ? undefined : failure });
  // The output is validated after the end has been recorded as a success.
  if (failure?.kind === 'invalid_output') recordEnd(step);
  if (hasFailed(step.context.run) && !step.context.run.stop) step.context.held = true;
}

function workAfter(run: Run): Work {
  if (run.reason === 'completed' || run.reason === 'refusal') return 'done';
  return handsOver(run) ? 'open' : 'cancelled';
}

export function recordEnd(step: Step): void {
  const { run } = step.context;
  const error = hasFailed(run) && run.failure;
  if (run.task === 'converse')
    step.record({ type: 'ended', work: workAfter(run), reason: run.reason, ...(error && { error }) });
}

export function announceResult(step: Step): void {
  const { id, reason, text, usage, turnCount, failure, output } = step.context.run;
  const error = hasFailed(step.context.run) ? failure : undefined;
  step.events.push({
    type: 'result',
    runId: id,
    reason,
    text,
    usage,
    turnCount,
    ...(output !== undefined && { output }),
    ...(error && { error }),
  });
}
