import { REPEATS_BEFORE_NOTE, REPEATS_NOTE } from '../../machines/agent/after-turn.ts';
import type { Session } from '../../machines/journal/session.ts';
import {
  isCalledFromCode,
  isToolResult,
  isToolUse,
  type Message,
  textOf,
  type ToolResultBlock,
  type ToolUseBlock,
} from '../../machines/messages/messages.ts';
import { sameJson } from '../../machines/turn/schedule.ts';
import { type Toolset, toolFor } from '../tools/toolset.ts';

const LONGEST_CYCLE = 4;
/** Enough for `MOST_REPEATS` of the longest cycle, and a whole number of cycles of any length. */
const ROUNDS_KEPT = 48;

type Round = { call: ToolUseBlock; result: ToolResultBlock | undefined }[];

/** The rounds since the user last spoke, the newest first. */
function* roundsBackwards({ messages, request }: Session): Generator<Round> {
  for (let at = messages.length - 1; at > (request.at(-1) ?? 0); at--) {
    const results = messages[at]?.content.filter(isToolResult) ?? [];
    const calls = results.length > 0 ? (messages[at - 1]?.content.filter(isToolUse) ?? []) : [];
    if (calls.length > 0) yield calls.map((call, index) => ({ call, result: results[index] }));
  }
}

/** By the latest request. Compaction takes rounds out of the history, and they still count. */
const remembered = new WeakMap<Message, Round[]>();

/** The newest first. It must be asked after every round. */
function recentRounds(session: Session): Round[] {
  const key = session.messages[session.request.at(-1) ?? 0];
  const known = key && remembered.get(key);
  const fresh = [...roundsBackwards(session).take(known ? 1 : ROUNDS_KEPT)];
  const isKnown = known && known[0]?.[0]?.call.id === fresh[0]?.[0]?.call.id;
  const rounds = isKnown ? known : [...fresh, ...(known ?? [])].slice(0, ROUNDS_KEPT);
  if (key) remembered.set(key, rounds);
  return rounds;
}

/** Errors count as equal whatever they say, and so do the results of a write, since many hold a time or an id. */
const isSame = (a: Round | undefined, b: Round | undefined, toolset: Toolset): boolean =>
  a !== undefined &&
  a.length === b?.length &&
  a.every(({ call, result }, at) => {
    const other = b[at];
    if (call.name !== other?.call.name || !sameJson(call.input, other.call.input)) return false;
    const tool = toolFor(toolset, call);
    // A browser scrolls with the same call each time.
    if (tool && (tool.effect ?? 'write') === 'write' && !tool.polls && !call.toolset_name) return true;
    return result?.is_error ? other.result?.is_error : sameJson(result?.content, other.result?.content);
  });

/**
 * How many times in a row the last few rounds have come, if the history ends with a whole number of them. Code that
 * loops, and a tool that polls without failing, with reads beside it, repeat on purpose.
 */
export function countRepeats(session: Session, toolset: Toolset): number {
  const rounds = recentRounds(session);
  const { messages } = session;
  const since = messages.slice(messages.findLastIndex(({ content }) => content.some(isToolResult)) + 1);
  if (since.some(({ role, content }) => role === 'assistant' || textOf(content) === REPEATS_NOTE)) return 0;
  for (let period = 1; period <= LONGEST_CYCLE; period++) {
    let length = period;
    while (isSame(rounds[length - period], rounds[length], toolset)) length++;
    if (length < period * 2 || length % period > 0) continue;
    const cycle = rounds.slice(0, period).flat();
    const tools = cycle.map(({ call }) => toolFor(toolset, call));
    const polls =
      tools.some((tool, at) => tool?.polls && !cycle[at]?.result?.is_error) &&
      tools.every((tool) => tool?.polls || tool?.effect === 'read');
    if (polls || cycle.some(({ call }) => isCalledFromCode(call))) return 0;
    if (length / period >= REPEATS_BEFORE_NOTE) return length / period;
  }
  return 0;
}
