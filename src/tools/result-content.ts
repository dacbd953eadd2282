import { describeError } from '../../machines/contract/failure.ts';
import { isBlank, isRecord, plainCopy, type ResultContent } from '../../machines/messages/messages.ts';
import { resultText } from '../../machines/messages/results.ts';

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

const bigintAsText = (_: string, value: unknown): unknown => (typeof value === 'bigint' ? String(value) : value);

/** Content that the API takes, from whatever a tool returned. Errors, and calls made from code, may hold only text. */
export function toResultContent(value: unknown, textOnly: boolean): ResultContent {
  if (typeof value === 'string') return orNothing(value);
  if (!Array.isArray(value) || value.length === 0 || !value.every(isResultBlock)) {
    return orNothing(JSON.stringify(value, bigintAsText) ?? '');
  }
  const blocks = plainCopy(value).filter((block) => !isBlank(block));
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
    return JSON.parse(JSON.stringify(data, bigintAsText) ?? 'null');
  } catch (error) {
    return `This progress is not JSON: ${describeError(error)}`;
  }
}
