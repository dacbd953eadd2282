import type { SummaryPlan } from '../../machines/agent/contract.ts';
import { blocksOf, isToolResult, isToolUse, type Message } from '../../machines/messages/messages.ts';
import { isDirection } from '../anthropic/direction.ts';
import { capBlocks, capResults, fairCap } from './budget.ts';
import { withoutDependents } from './dependents.ts';
import { historyTokens } from './estimate.ts';
import { isNote, note, roundsOf, startOfRecent, withoutSignedThinking } from './rounds.ts';
import { type Goal, RECENT_SHARE } from './steps.ts';
import { misplacedIn } from './system-messages.ts';

export const SUMMARY_QUESTION = 'The conversation so far is about to be replaced by your summary of it.';

const WHAT_TO_KEEP =
  "Keep the user's goals and constraints, the decisions made, every change that has been made and must not be repeated, the names, paths and values that still matter, the errors met, and what is left to do.";

export interface SummaryBrief {
  model: string;
  instructions: string | undefined;
  /** How large the summary request's messages may be, in estimated tokens. */
  room: number;
  /** The history whose start the cache has for this model, and how much of it the model can read at once. */
  cached: { messages: readonly Message[]; room: number } | undefined;
}

/** The rounds before this one are summarised. The last round stays unless it holds results that would crowd out the rest. */
function firstKept(messages: readonly Message[], { tokens }: Goal): number {
  const rounds = roundsOf(messages);
  const tail = rounds.slice(startOfRecent(rounds, tokens * RECENT_SHARE)).flat();
  const isTooLarge =
    historyTokens(tail) > tokens * 0.75 && blocksOf(tail).some(isToolUse) && tail.at(-1)?.role === 'user';
  return messages.length - (isTooLarge ? 0 : tail.length);
}

/** The oldest rounds that fit in `tokens`, but at least one that is neither a note nor the request, or there is no gain. */
function oldestThatFit(messages: readonly Message[], { request }: Goal, tokens: number): Message[] {
  const head: Message[] = [];
  let used = 0;
  let hasSubstance = false;
  for (const round of roundsOf(messages)) {
    used += historyTokens(round);
    if (used > tokens && hasSubstance) break;
    head.push(...round);
    hasSubstance ||= round.some((message) => !request.includes(message) && !isNote(message));
  }
  return head;
}

/** A copy for the writer alone, for when even the least that can be summarised is too large for it. */
function squeezed(head: readonly Message[], tokens: number): Message[] {
  const share = fairCap(
    head.map((message) => historyTokens([message])),
    tokens,
  );
  return withoutSignedThinking(head).map((message) => {
    if (historyTokens([message]) <= share) return message;
    return message.content.some(isToolResult)
      ? capResults(message, undefined, { perResult: share, total: share })
      : { ...message, content: capBlocks(message.content, share) };
  });
}

/** The question cannot follow a system message, and one behind it would outrank it. The next request tells it again. */
const withoutLastDirection = (messages: readonly Message[]): Message[] =>
  messages.slice(0, messages.findLastIndex((message) => !isDirection(message)) + 1);

/**
 * The last request again, and whatever else is not kept, then the question. That is more than the summary stands for, and
 * it undoes what lighter steps have cut, but a read from the cache costs a tenth.
 */
function fromCache(
  { messages, room }: NonNullable<SummaryBrief['cached']>,
  keptCount: number,
  ask: Message,
): Pick<SummaryPlan, 'messages' | 'cachedMessages'> | undefined {
  const lastReply = messages.findLastIndex(({ role }) => role === 'assistant');
  const cachedMessages = messages.findLastIndex(({ role }, at) => role === 'user' && at < lastReply) + 1;
  const head = withoutLastDirection(messages.slice(0, Math.max(cachedMessages, messages.length - keptCount)));
  const asked = [...head, ask];
  const isValid = withoutDependents(head, asked).changes.length === 0 && misplacedIn(asked).length === 0;
  return cachedMessages > 0 && isValid && historyTokens(asked) <= room
    ? { messages: asked, cachedMessages }
    : undefined;
}

export function planSummary(messages: readonly Message[], goal: Goal, brief: SummaryBrief): SummaryPlan | undefined {
  const old = messages.slice(0, firstKept(messages, goal));
  if (old.every((message) => goal.request.includes(message))) return undefined;
  const words = Math.max(100, Math.min(3_000, Math.round(Math.min(goal.tokens, brief.room) * 0.15)));
  const ask = note(
    `${SUMMARY_QUESTION} Write that summary now, in ${words} words at most, and call no tool. ${brief.instructions ?? WHAT_TO_KEEP}`,
  );
  const cached = brief.cached && fromCache(brief.cached, messages.length - old.length, ask);
  if (cached) return { ...cached, model: brief.model, keepFrom: old.length };
  const room = brief.room - historyTokens([ask]);
  const head = oldestThatFit(old, goal, room);
  const shown = withoutLastDirection(head);
  // The question is a prompt, which cannot follow a server call that is still open.
  const { messages: asked, changes } = withoutDependents(shown, [
    ...(historyTokens(shown) > room ? squeezed(shown, room) : shown),
    ask,
  ]);
  return {
    model: brief.model,
    keepFrom: head.length,
    isPartial: head.length < old.length,
    messages: changes.length > 0 ? withoutSignedThinking(asked) : [...asked],
  };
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
