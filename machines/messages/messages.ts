import type {
  BetaContentBlockParam,
  BetaRawMessageStreamEvent,
  BetaSystemMessageParam,
  BetaTextBlockParam,
  BetaToolResultBlockParam,
  BetaToolUseBlockParam,
} from '@anthropic-ai/sdk/resources/beta';

export type Block = BetaContentBlockParam;
export type ToolUseBlock = BetaToolUseBlockParam;
export type ToolResultBlock = BetaToolResultBlockParam;
export type ResultContent = NonNullable<ToolResultBlock['content']>;
export type StreamEvent = BetaRawMessageStreamEvent;
export type SystemPrompt = string | BetaTextBlockParam[];

export const IMAGE_TYPES = ['image/jpeg', 'image/png', 'image/gif', 'image/webp'] as const;

/** A message of the history. Content is always a list, so that adding a cache marker changes no other byte. */
export interface Message extends Pick<BetaSystemMessageParam, 'clear_at' | 'output_config'> {
  role: 'user' | 'assistant' | 'system';
  content: Block[];
}

/** A code execution container, which the next request must name while a call made from it is open. */
export interface Container {
  id: string;
  expires_at?: string;
}

export const isRecord = (value: unknown): value is Record<string, unknown> =>
  typeof value === 'object' && value !== null && !Array.isArray(value);

export const isBlock = (block: unknown): block is Block =>
  isRecord(block) && typeof block.type === 'string' && (block.type !== 'text' || typeof block.text === 'string');

export const blocksOf = (messages: readonly Message[]): Block[] => messages.flatMap(({ content }) => content);

/** Code that a server tool runs made this call, and not the model itself. */
export const isCalledFromCode = ({ caller }: ToolUseBlock): boolean => Boolean(caller && caller.type !== 'direct');

export const isToolUse = (block: Block): block is ToolUseBlock => block.type === 'tool_use';

export const isToolResult = (block: Block): block is ToolResultBlock => block.type === 'tool_result';

export const isThinking = (block: Block): boolean => block.type === 'thinking' || block.type === 'redacted_thinking';

/** Thinking that is valid only while all before it is unchanged. A gateway's has no signature, and is bound to nothing. */
export const isSignedThinking = (block: Block): boolean =>
  block.type === 'redacted_thinking' || (block.type === 'thinking' && Boolean(block.signature));

/** A system message can do without content, if it sets the effort. */
export const saysSomething = ({ content, output_config: config }: Message): boolean =>
  content.length > 0 || Object.values(config ?? {}).some((value) => value != null);

export const isBlank = (block: { type: string; text?: string }): boolean =>
  block.type === 'text' && !/\S/.test(block.text ?? '');

export const textOf = (blocks: readonly Block[]): string =>
  blocks.reduce((text, block) => (block.type === 'text' ? text + block.text : text), '');

export const userText = (text: string): Message => ({ role: 'user', content: [{ type: 'text', text }] });

export const serverCallId = (block: Block): string | undefined =>
  block.type === 'server_tool_use' || block.type === 'mcp_tool_use' ? block.id : undefined;

/** Every server tool has its own result type, and new ones appear, so the field decides. */
export const serverResultId = (block: Block): string | undefined =>
  block.type !== 'tool_result' && 'tool_use_id' in block ? block.tool_use_id : undefined;

/** The API goes on with a last reply that ends in a server tool's work or in its own summary. */
export function isPausedReply(message: Message | undefined): boolean {
  const last = message?.role === 'assistant' ? message.content.at(-1) : undefined;
  return last !== undefined && (last.type === 'compaction' || Boolean(serverCallId(last) ?? serverResultId(last)));
}

/** The ids of the server calls among `blocks` that have no result there. */
export function openServerCalls(blocks: Iterable<Block>, open: Set<string> = new Set()): Set<string> {
  for (const block of blocks) {
    const call = serverCallId(block);
    if (call) open.add(call);
    const answered = serverResultId(block);
    if (answered) open.delete(answered);
  }
  return open;
}

/** Replaces lone surrogates, which the API rejects. A value that has none is returned as it is. */
export function wellFormed<T>(value: T): T {
  if (!hasLoneSurrogate(value)) return value;
  // JSON.stringify writes a surrogate as an escape only when it is alone.
  return JSON.parse(JSON.stringify(value).replace(/\\\\|\\ud[89a-f][\da-f]{2}/g, (s) => (s.length > 2 ? '\ufffd' : s)));
}

function hasLoneSurrogate(value: unknown): boolean {
  if (typeof value === 'string') return !value.isWellFormed();
  if (Array.isArray(value)) return value.some(hasLoneSurrogate);
  return isRecord(value) && Object.keys(value).some((key) => !key.isWellFormed() || hasLoneSurrogate(value[key]));
}

/** A copy that is plain JSON and that its owner can no longer change. Throws on cycles and bigints. */
export const plainCopy = <T>(value: T): T => wellFormed(JSON.parse(JSON.stringify(value) ?? 'null'));
