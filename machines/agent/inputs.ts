import type { TurnInput } from '../turn/contract.ts';
import { MOST_TRIES } from './after-turn.ts';
import type { AgentContext, CompactionInput, FinishInput, HistoryInput, MendInput } from './contract.ts';
import { currentModel, remainingBudget, remainingFallbacks } from './run.ts';

type Args = { context: AgentContext };

export const history = ({ context }: Args): HistoryInput => ({
  resources: context.resources,
  settings: context.settings,
  runId: context.run.id,
  session: context.session,
  model: currentModel(context),
});

export const compactionStep =
  (step: CompactionInput['step']) =>
  ({ context }: Args): CompactionInput => ({ ...history({ context }), step, compaction: context.run.compaction });

export const mending = ({ context }: Args): MendInput => ({
  ...history({ context }),
  failure: context.run.failure,
  isLastTry: context.run.recoveries.replaceMedia === MOST_TRIES.replaceMedia,
});

export const turn = ({ context }: Args): TurnInput => ({
  resources: context.resources,
  settings: context.settings,
  runId: context.run.id,
  seed: context.seed,
  serial: context.serial,
  purpose: 'reply',
  messages: context.session.messages,
  container: context.session.container,
  model: currentModel(context),
  fallbackModels: remainingFallbacks(context),
  budgetUsd: remainingBudget(context),
  round: context.session.round,
});

export function summaryTurn({ context }: Args): TurnInput {
  const main = turn({ context });
  const { model = main.model, messages = [] } = context.run.compaction.plan ?? {};
  const fallbackModels = [main.model, ...main.fallbackModels].filter((other) => other !== model);
  return { ...main, purpose: 'summary', model, messages, container: undefined, fallbackModels };
}

export const finish = ({ context: { resources, run } }: Args): FinishInput => ({
  resources,
  answer: run.reason === 'completed' && run.task === 'converse' ? run.text.slice(run.answerFrom) : undefined,
});
