import {
  type Block,
  blocksOf,
  isBlank,
  isRecord,
  isThinking,
  isToolResult,
  isToolUse,
  type Message,
  openServerCalls,
  saysSomething,
  serverCallId,
  serverResultId,
  type ToolResultBlock,
} from '../../machines/messages/messages.ts';
import { errorResult } from '../../machines/messages/results.ts';
import { isPrompt } from '../../machines/journal/session.ts';
import { isToolChange } from '../anthropic/tool-mentions.ts';
import { acceptableId } from '../anthropic/unique-ids.ts';
import { toResultContent } from '../tools/result-content.ts';
import { mapBlocks } from './rounds.ts';
import { misplacedIn, moveSystemMessages } from './system-messages.ts';

export interface Repair {
  messages: readonly Message[];
  changes: string[];
}

interface Leeway {
  /** The calls of a reply that ends the history get no result, since the session takes them up. */
  leavesCallsOpen?: boolean;
  /** Tells a message that the host has just written from one that the API has accepted before. */
  isHosts?: ((message: Message) => boolean) | undefined;
}

type Report = (change: string) => undefined;

const UNANSWERED =
  'Outcome unknown: the history holds no result for this call. Check what it changed before you repeat it.';

function cleanResult(block: ToolResultBlock, report: Report): ToolResultBlock {
  const { content, is_error: isError = false } = block;
  if (!isError && (content === undefined || typeof content === 'string' || content?.length === 0)) return block;
  const clean = toResultContent(content ?? undefined, isError);
  if (JSON.stringify(clean) === JSON.stringify(content)) return block;
  report(`Rewrote the content of the result for ${block.tool_use_id}.`);
  return { ...block, content: clean };
}

function cleanBlock(block: Block, role: Message['role'], report: Report): Block | undefined {
  const fromModel = isToolUse(block) || isThinking(block) || serverCallId(block) !== undefined;
  const fromUser = isToolResult(block) || block.type === 'document' || block.type === 'image';
  if (isBlank(block)) return report('Removed a blank text block.');
  if ((role === 'assistant' ? fromUser : fromModel) || (role !== 'system' && isToolChange(block)))
    return report(`Removed a ${block.type} block from a ${role} message.`);
  if (role === 'system' && block.type !== 'text' && !isToolChange(block))
    return report(`Removed a ${block.type} block from a system message.`);
  if (isToolResult(block)) return cleanResult(block, report);
  if (isToolUse(block) && !isRecord(block.input)) {
    report(`Replaced the input of ${block.id}, which is no object.`);
    return { ...block, input: {} };
  }
  if (block.type !== 'text' || role === 'assistant' || !block.citations?.length) return block;
  report('Removed citations from user text.');
  return { ...block, citations: null };
}

/** Runs of replies, each with the messages up to the next reply. The API reads neighbours of one role as one turn. */
function exchangesOf(messages: readonly Message[]): { replies: Message[]; rest: Message[] }[] {
  const exchanges: { replies: Message[]; rest: Message[] }[] = [{ replies: [], rest: [] }];
  for (const message of messages) {
    if (message.role === 'assistant' && exchanges.at(-1)?.rest.length) exchanges.push({ replies: [], rest: [] });
    exchanges.at(-1)?.[message.role === 'assistant' ? 'replies' : 'rest'].push(message);
  }
  return exchanges;
}

/** Gives each call a valid id and one result, in a message of results right after its reply. */
function pairCalls(messages: readonly Message[], { leavesCallsOpen }: Leeway, report: Report): Message[] {
  const ids = new Set<string>();
  /** Calls of async tools, which a later message may answer again. */
  const running = new Set<string>();
  return exchangesOf(messages).flatMap(({ replies, rest }) => {
    const offered = blocksOf(rest).filter(isToolResult);
    const results: ToolResultBlock[] = [];
    const paired = replies.map((reply) =>
      mapBlocks(reply, (block) => {
        if (!isToolUse(block)) return block;
        const id = acceptableId(block.id, (candidate) => ids.has(candidate));
        const call = id === block.id ? block : (report(`Renamed the call ${block.id} to ${id}.`) ?? { ...block, id });
        const at = offered.findIndex(({ tool_use_id }) => tool_use_id === block.id);
        const [found] = at < 0 ? [] : offered.splice(at, 1);
        ids.add(id);
        if (found) results.push(call === block ? found : { ...found, tool_use_id: id });
        else if (rest.length > 0 || !leavesCallsOpen)
          results.push(report(`Answered the call ${id}, which had no result.`) ?? errorResult(call, UNANSWERED));
        return call;
      }),
    );
    for (const { tool_use_id: id, status } of results) if (status === 'running') running.add(id);
    for (const late of offered) {
      const id = late.tool_use_id;
      if (running.delete(id)) results.push(late);
      else report(`Removed a result for ${id}, which answers no open call.`);
      if (late.status === 'running' && results.includes(late)) running.add(id);
    }
    const [first] = rest;
    const leading = blocksOf(rest).slice(0, results.length);
    if (blocksOf(rest).some(isToolResult) && !leading.every(isToolResult))
      report('Moved results ahead of other content.');
    const isInPlace =
      first?.role === 'user' &&
      first.content.length === results.length &&
      results.every((result) => first.content.includes(result));
    const answers: Message[] = isInPlace ? [first] : [{ role: 'user', content: results }];
    const others = rest.map((message) => mapBlocks(message, (block) => (isToolResult(block) ? undefined : block)));
    const joined: Message[] =
      paired.length > 1 && blocksOf(paired).some(isToolUse)
        ? [{ role: 'assistant', content: blocksOf(paired) }]
        : paired;
    return [...joined, ...answers, ...others].filter(saysSomething);
  });
}

