import { answerText } from '../journal/answer.ts';
import { hasNoReply, messagesToSend } from '../journal/session.ts';
import type { RunInput } from '../contract/settings.ts';
import { nextTurnCount } from './after-turn.ts';
import type { TurnInput } from '../turn/contract.ts';
import type { AgentContext, CompactionInput, HistoryInput, MendInput, PlanInput, ReviewInput } from './contract.ts';
import { standingOf } from './playbook.ts';
import { currentModel, remainingBudget, remainingFallbacks } from './run.ts';

type Args = { context: AgentContext };

function ofRun(context: AgentContext): RunInput {
  const { resources, settings, session, run } = context;
  const direction = run.diagnosis?.trial?.direction ?? session.direction;
  const chosen = [session.config.params, standingOf(context)?.params, run.plan?.params];
  const params = chosen.some(Boolean) ? Object.assign({}, ...chosen) : undefined;
  return { resources, settings: direction || params ? { ...settings, direction, params } : settings, runId: run.id };
}

export const history = ({ context }: Args): HistoryInput => ({
  ...ofRun(context),
  session: context.session,
  model: currentModel(context),
});

export function preparation({ context }: Args): HistoryInput {
  const { task, plan } = context.run;
  const { tools, instructions } = context.session.config;
  const wish = { tools: plan?.tools ?? tools, instructions: plan?.instructions ?? instructions, planned: plan?.tools };
  return { ...history({ context }), wish: task === 'converse' ? wish : undefined };
}

export const plan = ({ context }: Args): PlanInput => ({
  ...ofRun(context),
  messages: context.session.messages,
  turnCount: nextTurnCount(context.run),
  usage: context.run.usage,
});

export function review({ context }: Args): ReviewInput {
  const { text, answerFrom, parsed } = context.run;
  const { messages, used, answer } = context.session;
  return {
    ...ofRun(context),
    messages,
    // The run's own text lacks the beginning of an answer that an earlier run left unfinished.
    text: answerText(answer),
    answer: text.slice(answerFrom),
    output: parsed?.output,
    attempt: used.reviews + 1,
  };
}

export const compactionStep =
  (step: CompactionInput['step']) =>
  ({ context }: Args): CompactionInput => ({ ...history({ context }), step, compaction: context.run.compaction });

export const mending = ({ context }: Args): MendInput => ({
  ...history({ context }),
  failure: context.run.diagnosis?.failure,
  verdicts: context.run.diagnosis?.verdicts ?? [],
});

export const turn = ({ context }: Args): TurnInput => ({
  ...ofRun(context),
  seed: context.seed,
  serial: context.serial,
  purpose: 'reply',
  isFirst: hasNoReply(context.session),
  messages: context.run.diagnosis?.trial?.messages ?? messagesToSend(context.session),
  container: context.session.container,
  model: currentModel(context),
  fallbackModels: remainingFallbacks(context),
  budgetUsd: remainingBudget(context),
  round: context.session.round,
});

export const probeTurn = (args: Args): TurnInput => ({ ...turn(args), purpose: 'probe', fallbackModels: [] });

export function summaryTurn({ context }: Args): TurnInput {
  const main = turn({ context });
  const { model = main.model, messages = [], cachedMessages } = context.run.compaction.plan ?? {};
  const fallbackModels = [main.model, ...main.fallbackModels].filter((other) => other !== model);
  return { ...main, purpose: 'summary', model, messages, cachedMessages, container: undefined, fallbackModels };
}
