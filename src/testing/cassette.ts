import { isRecord } from '../integration.ts';

export interface RecordedRequest {
  method: string;
  url: string;
  headers: Record<string, string>;
  /** Parsed if it was JSON, else the text. */
  body: unknown;
}

/** Each `afterMs` is the time since the step before: the request, the headers or a chunk. */
export interface Exchange {
  request: RecordedRequest;
  /** Absent if no headers came. */
  response?: {
    afterMs: number;
    status: number;
    headers: Record<string, string>;
    chunks: { afterMs: number; text: string }[];
  };
  /** `abort`: the client gave up, or had not read to the end when the cassette was taken. */
  ending: { afterMs: number; how: 'end' | 'cut' | 'abort' };
}

export interface Cassette {
  version: 1;
  exchanges: Exchange[];
}

/** Gives a message if the value at `path` is wrong. */
type Check = (value: unknown, path: string) => string | undefined;

const must =
  (what: string, test: (value: unknown) => boolean): Check =>
  (value, path) =>
    test(value) ? undefined : `${path} must be ${what}`;

const fields =
  (checks: Record<string, Check>): Check =>
  (value, path) =>
    isRecord(value)
      ? Object.entries(checks)
          .map(([name, check]) => check(value[name], `${path}.${name}`))
          .find(Boolean)
      : `${path} must be an object`;

const list =
  (check: Check): Check =>
  (value, path) =>
    Array.isArray(value) ? value.map((item, i) => check(item, `${path}.${i}`)).find(Boolean) : `${path} must be a list`;

const isString = (value: unknown): value is string => typeof value === 'string';
const text = must('a string', isString);
const afterMs = must('a number of milliseconds', (value) => typeof value === 'number' && value >= 0);
const headers = must('an object of strings', (value) => isRecord(value) && Object.values(value).every(isString));
const url = must('a URL', (value) => isString(value) && URL.canParse(value));
const status = must('an HTTP status', (value) => typeof value === 'number' && value >= 200 && value < 600);
const how = must('"end", "cut" or "abort"', (value) => value === 'end' || value === 'cut' || value === 'abort');
const response = fields({ afterMs, status, headers, chunks: list(fields({ afterMs, text })) });

const checkCassette = fields({
  version: (value, path) =>
    value === 1 ? undefined : `${path} is ${JSON.stringify(value)}, but this release reads version 1`,
  exchanges: list(
    fields({
      request: fields({ method: text, url, headers }),
      response: (value, path) => (value === undefined ? undefined : response(value, path)),
      ending: fields({ afterMs, how }),
    }),
  ),
});

export function assertCassette(value: unknown): asserts value is Cassette {
  const problem = checkCassette(value, 'cassette');
  if (problem) throw new TypeError(`Not a usable cassette: ${problem}`);
}

/** Reads the text of a cassette file. */
export function parseCassette(text: string): Cassette {
  let value: unknown;
  try {
    // trim() also removes a byte order mark.
    value = JSON.parse(text.trim());
  } catch (cause) {
    throw new SyntaxError(`Not a usable cassette: it is not JSON (${String(cause)})`, { cause });
  }
  assertCassette(value);
  return value;
}