/** A server call must have its result before the next prompt, and a result must have its call. */
function closeServerCalls(messages: readonly Message[], report: Report): Message[] {
  const made = new Set<string>();
  const ended = new Set<string>();
  const abandoned = new Set<string>();
  const open = new Set<string>();
  for (const message of messages) {
    if (isPrompt(message)) for (const id of open) abandoned.add(id);
    openServerCalls(message.content, open);
  }
  return messages.map((message) =>
    mapBlocks(message, (block) => {
      const [call, answered] = [serverCallId(block), serverResultId(block)];
      if (call && abandoned.has(call)) return report(`Removed the server call ${call}, which has no result.`);
      if (call && made.has(call)) return report(`Removed a repeat of the server call ${call}.`);
      if (call) made.add(call);
      if (answered && !made.has(answered)) return report(`Removed a server result for ${answered}, which has no call.`);
      if (answered && ended.has(answered)) return report(`Removed a second server result for ${answered}.`);
      if (answered) ended.add(answered);
      if (!isToolUse(block) || !block.caller || block.caller.type === 'direct' || made.has(block.caller.tool_id))
        return block;
      return { ...block, caller: { type: 'direct' } };
    }),
  );
}

function trimThinking(message: Message, report: Report): Message {
  const end = message.content.findLastIndex((block) => !isThinking(block));
  return mapBlocks(message, (block, at) => (at > end ? report('Removed thinking from the end of a reply.') : block));
}

/** A host's misplaced text becomes the user's, which every model takes. Any other system message moves, and keeps its force. */
function placeSystemMessages(
  messages: readonly Message[],
  isHosts: Leeway['isHosts'],
  report: Report,
): readonly Message[] {
  const misplaced = misplacedIn(messages);
  if (misplaced.length === 0) return messages;
  const isText = (message: Message): boolean => !message.output_config && !message.content.some(isToolChange);
  const demoted = misplaced.filter((message) => isHosts?.(message) && isText(message));
  if (demoted.length > 0) {
    return messages.map((message) =>
      demoted.includes(message)
        ? (report('Turned a misplaced system message into a user message.') ?? {
            role: 'user',
            content: message.content,
          })
        : message,
    );
  }
  const moved = moveSystemMessages(messages, misplaced);
  if (moved.some((message, at) => message !== messages[at]))
    report('Moved a system message to where the API takes it.');
  return moved;
}

/** Pairs calls with results and puts each message where it may stand. Messages that need no change are kept as they are. */
export function restoreStructure(messages: readonly Message[], leeway: Leeway = {}): Repair {
  const changes: string[] = [];
  const report: Report = (change) => void changes.push(change);
  const closed = closeServerCalls(pairCalls(messages.filter(saysSomething), leeway, report), report);
  const trimmed = closed.map((message, at) =>
    closed[at + 1]?.role === 'assistant' ? message : trimThinking(message, report),
  );
  const placed = placeSystemMessages(trimmed.filter(saysSomething), leeway.isHosts, report);
  if (changes.length === 0) return { messages: placed, changes };
  // One change can call for another, as when a system message becomes a prompt after an open server call.
  const again = restoreStructure(placed, leeway);
  return { messages: again.messages, changes: [...changes, ...again.changes] };
}

/**
 * Makes what a host wrote into a history that the API accepts, always in the same way. The caller removes the thinking
 * that a change makes stale.
 */
export function repairHistory(messages: readonly Message[], leeway: Leeway): Repair {
  const changes: string[] = [];
  const report: Report = (change) => void changes.push(change);
  if (!messages.every(saysSomething)) report('Removed empty messages.');
  const clean = messages.map((message) => mapBlocks(message, (block) => cleanBlock(block, message.role, report)));
  const restored = restoreStructure(clean, { isHosts: () => true, ...leeway });
  return { messages: restored.messages, changes: [...changes, ...restored.changes] };
}
