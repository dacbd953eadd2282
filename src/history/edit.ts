import type { BetaToolUnion } from '@anthropic-ai/sdk/resources/beta';
import type { HistoryEdit } from '../../machines/journal/entries.ts';
import type { Message } from '../../machines/messages/messages.ts';
import type { Session } from '../../machines/journal/session.ts';
import { withoutDependents } from './dependents.ts';
import { historyTokens, tokensFrom } from './estimate.ts';
import { offerTo } from './missing-tools.ts';
import { isServerSummary, withoutSignedThinking } from './rounds.ts';

export const requestOf = ({ messages, request }: Session): Message[] => request.flatMap((at) => messages[at] ?? []);

/** The API ignores what precedes its own summary. The latest request stays all the same. */
export function countedPart(messages: readonly Message[], request: readonly Message[]): Message[] {
  const start = messages.findLastIndex(({ content }) => content.some(isServerSummary));
  return messages.filter((message, at) => at >= start || request.includes(message));
}

/** The last reported size, and an estimate of what came after it. `overhead` is the system prompt and the tools. */
export function sizeOf({ messages, size }: Session, overhead: number): number {
  const base = size?.tokens ?? overhead;
  return Math.ceil(base + (size ? tokensFrom(messages, size.messages) : historyTokens(countedPart(messages, []))));
}

/** How many real tokens one estimated token stands for in this session. */
export const scaleOf = (session: Session, overhead: number): number =>
  sizeOf(session, overhead) / (overhead + historyTokens(countedPart(session.messages, [])) || 1);

function toParts(before: readonly Message[], after: readonly Message[]): HistoryEdit['parts'] {
  const places = new Map(before.map((message, at) => [message, at]));
  const parts: HistoryEdit['parts'] = [];
  for (const message of after) {
    const at = places.get(message);
    const last = parts.at(-1);
    if (at === undefined) parts.push(message);
    else if (Array.isArray(last) && last[1] === at) last[1] = at + 1;
    else parts.push([at, at + 1]);
  }
  return parts;
}

interface Edited {
  edit: HistoryEdit;
  /** What else had to change. */
  repairs: string[];
}

/** The edit that turns the session's history into `next`, without all that the change makes stale or leaves dangling. */
export function reviseTo(
  session: Session,
  next: readonly Message[],
  { overhead, tools }: { overhead: number; tools?: readonly BetaToolUnion[] },
  request: readonly Message[] = requestOf(session),
): Edited {
  const { messages: whole, changes: repairs } = withoutDependents(
    session.messages,
    next,
    tools && offerTo(session, tools),
  );
  const differsAt = whole.findIndex((message, at) => message !== session.messages[at]);
  const same = differsAt < 0 ? whole.length : differsAt;
  const messages = [...whole.slice(0, same), ...withoutSignedThinking(whole.slice(same))];
  const edit = {
    parts: toParts(session.messages, messages),
    request: request.map((m) => messages.indexOf(m)).filter((at) => at >= 0),
  };
  if (same >= (session.size?.messages ?? 0)) return { edit, repairs };
  const tokens = (overhead + historyTokens(countedPart(messages, []))) * scaleOf(session, overhead);
  return { edit: { ...edit, tokens: Math.ceil(tokens) }, repairs };
}

/** The same, for a change that leaves the tools as they are. */
export const editTo = (
  session: Session,
  next: readonly Message[],
  overhead: number,
  request?: readonly Message[],
): HistoryEdit => reviseTo(session, next, { overhead }, request).edit;
