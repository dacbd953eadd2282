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
  serverCallId,
  serverResultId,
  type ToolResultBlock,
} from '../../machines/messages/messages.ts';
import { errorResult } from '../../machines/messages/results.ts';
import { isPrompt } from '../../machines/journal/session.ts';
import { acceptableId } from '../anthropic/unique-ids.ts';
import { toResultContent } from '../tools/result-content.ts';
import { mapBlocks } from './rounds.ts';

type Report = (change: string) => undefined;

const SYSTEM_BLOCKS = ['text', 'tool_addition', 'tool_removal'];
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
  if (role === 'assistant' ? fromUser : fromModel)
    return report(`Removed a ${block.type} block from a ${role} message.`);
  if (role === 'system' && !SYSTEM_BLOCKS.includes(block.type))
    return report(`Removed a ${block.type} block from a system message.`);
  if (block.type === 'thinking' && !block.signature) return report('Removed thinking that has no signature.');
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
function pairCalls(messages: readonly Message[], report: Report): Message[] {
  const ids = new Set<string>();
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
        else results.push(report(`Answered the call ${id}, which had no result.`) ?? errorResult(call, UNANSWERED));
        return call;
      }),
    );
    for (const stray of offered) report(`Removed a result for ${stray.tool_use_id}, which answers no open call.`);
    const [first] = rest;
    const leading = blocksOf(rest).slice(0, results.length);
    if (blocksOf(rest).some(isToolResult) && !leading.every(isToolResult))
      report('Moved results ahead of other content.');
    const isInPlace =
      first?.content.length === results.length && results.every((result) => first.content.includes(result));
    const answers: Message[] = isInPlace ? [first] : [{ role: 'user', content: results }];
    const others = rest.map((message) => mapBlocks(message, (block) => (isToolResult(block) ? undefined : block)));
    const joined: Message[] =
      results.length > 0 && paired.length > 1 ? [{ role: 'assistant', content: blocksOf(paired) }] : paired;
    return [...joined, ...answers, ...others].filter(({ content }) => content.length > 0);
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

/** A system message goes after a user message, and not right before another. Elsewhere its text becomes the user's. */
function placeSystemMessages(messages: readonly Message[], report: Report): Message[] {
  return messages.map((message, at) => {
    const isPlaced = messages[at - 1]?.role === 'user' && messages[at + 1]?.role === 'assistant';
    if (message.role !== 'system' || isPlaced) return message;
    return (
      report('Turned a misplaced system message into a user message.') ?? { role: 'user', content: message.content }
    );
  });
}

/**
 * A history that the API accepts, and what that took. The same input always gives the same result, and messages that
 * need no change are kept as they are. The caller removes the thinking that a change makes stale.
 */
export function repairHistory(messages: readonly Message[]): { messages: Message[]; changes: string[] } {
  const changes: string[] = [];
  const report: Report = (change) => void changes.push(change);
  const hasContent = ({ content }: Message): boolean => content.length > 0;
  if (!messages.every(hasContent)) report('Removed empty messages.');
  const clean = messages
    .map((message) => mapBlocks(message, (block) => cleanBlock(block, message.role, report)))
    .filter(hasContent);
  const closed = closeServerCalls(pairCalls(clean, report), report);
  const trimmed = closed.map((message, at) =>
    closed[at + 1]?.role === 'assistant' ? message : trimThinking(message, report),
  );
  const placed = placeSystemMessages(trimmed.filter(hasContent), report);
  if (changes.length === 0) return { messages: placed, changes };
  // One change can call for another, as when a system message becomes a prompt after an open server call.
  const again = repairHistory(placed);
  return { messages: again.messages, changes: [...changes, ...again.changes] };
}
