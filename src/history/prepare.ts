import type { HistoryInput, Measure, Preparation } from '../../machines/agent/contract.ts';
import { describeError } from '../../machines/contract/failure.ts';
import type { Message } from '../../machines/messages/messages.ts';
import { applyEntries } from '../../machines/journal/fold.ts';
import { awaitsServerResult, isPrompt, type Session } from '../../machines/journal/session.ts';
import { capResults } from './budget.ts';
import { requestOf, reviseTo, scaleOf, sizeOf } from './edit.ts';
import { historyTokens } from './estimate.ts';
import { runHostStep } from './host-step.ts';
import { missingTools } from './missing-tools.ts';
import type { ContextWorld } from './options.ts';
import { startOfUnsent, withoutSignedThinking } from './rounds.ts';
import { misplacedIn } from './system-messages.ts';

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

/** A prompt cannot follow a paused reply or a system message, and `configure` or a deploy can take a tool away. */
function needsRepair(messages: readonly Message[], unsentFrom: number, { tools }: ContextWorld): boolean {
  const unsent = messages.slice(unsentFrom);
  const hasPrompt = unsent.some(isPrompt);
  return (
    (hasPrompt && awaitsServerResult(messages.slice(0, unsentFrom))) ||
    (hasPrompt && misplacedIn(messages.slice(Math.max(0, unsentFrom - 1))).length > 0) ||
    missingTools(messages, tools).length > 0
  );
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
  const isBroken = needsRepair(budgeted, unsentFrom, world);
  if (!wasCapped && !isBroken && !session.staleThinking && !error) return { measure: measure(session, window, world) };

  const next = session.staleThinking ? withoutSignedThinking(budgeted) : budgeted;
  const { edit, repairs } = reviseTo(session, next, world);
  const after = measure(applyEntries(session, [{ type: 'edited', edit }]), window, world);
  const sizes = { tokensBefore: sizeOf(session, world.overhead), tokensAfter: after.tokens };
  return {
    edit,
    measure: after,
    repairs,
    shrinkage: wasCapped || error ? { step: 'budget', ...sizes, error } : undefined,
  };
}
