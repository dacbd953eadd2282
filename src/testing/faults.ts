import {
  type RawResponse,
  type ReplyOptions,
  reply,
  type ScriptContent,
  type Step,
  type StreamFault,
} from './script.ts';

export interface StreamFaultOptions extends ReplyOptions {
  /** Strike after this many events, `message_start` included. Default: after the blocks, before `message_delta`. */
  afterEvents?: number;
}

export interface StatusOptions {
  headers?: Record<string, string>;
  /** The error's `details`, such as `{ error_code }`. */
  details?: Record<string, unknown>;
}

type RawStep = { kind: 'raw' } & RawResponse;

const breaking =
  (how: StreamFault['how']) =>
  (content: ScriptContent = [], { afterEvents, ...options }: StreamFaultOptions = {}): Step => ({
    ...reply(content, options),
    fault: { how, afterEvents },
  });

const raw = (response: RawResponse): RawStep => ({ ...response, kind: 'raw' });

const status = (status: number, type: string, message: string, { headers, details }: StatusOptions = {}): RawStep =>
  raw({ status, headers, body: { type: 'error', error: { type, message, details } } });

/** A refusal that neither the SDK nor an agent loop retries. */
export const badRequest = (message: string): RawStep =>
  status(400, 'invalid_request_error', message, { headers: { 'x-should-retry': 'false' } });

/** Steps that go wrong. */
export const faults = {
  /** The connection breaks, once the bytes before have been read. */
  cut: breaking('cut'),
  /** The response goes silent until the client gives up. */
  stall: breaking('stall'),
  /** The response ends cleanly, but too soon. */
  endEarly: breaking('end'),
  /** An `error` event inside a 200. A request that does not stream gets the status that goes with `type`. */
  errorEvent: (
    content: ScriptContent = [],
    { type = 'overloaded_error', ...options }: StreamFaultOptions & { type?: string } = {},
  ): Step => breaking({ type, message: type === 'overloaded_error' ? 'Overloaded' : type })(content, options),
  overloaded: (): Step => status(529, 'overloaded_error', 'Overloaded'),
  rateLimited: ({ retryAfterMs: ms }: { retryAfterMs?: number } = {}): Step =>
    status(429, 'rate_limit_error', 'Rate limited', {
      headers: ms === undefined ? {} : { 'retry-after-ms': String(ms), 'retry-after': String(Math.ceil(ms / 1000)) },
    }),
  maxTokens: (content: ScriptContent, options?: ReplyOptions): Step =>
    reply(content, { ...options, stopReason: 'max_tokens' }),
  /** No response at all: `fetch` rejects. */
  unreachable: (): Step => ({ kind: 'unreachable' }),
  status,
  raw,
};
