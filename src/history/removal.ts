import type { Session } from '../../machines/journal/session.ts';
import {
  type Block,
  blocksOf,
  isCalledFromCode,
  isRecord,
  isThinking,
  isToolResult,
  isToolUse,
  type Message,
  serverCallId,
  serverResultId,
  type ToolResultBlock,
  type ToolUseBlock,
} from '../../machines/messages/messages.ts';
import { indexOf } from '../anthropic/history-index.ts';
import { isToolChange, keyOfChange } from '../anthropic/tool-mentions.ts';
import { acceptableId } from '../anthropic/unique-ids.ts';
import { requestOf } from './edit.ts';
import { mapBlocks, note } from './rounds.ts';
import type { Suspect } from './suspects.ts';
import { withStandingOrders } from './system-messages.ts';

/** Tells a call to one of the request's own tools, whose name the API is known to take. */
export type IsOffered = (call: ToolUseBlock) => boolean;

const REMOVED = '[Removed, because the API refused the conversation with it: ';

/** It does not quote the error, which may quote what was refused. */
export const noteFor = (what: string): { type: 'text'; text: string } => ({ type: 'text', text: `${REMOVED}${what}]` });

export const isRemovalNote = (block: Block): boolean => block.type === 'text' && block.text.startsWith(REMOVED);

const plainName = (name: string): string => name.replace(/[^\w-]/g, '_').slice(0, 64);

/** Only the fields that every API knows, since any other may be what it refused. */
function bareResult({ tool_use_id, content, is_error, status, toolset_name }: ToolResultBlock): ToolResultBlock {
  return {
    type: 'tool_result',
    tool_use_id,
    ...(content && { content }),
    ...(is_error && { is_error }),
    ...(status && { status }),
    ...(toolset_name && { toolset_name }),
  };
}

/** A result stays, emptied, so that the model still knows what has run. */
export const emptiedResult = (result: ToolResultBlock): ToolResultBlock => ({
  ...bareResult(result),
  content: noteFor(`the result of this call, which ${result.is_error ? 'failed' : 'succeeded'}`).text,
});

function emptiedCall(call: ToolUseBlock, id: string, isOffered: IsOffered): ToolUseBlock {
  const { name, toolset_name, caller } = call;
  return {
    type: 'tool_use',
    // Code that waits for a result knows its call by the id.
    ...(isCalledFromCode(call) && caller ? { id: call.id, caller } : { id }),
    name: isOffered(call) || toolset_name ? name : 'removed_tool',
    ...(toolset_name && { toolset_name }),
    input: {},
  };
}

function describeServerCall(call: Block & { name: string }, blocks: readonly Block[]): string {
  const result = blocks.find((block) => serverResultId(block) === serverCallId(call));
  const { is_error: isError, content }: Record<string, unknown> = { ...result };
  const hasFailed = isError || (isRecord(content) && String(content.type).endsWith('_error'));
  const outcome = !result ? 'did not finish' : hasFailed ? 'failed' : 'succeeded';
  return `a call to ${plainName(call.name)}, which ${outcome}`;
}

/** What a system message said, as the user's. One that has been cleared says nothing. */
function demoted(message: Message, at: number, messages: readonly Message[]): Message {
  if (message.role !== 'system') return message;
  const isCleared = message.clear_at === 'next_user_message' && messages.slice(at).some(({ role }) => role === 'user');
  const content = message.content.flatMap((block): Block[] => {
    if (block.type === 'text') return isCleared ? [] : [{ type: 'text', text: block.text }];
    if (!isToolChange(block) || block.type !== 'tool_removal') return [];
    return note(`The tool ${plainName(keyOfChange(block))} is no longer available.`).content;
  });
  return { role: 'user', content };
}

/** Each message keeps its index, even one that is left empty. */
export function without(messages: readonly Message[], suspects: readonly Suspect[], isOffered: IsOffered): Message[] {
  const places = new Set(suspects.flatMap((suspect) => suspect.places.map((place) => place.join())));
  const kinds = new Set(suspects.map(({ kind }) => kind));
  const has = (...place: number[]): boolean => places.has(place.join());
  const { callIds } = indexOf(messages);
  const newIds = new Map<string, string>();
  const serverCalls = new Set<string | undefined>();

  const emptied = (block: Block, m: number, b: number): Block => {
    if (isToolResult(block)) return emptiedResult(block);
    if (isToolUse(block)) {
      const id = acceptableId(`toolu_removed_${m}_${b}`, (candidate) => callIds.has(candidate));
      const call = emptiedCall(block, id, isOffered);
      newIds.set(block.id, call.id);
      return call;
    }
    if (block.type !== 'server_tool_use' && block.type !== 'mcp_tool_use') return noteFor(block.type);
    serverCalls.add(block.id);
    return noteFor(describeServerCall(block, blocksOf(messages.slice(m))));
  };
  const change = (block: Block, m: number, b: number): Block | undefined => {
    if (isThinking(block)) return kinds.has('thinking') ? undefined : block;
    // A note there would have a system message's authority.
    if (has(m, b)) return messages[m]?.role === 'system' ? undefined : emptied(block, m, b);
    if (serverResultId(block)) return serverCalls.has(serverResultId(block)) ? undefined : block;
    if (block.type === 'text') return has(m, b, -1) ? { ...block, citations: null } : block;
    if (!isToolResult(block) || !Array.isArray(block.content)) return block;
    if (!block.content.some((_, i) => has(m, b, i))) return block;
    return { ...block, content: block.content.map((part, i) => (has(m, b, i) ? noteFor(part.type) : part)) };
  };
  const followingItsCall = (block: Block): Block => {
    const id = isToolResult(block) && newIds.get(block.tool_use_id);
    return id ? { ...bareResult(block), tool_use_id: id } : block;
  };
  const next = messages.map((message, m) =>
    mapBlocks(
      mapBlocks(message, (block, b) => change(block, m, b)),
      followingItsCall,
    ),
  );
  return kinds.has('system') ? next.map(demoted) : next;
}

/**
 * The last resort: the latest request, the system messages, and a count of all calls, so that the model does not make
 * them again. If the last run was refused as well, the names and the system role may be why, so they go too.
 */
export function afresh(session: Session): Message[] {
  const isSecondTime = session.lastReason !== 'completed';
  const names = blocksOf(session.messages).flatMap((block) =>
    'name' in block && (isToolUse(block) || serverCallId(block))
      ? isSecondTime
        ? 'tools'
        : plainName(block.name)
      : [],
  );
  const counts = [...Map.groupBy(names, String)].map(([name, { length }]) => `${length} to ${name}`).join(', ');
  const ran = counts && ` It held these calls: ${counts}. Check what they changed before you repeat one.`;
  const orders = withStandingOrders(session.messages, []);
  return [
    note(`The API refused the conversation so far, so it was removed.${ran}`),
    ...requestOf(session),
    ...(isSecondTime ? orders.map(demoted) : orders),
  ];
}
