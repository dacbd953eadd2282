import { MESSAGE_BLOCKS, RESULT_BLOCKS } from './block-types.ts';
import { isRecord } from '../integration.ts';
import { blocksOf, innerBlocks, isServerCall, isThinking, type WireBlock, type WireMessage } from './request.ts';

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

function brokenBlock(block: WireBlock, role: WireMessage['role']): string | undefined {
  if (isBlankText(block)) return BLANK_TEXT;
  const isCall = block.type === 'tool_use' || isServerCall(block);
  const misplaced =
    role === 'assistant' ? block.type === 'tool_result' || block.type === 'document' : isCall || isThinking(block);
  if (misplaced) return `\`${block.type}\` blocks are not allowed in ${role} messages`;
  if (isCall && (typeof block.id !== 'string' || !/^[\w-]+$/.test(block.id))) return 'id must match ^[a-zA-Z0-9_-]+$';
  if (isCall && (typeof block.name !== 'string' || block.name === '')) return 'name: Field required';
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

function brokenMessage(messages: WireMessage[], { role, content }: WireMessage, m: number): string | undefined {
  if (content.length === 0) return `messages.${m}: all messages must have non-empty content`;
  const blocks = blocksOf(content);
  for (const [b, block] of blocks.entries()) {
    // A reply may hold a type that is newer than the SDK, and the API takes back what it wrote.
    const unknown = role === 'assistant' ? undefined : unknownType(block);
    if (unknown) return `messages.${m}.content.${b}${unknown}`;
    const problem = brokenBlock(block, role);
    if (problem) return `messages.${m}.content.${b}: ${problem}`;
  }
  const before = messages[m - 1]?.role;
  const after = messages[m + 1]?.role;
  if (role === 'system' && (before === undefined || before === 'assistant' || after === 'user'))
    return `messages.${m}: a system message must follow a user message, and cannot come directly before one`;
  if (role === 'assistant' && after !== undefined && after !== 'assistant' && blocks.slice(-1).some(isThinking))
    return `messages.${m}: the final block in an assistant message cannot be \`thinking\``;
  return undefined;
}

/** Neighbours of the same role count as one message, as they do for the API. */
function brokenPairing(messages: WireMessage[]): string | undefined {
  const seen = new Set<unknown>();
  const waiting = new Set<unknown>();
  const running = new Set<unknown>();
  const onServer = new Set<unknown>();
  const unanswered = (m: number): string =>
    `messages.${m}: \`tool_use\` ids were found without \`tool_result\` blocks immediately after: ${[...waiting].join(', ')}`;

  for (const [m, { role, content }] of messages.entries()) {
    if (waiting.size > 0 && role !== 'user' && (role === 'system' || messages[m - 1]?.role === 'user'))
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
      } else if (role === 'assistant') onServer.delete(block.tool_use_id);
      else if (waiting.size > 0) return unanswered(m);
      else if (role === 'user' && onServer.size > 0)
        return `messages.${m}.content.${b}: only \`tool_result\` blocks may follow an unresolved server tool call: ${[...onServer].join(', ')}`;
    }
  }
  return waiting.size > 0 ? unanswered(messages.length - 1) : undefined;
}

export function brokenHistoryRule(messages: WireMessage[]): string | undefined {
  for (const [m, message] of messages.entries()) {
    const problem = brokenMessage(messages, message, m);
    if (problem) return problem;
  }
  return brokenPairing(messages);
}
