import { REPEATS_BEFORE_NOTE, REPEATS_NOTE } from '../../machines/agent/after-turn.ts';
import type { Session } from '../../machines/journal/session.ts';
import {
  isCalledFromCode,
  isToolResult,
  isToolUse,
  textOf,
  type ToolResultBlock,
  type ToolUseBlock,
} from '../../machines/messages/messages.ts';
import { sameJson } from '../../machines/turn/schedule.ts';
import { type Toolset, toolFor } from '../tools/toolset.ts';

const LONGEST_CYCLE = 4;

type Round = { call: ToolUseBlock; result: ToolResultBlock | undefined }[];

/** The rounds since the user last spoke, the newest first. They are read only as far as they are compared. */
function* roundsBackwards({ messages, request }: Session): Generator<Round> {
  for (let at = messages.length - 1; at > (request.at(-1) ?? 0); at--) {
    const results = messages[at]?.content.filter(isToolResult) ?? [];
    const calls = results.length > 0 ? (messages[at - 1]?.content.filter(isToolUse) ?? []) : [];
    if (calls.length > 0) yield calls.map((call, index) => ({ call, result: results[index] }));
  }
}

/** Errors count as equal whatever they say, since many hold a time or an id. */
const isSame = (a: Round | undefined, b: Round | undefined): boolean =>
  a !== undefined &&
  a.length === b?.length &&
  a.every(({ call, result }, at) => {
    const other = b[at];
    if (call.name !== other?.call.name || !sameJson(call.input, other.call.input)) return false;
    return result?.is_error ? other.result?.is_error : sameJson(result?.content, other.result?.content);
  });

/**
 * How many times in a row the last few rounds have come, with the same calls and the same results, if the history ends
 * with a whole number of them. Code that loops, and a tool that polls with reads beside it, repeat on purpose.
 */
export function countRepeats(session: Session, toolset: Toolset): number {
  const { messages } = session;
  const since = messages.slice(messages.findLastIndex(({ content }) => content.some(isToolResult)) + 1);
  if (since.some(({ role, content }) => role === 'assistant' || textOf(content) === REPEATS_NOTE)) return 0;
  const source = roundsBackwards(session);
  const rounds: (Round | undefined)[] = [];
  const roundAt = (at: number): Round | undefined =>
    at < rounds.length ? rounds[at] : (rounds[at] = source.next().value);
  for (let period = 1; period <= LONGEST_CYCLE; period++) {
    let length = period;
    while (isSame(roundAt(length - period), roundAt(length))) length++;
    if (length < period * 2 || length % period > 0) continue;
    const calls = rounds.slice(0, period).flatMap((round) => round?.map(({ call }) => call) ?? []);
    const tools = calls.map((call) => toolFor(toolset, call));
    const polls = tools.some((tool) => tool?.polls) && tools.every((tool) => tool?.polls || tool?.effect === 'read');
    if (polls || calls.some(isCalledFromCode)) return 0;
    if (length / period >= REPEATS_BEFORE_NOTE) return length / period;
  }
  return 0;
}
