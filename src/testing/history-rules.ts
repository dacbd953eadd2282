import { MESSAGE_BLOCKS, RESULT_BLOCKS } from './block-types.ts';
import { isRecord } from '../integration.ts';
import {
  blocksOf,
  innerBlocks,
  isServerCall,
  isThinking,
  setsConfig,
  type WireBlock,
  type WireMessage,
} from './request.ts';

export const isBlankText = (block: WireBlock): boolean =>
  block.type === 'text' && (typeof block.text !== 'string' || !/\S/.test(block.text));

export const BLANK_TEXT = 'text content blocks must contain non-whitespace text';

function brokenResult(block: WireBlock): string | undefined {
  const inner = innerBlocks(block);
  if (inner.some(isBlankText)) return BLANK_TEXT;
  if (block.is_error !== true) return undefined;
  if (block.status !== undefined) return '`status` and `is_error` exclude each other';
  if (typeof block.content === 'string' ? !/\S/.test(block.content) : inner.length === 0)
    return 'content cannot be empty if `is_error` is true';
  return inner.some(({ type }) => type !== 'text') ? 'all content must be text if `is_error` is true' : undefined;
}

function isMisplaced(block: WireBlock, role: WireMessage['role']): boolean {
  if (block.type === 'tool_addition' || block.type === 'tool_removal') return role !== 'system';
  if (role === 'system') return block.type !== 'text';
  if (role === 'assistant') return block.type === 'tool_result' || block.type === 'document';
  return block.type === 'tool_use' || isServerCall(block) || isThinking(block);
}

function brokenBlock(block: WireBlock, role: WireMessage['role']): string | undefined {
  if (isBlankText(block)) return BLANK_TEXT;
  const isCall = block.type === 'tool_use' || isServerCall(block);
  if (isMisplaced(block, role)) return `\`${block.type}\` blocks are not allowed in ${role} messages`;
  if (isCall && (typeof block.id !== 'string' || !/^[\w-]+$/.test(block.id))) return 'id must match ^[a-zA-Z0-9_-]+$';
  if (isCall && (typeof block.name !== 'string' || block.name === '')) return 'name: Field required';
  if (isCall && String(block.name).length > 200) return 'name: must have at most 200 characters';
  if (isCall && !isRecord(block.input)) return 'input must be an object';
  if (role === 'user' && block.type === 'text' && Array.isArray(block.citations) && block.citations.length > 0)
    return 'user text cannot carry citations';
  return block.type === 'tool_result' ? brokenResult(block) : undefined;
}

const unknownTag = ({ type }: WireBlock): string =>
  `Input tag '${type}' found using 'type' does not match any of the expected tags`;

/** The rest of the message after the block's path, if the block or one inside it is of a type that the API lacks. */
function unknownType(block: WireBlock): string | undefined {
  if (!Object.hasOwn(MESSAGE_BLOCKS, block.type)) return `: ${unknownTag(block)}`;
  for (const [at, inner] of innerBlocks(block).entries())
    if (!Object.hasOwn(RESULT_BLOCKS, inner.type)) return `.tool_result.content.${at}: ${unknownTag(inner)}`;
  return undefined;
}

/** A system message that only sets the effort says nothing to the model, and may stand anywhere. */
const isSilent = (message: WireMessage): boolean => setsConfig(message) && !message.content?.length;

const isServerResult = ({ type }: WireBlock): boolean => type.endsWith('_tool_result');

function fitsBetween(before: WireMessage | undefined, after: WireMessage | undefined): boolean {
  if (!before || after?.role === 'user') return false;
  return before.role !== 'assistant' || blocksOf(before.content).slice(-1).some(isServerResult);
}

/** A message with its index in the request. */
type Numbered = [m: number, message: WireMessage];

function brokenMessage(
  [m, { role, content }]: Numbered,
  before?: WireMessage,
  after?: WireMessage,
): string | undefined {
  if (content.length === 0) return `messages.${m}: all messages must have non-empty content`;
  const blocks = blocksOf(content);
  for (const [b, block] of blocks.entries()) {
    // A reply may hold a type that is newer than the SDK, and the API takes back what it wrote.
    const unknown = role === 'assistant' ? undefined : unknownType(block);
    if (unknown) return `messages.${m}.content.${b}${unknown}`;
    const problem = brokenBlock(block, role);
    if (problem) return `messages.${m}.content.${b}: ${problem}`;
  }
  if (role === 'system' && !fitsBetween(before, after))
    return `messages.${m}: a system message must follow a user message or a server tool's result, and cannot come directly before a user message`;
  if (role === 'assistant' && after && after.role !== 'assistant' && blocks.slice(-1).some(isThinking))
    return `messages.${m}: the final block in an assistant message cannot be \`thinking\``;
  return undefined;
}

/** Neighbours of the same role count as one message, as they do for the API. */
function brokenPairing(messages: Numbered[]): string | undefined {
  const seen = new Set<unknown>();
  const waiting = new Set<unknown>();
  const running = new Set<unknown>();
  const onServer = new Set<unknown>();
  const unanswered = (m: number): string =>
    `messages.${m}: \`tool_use\` ids were found without \`tool_result\` blocks immediately after: ${[...waiting].join(', ')}`;

  for (const [at, [m, { role, content }]] of messages.entries()) {
    if (waiting.size > 0 && role !== 'user' && (role === 'system' || messages[at - 1]?.[1].role === 'user'))
      return unanswered(m);
    for (const [b, block] of blocksOf(content).entries()) {
      if (block.type === 'tool_use' || isServerCall(block)) {
        if (seen.has(block.id))
          return `messages.${m}.content.${b}: \`tool_use\` ids must be unique: ${String(block.id)}`;
        seen.add(block.id);
        (block.type === 'tool_use' ? waiting : onServer).add(block.id);
      } else if (block.type === 'tool_result') {
        if (!waiting.delete(block.tool_use_id) && !running.delete(block.tool_use_id))
          return `messages.${m}.content.${b}: unexpected \`tool_use_id\` ${String(block.tool_use_id)}: each \`tool_result\` must answer one open \`tool_use\` of the previous message`;
        if (block.status === 'running') running.add(block.tool_use_id);
      } else if (role === 'assistant' && isServerResult(block) && !seen.has(block.tool_use_id))
        return `messages.${m}.content.${b}: unexpected \`tool_use_id\` ${String(block.tool_use_id)}: each \`${block.type}\` must follow its call`;
      else if (role === 'assistant') onServer.delete(block.tool_use_id);
      else if (waiting.size > 0) return unanswered(m);
      else if (role === 'user' && onServer.size > 0)
        return `messages.${m}.content.${b}: only \`tool_result\` blocks may follow an unresolved server tool call: ${[...onServer].join(', ')}`;
    }
  }
  return waiting.size > 0 ? unanswered(messages.at(-1)?.[0] ?? 0) : undefined;
}

export function brokenHistoryRule(messages: WireMessage[]): string | undefined {
  const said = [...messages.entries()].filter(([, message]) => !isSilent(message));
  for (const [at, message] of said.entries()) {
    const problem = brokenMessage(message, said[at - 1]?.[1], said[at + 1]?.[1]);
    if (problem) return problem;
  }
  return brokenPairing(said);
}
