import type { SummaryPlan } from '../../machines/agent/contract.ts';
import { isToolUse, type Message } from '../../machines/protocol/messages.ts';
import { historyTokens } from './estimate.ts';
import { repairHistory } from './repair.ts';
import { blocksOf, note, roundsOf, startOfRecent, withoutThinking } from './rounds.ts';
import { type Goal, microcompact, RECENT_SHARE, truncate } from './steps.ts';

const WHAT_TO_KEEP =
  "Keep the user's goals and constraints, the decisions made, every change that has been made and must not be repeated, the names, paths and values that still matter, the errors met, and what is left to do.";

export interface SummaryBrief {
  model: string;
  instructions: string | undefined;
  /** How large the summary request's messages may be, in estimated tokens. */
  room: number;
}

/** The rounds before this one are summarised. The last round stays unless it holds results that would crowd out the rest. */
function firstKept(messages: readonly Message[], { tokens }: Goal): number {
  const rounds = roundsOf(messages);
  const tail = rounds.slice(startOfRecent(rounds, tokens * RECENT_SHARE)).flat();
  const isTooLarge =
    historyTokens(tail) > tokens * 0.75 && blocksOf(tail).some(isToolUse) && tail.at(-1)?.role === 'user';
  return messages.length - (isTooLarge ? 0 : tail.length);
}

/** Where it fits, the request begins with the history unchanged, so that the cache serves it. */
export function planSummary(messages: readonly Message[], goal: Goal, brief: SummaryBrief): SummaryPlan | undefined {
  const keepFrom = firstKept(messages, goal);
  const head = messages.slice(0, keepFrom);
  if (head.every((message) => goal.request.includes(message))) return undefined;
  const words = Math.max(100, Math.min(3_000, Math.round(goal.tokens * 0.15)));
  const ask = note(
    `The conversation so far is about to be replaced by your summary of it. Write that summary now, in ${words} words at most, and do nothing else. ${brief.instructions ?? WHAT_TO_KEEP}`,
  );
  const fit = {
    tokens: brief.room - historyTokens([ask]),
    request: goal.request.filter((message) => head.includes(message)),
  };
  const fits = (candidate: readonly Message[]): boolean => historyTokens(candidate) <= fit.tokens;
  const cleared = fits(head) ? head : withoutThinking(microcompact(head, fit));
  // The question is a prompt, which cannot follow a server call that is still open.
  const { messages: asked, changes } = repairHistory([...(fits(cleared) ? cleared : truncate(cleared, fit)), ask]);
  return { model: brief.model, keepFrom, messages: changes.length > 0 ? withoutThinking(asked) : asked };
}

export function withSummary(
  messages: readonly Message[],
  { request }: Goal,
  keepFrom: number,
  summary: string,
): Message[] {
  const lead =
    'This summary of yours stands for the earlier conversation, including any work already done on the request that follows it.';
  const kept = messages.filter((message, at) => at >= keepFrom || request.includes(message));
  return [note(`${lead}\n\n${summary.trim()}`), ...kept];
}
