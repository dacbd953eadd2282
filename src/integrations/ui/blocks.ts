import type {
  BetaContentBlock,
  BetaRawContentBlockDelta,
  BetaTextCitationParam,
} from '@anthropic-ai/sdk/resources/beta';
import type { Block, ResultEvent } from '../../index.ts';
import { isRecord, resultText } from '../../integration.ts';
import type { Call, Prose } from './items.ts';
import type { WholePart } from './protocol.ts';

/** `undefined` for blocks that a chat does not show, such as redacted thinking, and for results. */
export function itemFor(block: Block | BetaContentBlock, id: string): Prose | Call | undefined {
  if (block.type === 'text') return { kind: 'text', id, text: block.text ?? '' };
  if (block.type === 'thinking') return { kind: 'reasoning', id, text: block.thinking ?? '' };
  if (block.type !== 'tool_use' && block.type !== 'server_tool_use' && block.type !== 'mcp_tool_use') return undefined;
  const fields = { toolCallId: block.id, ...(block.type !== 'tool_use' && { providerExecuted: true as const }) };
  return { kind: 'call', name: block.name, fields, text: '' };
}

export function deltaText(delta: BetaRawContentBlockDelta, { kind }: Prose | Call): string {
  if (delta.type === 'text_delta' && kind === 'text') return delta.text;
  if (delta.type === 'thinking_delta' && kind === 'reasoning') return delta.thinking;
  return delta.type === 'input_json_delta' && kind === 'call' ? delta.partial_json : '';
}

function sourceFor(citation: BetaTextCitationParam, sourceId: string): WholePart {
  if ('document_index' in citation) {
    const mediaType = citation.type === 'page_location' ? 'application/pdf' : 'text/plain';
    const title = citation.document_title ?? `Document ${citation.document_index + 1}`;
    return { type: 'source-document', sourceId, mediaType, title };
  }
  const url = 'url' in citation ? citation.url : citation.source;
  const { title } = citation;
  // Pages put a source's URL into a link, and a tool or a web page chose this one.
  return /^https?:\/\//i.test(url)
    ? { type: 'source-url', sourceId, url, ...(title && { title }) }
    : { type: 'source-document', sourceId, mediaType: 'text/plain', title: title ?? url ?? 'Source' };
}

/** One part for each page or document that the block cites. */
export function sourcesOf(block: Block, uuid: string): WholePart[] {
  const citations = (block.type === 'text' && block.citations) || [];
  const distinct = new Map(citations.map((citation) => [JSON.stringify(sourceFor(citation, '')), citation]));
  return Array.from(distinct.values(), (citation, at) => sourceFor(citation, `${uuid}-${at}`));
}

/** Encrypted fields are large, and only the API can read them. */
const withoutEncrypted = (value: unknown): unknown =>
  isRecord(value) ? Object.fromEntries(Object.entries(value).filter(([key]) => !key.startsWith('encrypted_'))) : value;

/** The result of a tool of the host's or of the API's. */
export function readResult(block: Block): { output: unknown } | { error: string } {
  const content: unknown = 'content' in block ? block.content : undefined;
  if ((block.type === 'tool_result' || block.type === 'mcp_tool_result') && block.is_error) {
    return { error: resultText(block.content) };
  }
  if (isRecord(content) && typeof content.error_code === 'string') return { error: content.error_code };
  return { output: Array.isArray(content) ? content.map(withoutEncrypted) : (withoutEncrypted(content) ?? '') };
}

/** The answer's own JSON, as the journal has it: what a schema's transform makes of it need not be JSON. */
export function outputOf({ text, output }: ResultEvent): unknown {
  try {
    return JSON.parse(text);
  } catch {
    // A stored result has only the last part of an answer that was cut, and the JSON as its output.
    return output;
  }
}

/** A sub-agent's progress is its raw events, errors and session id included. Only what it says and calls is shown. */
export function shownProgress(data: unknown): unknown {
  if (!isRecord(data) || typeof data.sessionId !== 'string' || !isRecord(data.event)) return data;
  const { type, message, data: nested } = data.event;
  if (type === 'progress') return shownProgress(nested);
  const block: unknown =
    type === 'assistant' && isRecord(message) && Array.isArray(message.content) && message.content[0];
  if (!isRecord(block)) return undefined;
  if (block.type === 'text') return { text: block.text };
  return typeof block.name === 'string' ? { toolName: block.name } : undefined;
}
