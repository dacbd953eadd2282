import { isFailure, type ResultReason } from '../contract/result-reason.ts';
import type { ResultEvent } from '../contract/events.ts';
import type { Failure, FailureKind } from '../contract/failure.ts';
import type { Work } from '../journal/entries.ts';
import { errorResult, synthesised } from '../messages/results.ts';
import { approvalOf, type Round, type StoredCall, unannouncedCalls } from '../journal/round.ts';
import { NO_USAGE } from '../messages/usage.ts';
import type { AgentStep, AgentContext, Run } from './contract.ts';
import { standingOf, takeSignals } from './playbook.ts';
import { nextUuid, record } from './record.ts';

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

export const chosenModel = (context: AgentContext): string =>
  context.run.plan?.model ?? standingOf(context)?.model ?? context.session.config.model ?? context.settings.model;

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

export function beginRun(step: AgentStep, task: Run['task'], id: string = nextUuid(step)): void {
  const { context } = step;
  context.run = newRun(id, task);
  if (context.repairs.length > 0) step.events.push({ type: 'repair', runId: id, changes: context.repairs });
  context.repairs = [];
}

function leftOpen(round: Round | undefined, { call, started }: StoredCall): string {
  if (started || approvalOf(round, { toolUseId: call.id, kind: 'tool' })) return synthesised.unknownAfterCrash;
  const approval = approvalOf(round, { toolUseId: call.id });
  // The start of a read is not recorded, so only a call that lacks its approval is known not to have run.
  return approval && !approval.answer?.approved ? synthesised.notApproved : synthesised.superseded;
}

/** Answers calls that another actor or run left open, without running them. */
export function answerOpenRound(step: AgentStep): void {
  const { round } = step.context.session;
  for (const stored of round ? unannouncedCalls(round) : []) {
    const { uuid, result } = stored.settled ?? {
      uuid: nextUuid(step),
      result: errorResult(stored.call, leftOpen(round, stored)),
    };
    if (!stored.settled) record(step, { type: 'settled', uuid, result });
    step.events.push({ type: 'user', runId: step.context.run.id, uuid, message: { role: 'user', content: [result] } });
  }
  takeSignals(step);
}

export const HUNG_STORE: Failure = {
  kind: 'store',
  code: 'timeout',
  message:
    'The store, or a tool that was being made or closed, did not answer within closeWaitMs. The last entries may not be stored.',
};

const REASONS: Partial<Record<FailureKind, ResultReason>> = {
  max_tokens: 'max_output_tokens',
  prompt_too_long: 'prompt_too_long',
  request_too_large: 'prompt_too_long',
  refusal: 'refusal',
  over_budget: 'max_budget',
  over_requests: 'max_requests',
};

export const reasonOfFailure = ({ failure }: Run): ResultReason => (failure && REASONS[failure.kind]) ?? 'error';

/** When no amount of compaction made a new request fit, the request is the cause, and the history should not pay for it. */
export const compactedInVain = ({ session, run }: AgentContext): boolean =>
  reasonOfFailure(run) === 'prompt_too_long' && (run.beforeOverflow?.messages ?? session.messages) !== session.messages;

export function undoCompaction(step: AgentStep): void {
  const { session, run } = step.context;
  const before = run.beforeOverflow;
  if (!before) return;
  const steering = session.request.slice(before.request.length).flatMap((at) => session.messages[at] ?? []);
  const request = [...before.request, ...steering.map((_, at) => before.messages.length + at)];
  record(step, { type: 'edited', edit: { parts: [...before.messages, ...steering], request, tokens: before.tokens } });
  step.events.push({
    type: 'repair',
    runId: step.context.run.id,
    changes: ['Undid the compaction, which did not make the request fit.'],
  });
}

const errorOf = ({ reason, failure }: Run): Pick<ResultEvent, 'error'> | undefined =>
  isFailure(reason) && failure ? { error: failure } : undefined;

export function recordEnd(step: AgentStep, work: Work): void {
  const { run } = step.context;
  record(step, {
    type: 'ended',
    work,
    reason: run.reason,
    ...errorOf(run),
    ...(run.reason === 'completed' && run.parsed?.json !== undefined && { output: run.parsed.json }),
  });
}

export function announceResult(step: AgentStep): void {
  const { run } = step.context;
  const { id, reason, text, usage, turnCount, plan } = run;
  const output = reason === 'completed' ? run.parsed?.output : undefined;
  step.events.push({
    type: 'result',
    runId: id,
    reason,
    text,
    usage,
    turnCount,
    ...(output !== undefined && { output }),
    ...errorOf(run),
    ...(reason === 'stopped' && { stop: plan?.stop }),
  });
}
