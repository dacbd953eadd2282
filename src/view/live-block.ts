import { parse } from 'partial-json';
import type { StreamEvent } from '../../machines/messages/messages.ts';

export interface LiveTool {
  kind: 'tool';
  toolUseId: string;
  name: string;
  /** The input's JSON so far. */
  json: string;
  /** A lenient reading of the first `parsedLength` characters of `json`, for display only. */
  input: unknown;
  parsedLength: number;
}

export type LiveBlock = { kind: 'text' | 'thinking'; text: string } | LiveTool;

/** A long input is read again only after it has grown by a share of its length, which keeps the total cost linear. */
const ALWAYS_PARSED = 1_024;
const GROWTH = 1.125;

function withMoreJson(live: LiveTool, more: string): LiveTool {
  const json = live.json + more;
  if (json.length > ALWAYS_PARSED && json.length < live.parsedLength * GROWTH) return { ...live, json };
  try {
    return { ...live, json, input: parse(json), parsedLength: json.length };
  } catch {
    return { ...live, json, parsedLength: json.length };
  }
}

export function reduceLive(live: LiveBlock | undefined, event: StreamEvent): LiveBlock | undefined {
  if (event.type === 'content_block_delta') {
    const { delta } = event;
    if (live?.kind === 'tool') return delta.type === 'input_json_delta' ? withMoreJson(live, delta.partial_json) : live;
    if (delta.type === 'text_delta') return { kind: 'text', text: (live?.text ?? '') + delta.text };
    return delta.type === 'thinking_delta' ? { kind: 'thinking', text: (live?.text ?? '') + delta.thinking } : live;
  }
  if (event.type === 'content_block_stop') return event.incomplete ? undefined : live;
  if (event.type !== 'content_block_start') return event.type === 'message_delta' ? undefined : live;
  const block = event.content_block;
  if (block.type === 'text') return { kind: 'text', text: block.text };
  if (block.type === 'thinking') return { kind: 'thinking', text: block.thinking };
  if (block.type !== 'tool_use' && block.type !== 'server_tool_use' && block.type !== 'mcp_tool_use') return undefined;
  return { kind: 'tool', toolUseId: block.id, name: block.name, json: '', input: block.input, parsedLength: 0 };
}
