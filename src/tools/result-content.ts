import { describeError } from '../../machines/contract/failure.ts';
import { recogniseMedia, relabelMedia } from '../../machines/messages/media.ts';
import { isBlank, isRecord, type ResultContent } from '../../machines/messages/messages.ts';
import { resultText } from '../../machines/messages/results.ts';
import { bytesOf, textIn, toPlainData } from './plain-data.ts';

type ResultBlock = Exclude<ResultContent, string>[number];

const TEXT_KEYS = ['type', 'text', 'cache_control', 'citations'];

/** Data can look like a block, and the API rejects one that it does not know, so each kind's own fields must be there. */
function isResultBlock(value: unknown): value is ResultBlock {
  if (!isRecord(value)) return false;
  switch (value.type) {
    case 'text':
      return typeof value.text === 'string' && Object.keys(value).every((key) => TEXT_KEYS.includes(key));
    case 'image':
    case 'document':
      return isRecord(value.source) && typeof value.source.type === 'string';
    case 'search_result':
      return typeof value.source === 'string' && typeof value.title === 'string' && Array.isArray(value.content);
    case 'tool_reference':
      return typeof value.tool_name === 'string';
    default:
      return value.type === 'browser_state';
  }
}

const orNothing = (text: string): string => (/\S/.test(text) ? text.toWellFormed() : '(no output)');

function fromBytes(bytes: Uint8Array, textOnly: boolean): ResultContent {
  const data = bytes.toBase64();
  const media = recogniseMedia(data);
  const text = media ? undefined : textIn(bytes);
  if (text !== undefined) return orNothing(text);
  if (textOnly) return JSON.stringify({ base64: data });
  if (media) return [media];
  throw new Error(`it is ${bytes.length} bytes that are not UTF-8 text, an image or a PDF`);
}

const hasBase64Source = (block: unknown): block is { source: Record<string, unknown> } =>
  isResultBlock(block) && 'source' in block && isRecord(block.source) && block.source.type === 'base64';

/** A block's source may be given as the bytes themselves. */
function withEncodedSource(block: unknown): unknown {
  if (!hasBase64Source(block)) return block;
  const data = bytesOf(block.source.data)?.toBase64();
  return data ? { ...block, source: { ...block.source, data } } : block;
}

/**
 * Content that the API takes, from whatever a tool returned. Errors, and calls made from code, may hold only text.
 * Throws for a value that has no faithful form.
 */
export function toResultContent(returned: unknown, textOnly: boolean): ResultContent {
  if (typeof returned === 'string') return orNothing(returned);
  const bytes = bytesOf(returned);
  if (bytes) return fromBytes(bytes, textOnly);
  const listed = hasBase64Source(returned) && !textOnly ? [returned] : returned;
  const value = toPlainData(Array.isArray(listed) ? listed.map(withEncodedSource) : listed);
  if (!Array.isArray(value) || value.length === 0 || !value.every(isResultBlock)) {
    return orNothing(JSON.stringify(value) ?? '');
  }
  const blocks = relabelMedia(value.filter((block) => !isBlank(block)));
  const mustBeText = blocks.length === 0 || (textOnly && blocks.some(({ type }) => type !== 'text'));
  return mustBeText ? orNothing(resultText(blocks)) : blocks;
}

/** The SDK's `ToolError` carries its own content. */
export const thrownContent = (error: unknown): unknown =>
  isRecord(error) && error.name === 'ToolError' && 'content' in error
    ? error.content
    : `Error: ${describeError(error)}`;

/** Progress is often sent from a timer or a listener, where a throw would end the process. */
export function toProgressData(data: unknown): unknown {
  try {
    return toPlainData(data) ?? null;
  } catch (error) {
    return `This progress is not JSON: ${describeError(error)}`;
  }
}
