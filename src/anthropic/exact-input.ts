import { isTooDeep, MAX_DEPTH } from '../../machines/messages/depth.ts';
import { isRecord, type StreamEvent } from '../../machines/messages/messages.ts';
import { inexactNumber, OVERLY_NESTED } from '../../machines/messages/stand-ins.ts';

/** A float holds any number of 15 digits with an exponent of two, so text without a longer one needs no second look. */
const LONG_NUMBER = /[:,[]\s*-?(?:[\d.]{16}|[\d.]+[eE][+-]?\d{3})/;

/** The levels of a reply or an event above a call's input. */
const ENVELOPE_DEPTH = 4;

/** The same for all ways to write one magnitude: its significant digits, and where the point is. */
function canonical(literal: string): string {
  const [, whole = '', fraction = '', exponent = '0'] = /(\d+)(?:\.(\d+))?(?:e(.+))?/i.exec(literal) ?? [];
  const digits = whole + fraction;
  const first = digits.search(/[1-9]/);
  if (first < 0) return '0';
  let end = digits.length;
  while (digits[end - 1] === '0') end--;
  return `${digits.slice(first, end)}e${Number(exponent) + whole.length - first}`;
}

/** A tool may print a number or make a bigint of it, and a whole number must come out the same both ways. */
function isExact(value: number, source: string): boolean {
  if (Math.abs(value) <= Number.MAX_SAFE_INTEGER && String(value) === source) return true;
  if (!Number.isFinite(value) || canonical(String(value)) !== canonical(source)) return false;
  return !/^-?\d+$/.test(source) || BigInt(value) === BigInt(source);
}

const LONGEST_QUOTE = 80;

function markInexact(_: string, value: unknown, { source = '' }: { source?: string } = {}): unknown {
  if (typeof value !== 'number' || isExact(value, source)) return value;
  return inexactNumber(source.length > LONGEST_QUOTE ? `${source.slice(0, LONGEST_QUOTE)}…` : source);
}

/** `JSON.parse`, with a stand-in for each number that it would change. What is too deep to look through is left as it is. */
export function parseExactly(json: string, levels: number = MAX_DEPTH): unknown {
  const value: unknown = JSON.parse(json);
  return LONG_NUMBER.test(json) && !isTooDeep(value, levels) ? JSON.parse(json, markInexact) : value;
}

function callsIn(reply: unknown): Record<string, unknown>[] {
  if (!isRecord(reply)) return [];
  const blocks = [reply.content_block, reply.content, isRecord(reply.message) && reply.message.content].flat();
  return blocks.filter(isRecord).filter(({ type }) => type === 'tool_use');
}

/** The JSON of a reply or of a stream's event, with stand-ins in the inputs of the calls that it holds whole. */
export function withExactCalls(json: string): string {
  if (!json.includes('"tool_use"') || !LONG_NUMBER.test(json)) return json;
  try {
    const reply: unknown = JSON.parse(json);
    const exact = callsIn(parseExactly(json, MAX_DEPTH + ENVELOPE_DEPTH));
    for (const [at, call] of callsIn(reply).entries()) call.input = exact[at]?.input;
    return JSON.stringify(reply);
  } catch {
    return json;
  }
}

export const TOO_DEEP_INPUT = { input: OVERLY_NESTED };

const shallow = <T extends object>(block: T): T =>
  'input' in block && isTooDeep(block.input) ? { ...block, input: TOO_DEEP_INPUT } : block;

/** Live events are copied and written too, so they cannot carry such an input either. */
export function withoutDeepInput(event: StreamEvent): StreamEvent {
  if (!isTooDeep(event)) return event;
  if (event.type === 'content_block_start') return { ...event, content_block: shallow(event.content_block) };
  if (event.type !== 'message_start') return event;
  return { ...event, message: { ...event.message, content: event.message.content.map(shallow) } };
}

/** For input that a client parsed out of sight: a whole number of more than 15 digits may be another than was sent. */
export const withoutDoubtfulNumbers = (input: unknown): unknown =>
  JSON.parse(JSON.stringify(input, (_, value) => (isDoubtful(value) ? inexactNumber(`~${value}`) : value)));

const isDoubtful = (value: unknown): boolean =>
  typeof value === 'number' &&
  Math.abs(value) > Number.MAX_SAFE_INTEGER &&
  (!Number.isFinite(value) || Number(value.toPrecision(15)) !== value);
