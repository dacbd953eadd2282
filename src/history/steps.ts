import {
  blocksOf,
  isToolResult,
  isToolUse,
  type Message,
  textOf,
  type ToolUseBlock,
} from '../../machines/messages/messages.ts';
import { isPrompt } from '../../machines/journal/session.ts';
import { capBlocks, capResults } from './budget.ts';
import { estimate, historyTokens } from './estimate.ts';
import {
  type HistoryRound,
  isNote,
  isServerSummary,
  mapBlocks,
  note,
  roundsOf,
  startOfRecent,
  startOfUnseen,
} from './rounds.ts';

export interface Goal {
  /** How large the messages may be, in estimated tokens. */
  tokens: number;
  /** The latest request, which must stay. */
  request: readonly Message[];
}

/** The share of the goal that goes to the newest rounds, which the light steps leave alone. */
export const RECENT_SHARE = 0.4;

const SMALLEST_HUGE_PROMPT = 4_000;

const CLEARED =
  '[This old result was cleared to fit the context. Make the call again if you need it and it is safe to repeat.]';

const isWork = (round: HistoryRound): boolean =>
  round[0]?.role === 'assistant' && !blocksOf(round).some(isServerSummary);

const clip = (text: string, length: number): string => (text.length > length ? `${text.slice(0, length)}…` : text);

export interface SnipRules {
  isRead(call: ToolUseBlock): boolean;
  isObsolete(round: HistoryRound): boolean;
}

/** Cuts rounds whose reads were all made again later, and rounds that the host marks. */
export function snip(messages: readonly Message[], { request }: Goal, rules: SnipRules): Message[] {
  const readLater = new Set<string>();
  const keyOf = ({ toolset_name, name, input }: ToolUseBlock): string => JSON.stringify([toolset_name, name, input]);
  const rounds = roundsOf(messages);
  const unseen = rounds.length - startOfUnseen(rounds);
  const kept = rounds.reverse().filter((round, age) => {
    const blocks = blocksOf(round);
    const calls = blocks.filter(isToolUse);
    const isRepeated = isWork(round) && calls.length > 0 && calls.every((call) => readLater.has(keyOf(call)));
    const mayGo = age >= unseen && !round.some((message) => request.includes(message)) && !blocks.some(isServerSummary);
    if (mayGo && (isRepeated || rules.isObsolete(round))) return false;
    const failed = blocks.filter(isToolResult).filter(({ is_error }) => is_error);
    const worked = calls.filter(
      (call) => !call.toolset_name && rules.isRead(call) && !failed.some(({ tool_use_id }) => tool_use_id === call.id),
    );
    for (const call of worked) readLater.add(keyOf(call));
    return true;
  });
  return kept.reverse().flat();
}

/** An earlier prompt that fills the goal by itself would otherwise push out everything before it. */
function capHugePrompt(message: Message, { tokens, request }: Goal): Message {
  const isHuge =
    isPrompt(message) &&
    !request.includes(message) &&
    !isNote(message) &&
    historyTokens([message]) > Math.max(tokens, SMALLEST_HUGE_PROMPT);
  return isHuge
    ? { ...message, content: capBlocks(message.content, Math.max(tokens, SMALLEST_HUGE_PROMPT) * RECENT_SHARE) }
    : message;
}

/** Clears the bodies of all old results at once, since each edit costs the cache. */
export function microcompact(messages: readonly Message[], goal: Goal): Message[] {
  const { tokens } = goal;
  const rounds = roundsOf(messages.map((message) => capHugePrompt(message, goal)));
  const recent = startOfRecent(rounds, tokens * RECENT_SHARE);
  const clear = (message: Message): Message =>
    mapBlocks(message, (block) => {
      // A reference is what makes a deferred tool callable.
      const loadsTools =
        isToolResult(block) && Array.isArray(block.content) && block.content.some((b) => b.type === 'tool_reference');
      return isToolResult(block) && !loadsTools && estimate(block.content) > 2 * estimate(CLEARED)
        ? { ...block, content: CLEARED }
        : block;
    });
  return rounds.flatMap((round, at) => (at < recent ? round.map(clear) : round));
}

/** Results stay out of a digest: in a user message, a tool's text would carry the user's authority. */
function digestLines(round: HistoryRound): string[] {
  const blocks = blocksOf(round);
  const said = textOf(blocks).trim();
  const failed = (id: string): boolean => blocks.some((b) => isToolResult(b) && b.tool_use_id === id && b.is_error);
  const calls = blocks.flatMap((block) =>
    block.type === 'tool_use' || block.type === 'server_tool_use' || block.type === 'mcp_tool_use'
      ? `- ${block.name} ${clip(JSON.stringify(block.input), 120)}${failed(block.id) ? ' (failed)' : ''}`
      : [],
  );
  return said ? [`- you wrote ${JSON.stringify(clip(said, 160))}`, ...calls] : calls;
}

/** Folds each span of old tool rounds into a list of its calls. Prompts and final answers stay as they are. */
export function collapse(messages: readonly Message[], { tokens }: Goal): Message[] {
  const rounds = roundsOf(messages);
  const recent = startOfRecent(rounds, tokens * RECENT_SHARE);
  const folded: Message[] = [];
  let span: string[] = [];
  for (const [at, round] of rounds.entries()) {
    if (at < recent && isWork(round) && blocksOf(round).some(isToolUse)) {
      span.push(...digestLines(round));
      continue;
    }
    if (span.length > 0) folded.push(note(`Earlier steps of yours, without their results:\n${span.join('\n')}`));
    folded.push(...round);
    span = [];
  }
  return folded;
}

const DROPPED = note(
  'Earlier messages were dropped to fit the context. Check the current state before you repeat a change.',
);

/** The last resort: the request, and as many of the newest rounds as fit, with the last one's results capped if need be. */
export function truncate(messages: readonly Message[], { tokens, request }: Goal): Message[] {
  const rounds = roundsOf(messages);
  const room = tokens - historyTokens([DROPPED, ...request]);
  const start = startOfRecent(rounds, room);
  let tail = rounds.slice(start).flat();
  const roomForResults = room - historyTokens(tail.filter((message) => message.role !== 'user'));
  if (historyTokens(tail) > room && !tail.some(isPrompt)) {
    const limits = { perResult: roomForResults, total: roomForResults };
    tail = roomForResults > 0 ? tail.map((message, at, all) => capResults(message, all[at - 1], limits)) : [];
  }
  const head = request.filter((message) => !tail.includes(message));
  return head.length + tail.length === messages.length ? [...head, ...tail] : [DROPPED, ...head, ...tail];
}
