import { isRecord } from '../integration.ts';
import { isBlock, type ModelRequest, type WireBlock } from './request.ts';

/** Holds a response. A function is called once the consumer has read everything before it and asks for more. */
export interface Pause {
  kind: 'pause';
  until: number | PromiseLike<unknown> | (() => unknown);
}

/** A block with instructions on how to serve it. */
export interface StagedBlock {
  kind: 'block';
  block: WireBlock;
  /** The text to stream as the call's input, in place of its JSON. */
  rawInput?: string;
  close?: 'never' | 'incomplete';
}

export type ScriptBlock = string | WireBlock | StagedBlock | Pause | { kind: 'ping' };
export type ScriptContent = string | readonly ScriptBlock[];

export interface ReplyOptions {
  /** Default: `tool_use` if the reply calls a tool, else `end_turn`. */
  stopReason?: string;
  stopDetails?: Record<string, unknown>;
  /** Overrides the counted usage, field by field. */
  usage?: Record<string, unknown>;
  /** Milliseconds before each delta. Default: none. */
  paceMs?: number;
  /** Characters in a delta. Default: 16. */
  deltaSize?: number;
  /** Overrides fields of the message, such as `id`, `model` or `container`. */
  message?: Record<string, unknown>;
  headers?: Record<string, string>;
}

export interface StreamFault {
  how: 'cut' | 'stall' | 'end' | { type: string; message: string };
  afterEvents?: number;
}

export interface Reply extends ReplyOptions {
  kind: 'reply';
  blocks: readonly ScriptBlock[];
  fault?: StreamFault;
}

export interface RawResponse {
  /** Default: 200. */
  status?: number;
  headers?: Record<string, string>;
  /** A string is sent as it is, anything else as JSON. */
  body?: unknown;
  /** A stream: an object becomes one server-sent event named by its `type`, a string is sent as it is. */
  events?: readonly (string | WireBlock | Pause)[];
}

export type Step = ScriptContent | Reply | ({ kind: 'raw' } & RawResponse) | { kind: 'unreachable' };

export interface StepContext {
  /** How many requests were accepted before this one. */
  index: number;
  /** Every `tool_result` block in the request. */
  results: WireBlock[];
  /** The request is an agent's, for a summary of its history. */
  isSummary: boolean;
}

export type Script = readonly Step[] | ((request: ModelRequest, context: StepContext) => Step | Promise<Step>);

export const text = (text: string): WireBlock => ({ type: 'text', text });

/** The model signs the block when it serves it. */
export const thinking = (thinking: string): WireBlock => ({ type: 'thinking', thinking });

/** Without an `id`, the call gets a new one each time it is served. */
export const toolUse = (
  name: string,
  input: unknown = {},
  { id, rawInput }: { id?: string; rawInput?: string } = {},
): StagedBlock => ({ kind: 'block', block: { type: 'tool_use', id, name, input }, rawInput });

export const pause = (until: Pause['until']): Pause => ({ kind: 'pause', until });

export const ping = (): ScriptBlock => ({ kind: 'ping' });

export const isWireBlock = (block: Exclude<ScriptBlock, string>): block is WireBlock => 'type' in block;

export const isScriptBlock = (value: unknown): boolean =>
  typeof value === 'string' ||
  isBlock(value) ||
  (isRecord(value) && ['block', 'pause', 'ping'].some((kind) => kind === value.kind));

export function staged(block: string | WireBlock | StagedBlock): StagedBlock {
  if (typeof block === 'string') return { kind: 'block', block: text(block) };
  return isWireBlock(block) ? { kind: 'block', block } : block;
}

/** Streams the block without its `content_block_stop`. */
export const unclosed = (block: string | WireBlock | StagedBlock): StagedBlock => ({
  ...staged(block),
  close: 'never',
});

/** Closes the block with `incomplete: true`; the next block reuses its index. */
export const incomplete = (block: string | WireBlock | StagedBlock): StagedBlock => ({
  ...staged(block),
  close: 'incomplete',
});

export function reply(content: ScriptContent, options: ReplyOptions = {}): Reply {
  const { deltaSize } = options;
  if (deltaSize !== undefined && !(deltaSize >= 1))
    throw new RangeError(`deltaSize must be at least 1, not ${deltaSize}`);
  return { ...options, kind: 'reply', blocks: typeof content === 'string' ? [content] : content };
}
