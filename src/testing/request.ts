import { isRecord } from '../integration.ts';

/** A content block as it travels. Unknown types and fields are legal, so only `type` is certain. */
export interface WireBlock {
  type: string;
  [field: string]: unknown;
}

export interface WireMessage {
  role: 'user' | 'assistant' | 'system';
  content: string | WireBlock[];
  /** A system message that has this may lack `content`. */
  output_config?: unknown;
}

/** The parsed body of a Messages API request. */
export interface ModelRequest {
  model: string;
  max_tokens: number;
  messages: WireMessage[];
  system?: string | WireBlock[];
  tools?: Record<string, unknown>[];
  stream?: boolean;
  [parameter: string]: unknown;
}

export const isBlock = (value: unknown): value is WireBlock => isRecord(value) && typeof value.type === 'string';

export const isThinking = (block: Record<string, unknown>): boolean =>
  block.type === 'thinking' || block.type === 'redacted_thinking';

export const isServerCall = (block: WireBlock): boolean =>
  block.type === 'server_tool_use' || block.type === 'mcp_tool_use';

export const blocksOf = (content: string | WireBlock[] | undefined): WireBlock[] =>
  typeof content === 'string' ? [{ type: 'text', text: content }] : (content ?? []);

/** The blocks inside a tool result. */
export const innerBlocks = (block: Record<string, unknown>): WireBlock[] =>
  block.type === 'tool_result' && Array.isArray(block.content) ? block.content.filter(isBlock) : [];

export interface PlacedBlock {
  block: WireBlock;
  path: string;
}

/** The blocks of the messages that the API reads: it ignores what comes before a compaction's summary. */
export function liveBlocks({ messages }: ModelRequest): PlacedBlock[] {
  const all = messages.flatMap(({ content }, m) =>
    blocksOf(content).map((block, b) => ({ block, path: `messages.${m}.content.${b}` })),
  );
  const summary = all.findLastIndex(({ block }) => block.type === 'compaction' && block.content != null);
  return all.slice(Math.max(summary, 0));
}

/** Every tool, system block and message block, in the order in which the API reads them. */
export function promptParts(request: ModelRequest): Record<string, unknown>[] {
  const parts = [...(request.tools ?? []), ...blocksOf(request.system)];
  for (const message of request.messages) for (const block of blocksOf(message.content)) parts.push(block);
  return parts;
}

const isContent = (value: unknown): boolean =>
  typeof value === 'string' || (Array.isArray(value) && value.every(isBlock));

const ROLES: unknown[] = ['user', 'assistant', 'system'];

export const setsConfig = ({ role, output_config }: { role?: unknown; output_config?: unknown }): boolean =>
  role === 'system' && isRecord(output_config) && Object.values(output_config).some((value) => value != null);

const isMessage = (value: unknown): boolean =>
  isRecord(value) &&
  ROLES.includes(value.role) &&
  (value.content === undefined ? setsConfig(value) : isContent(value.content));

/** Why `body` is not a request at all, if it is not. */
export function shapeProblem(body: unknown): string | undefined {
  if (!isRecord(body)) return 'The request body must be a JSON object';
  if (typeof body.model !== 'string' || body.model === '') return 'model: Field required';
  if (!Number.isInteger(body.max_tokens) || Number(body.max_tokens) < 0) return 'max_tokens: must be a whole number';
  if (body.system !== undefined && !isContent(body.system)) return 'system: must be a string or a list of blocks';
  if (body.tools !== undefined && !(Array.isArray(body.tools) && body.tools.every(isRecord)))
    return 'tools: must be a list of objects';
  if (!Array.isArray(body.messages) || body.messages.length === 0) return 'messages: at least one message is required';
  if (body.messages.length > 100_000) return 'messages: at most 100,000 messages are allowed';
  const bad = body.messages.findIndex((message) => !isMessage(message));
  return bad < 0 ? undefined : `messages.${bad}: needs a role, and content that is a string or a list of blocks`;
}

export const isModelRequest = (body: unknown): body is ModelRequest => shapeProblem(body) === undefined;

/** The value of JSON text, or undefined when it is not JSON. */
export function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}
