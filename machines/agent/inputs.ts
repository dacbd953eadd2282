import { hasNoReply } from '../journal/session.ts';
import type { TurnInput } from '../turn/contract.ts';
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
  failure: context.run.diagnosis?.failure,
  verdicts: context.run.diagnosis?.verdicts ?? [],
});

export const turn = ({ context }: Args): TurnInput => ({
  resources: context.resources,
  settings: context.settings,
  runId: context.run.id,
  seed: context.seed,
  serial: context.serial,
  purpose: 'reply',
  isFirst: hasNoReply(context.session),
  messages: context.run.diagnosis?.trial?.messages ?? context.session.messages,
  container: context.session.container,
  model: currentModel(context),
  fallbackModels: remainingFallbacks(context),
  budgetUsd: remainingBudget(context),
  round: context.session.round,
});

export const probeTurn = (args: Args): TurnInput => ({ ...turn(args), purpose: 'probe', fallbackModels: [] });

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
