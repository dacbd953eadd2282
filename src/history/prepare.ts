import type { HistoryInput, Measure, Preparation } from '../../machines/agent/contract.ts';
import { describeError } from '../../machines/contract/failure.ts';
import type { Message } from '../../machines/messages/messages.ts';
import { applyEntries, awaitsServerResult, isPrompt, type Session } from '../../machines/journal/session.ts';
import { capResults } from './budget.ts';
import { editTo, requestOf, scaleOf, sizeOf } from './edit.ts';
import { historyTokens } from './estimate.ts';
import { runHostStep } from './host-step.ts';
import type { ContextWorld } from './options.ts';
import { repairHistory } from './repair.ts';
import { startOfUnsent, withoutThinking } from './rounds.ts';

/** Compacting to well below the threshold makes it rare. */
const TARGET_SHARE = 0.65;
/** How much of the window the PDFs of one round may fill. */
const PDF_SHARE = 0.5;

/** The system prompt, the tools and the request. A size above the estimate is put down to them only if they are most of it. */
function fixedTokens(session: Session, overhead: number): number {
  const fixed = overhead + historyTokens(requestOf(session));
  const scale = scaleOf(session, overhead);
  return fixed * (fixed * scale > sizeOf(session, overhead) * 0.8 ? scale : Math.min(1, scale));
}

function measure(session: Session, window: number, { options, overhead, maxTokens }: ContextWorld): Measure {
  const tokens = sizeOf(session, overhead);
  const ceiling = window - Math.min(window * 0.25, maxTokens + window * 0.05);
  const { threshold: chosen = ceiling } = options;
  const asked = chosen <= 1 ? chosen * window : chosen;
  // A threshold in tokens can lie above a window that an overflow has corrected since.
  const threshold = Math.floor(asked > window ? ceiling : asked);
  const { messages, request } = session;
  const newPrompts = messages.slice(startOfUnsent(messages)).filter(isPrompt);
  const cannotFit =
    tokens > threshold && (messages.length === request.length || fixedTokens(session, overhead) > window);
  const target = Math.floor(threshold * TARGET_SHARE);
  return { tokens, window, threshold, target, cannotFit, newPromptTokens: historyTokens(newPrompts) };
}

/** A run that stopped at a pause leaves a reply that the API takes only as the last message. */
function promptFollowsUnfinishedReply(messages: readonly Message[], unsentFrom: number): boolean {
  return messages.slice(unsentFrom).some(isPrompt) && awaitsServerResult(messages.slice(0, unsentFrom));
}

async function withinBudget(
  session: Session,
  unsentFrom: number,
  window: number,
  world: ContextWorld,
): Promise<{ messages: readonly Message[]; error?: string }> {
  const {
    budget,
    maxResultTokens = Math.min(25_000, window * 0.15),
    maxRoundTokens = Math.min(100_000, window * 0.2),
  } = world.options;
  const { messages } = session;
  const unsent = messages.slice(unsentFrom);
  if (budget === false || unsent.every(isPrompt)) return { messages };
  let error: string | undefined;
  try {
    const goal = { tokens: maxRoundTokens, request: requestOf(session) };
    if (budget) return { messages: await runHostStep(budget, messages.slice(0, unsentFrom), unsent, goal, world) };
  } catch (thrown) {
    error = `The host's step failed, so the built-in one ran: ${describeError(thrown)}`;
  }
  const limits = { perResult: maxResultTokens, total: maxRoundTokens, pdfs: window * PDF_SHARE };
  const capped = unsent.map((message) => capResults(message, messages[unsentFrom - 1], limits));
  return {
    messages: capped.every((message, at) => message === unsent[at])
      ? messages
      : [...messages.slice(0, unsentFrom), ...capped],
    error,
  };
}

/** What must change before the next request, and the size after that. An ordinary round costs only its new messages. */
export async function prepareRequest({ session, model }: HistoryInput, world: ContextWorld): Promise<Preparation> {
  const window = world.windowOf(model);
  const unsentFrom = startOfUnsent(session.messages);
  const { messages: budgeted, error } = await withinBudget(session, unsentFrom, window, world);
  const wasCapped = budgeted !== session.messages && budgeted.some((message, at) => message !== session.messages[at]);
  const repaired = promptFollowsUnfinishedReply(budgeted, unsentFrom) ? repairHistory(budgeted) : undefined;
  if (!wasCapped && !repaired && !session.staleThinking && !error) return { measure: measure(session, window, world) };

  const next = repaired?.messages ?? budgeted;
  const edit = editTo(session, session.staleThinking ? withoutThinking(next) : next, world.overhead);
  const after = measure(applyEntries(session, [{ type: 'edited', edit }]), window, world);
  const sizes = { tokensBefore: sizeOf(session, world.overhead), tokensAfter: after.tokens };
  return {
    edit,
    measure: after,
    repairs: repaired?.changes,
    shrinkage: wasCapped || error ? { step: 'budget', ...sizes, error } : undefined,
  };
}
