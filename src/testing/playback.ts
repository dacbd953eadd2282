import type { ComposedReply } from './compose-reply.ts';
import type { Playback } from './fake-fetch.ts';
import { faults } from './faults.ts';
import { replyEvents } from './reply-events.ts';
import type { WireBlock } from './request.ts';
import { isWireBlock, type Pause, type RawResponse, type Reply } from './script.ts';

/** Cuts the bytes between two pauses into the chunks that the client will read. */
export type Split = (bytes: Uint8Array) => Iterable<Uint8Array>;

const SSE = { 'content-type': 'text/event-stream; charset=utf-8' };
const JSON_TYPE = { 'content-type': 'application/json' };

const STATUS_OF_ERROR: Record<string, number> = {
  invalid_request_error: 400,
  authentication_error: 401,
  billing_error: 402,
  permission_error: 403,
  not_found_error: 404,
  conflict_error: 409,
  request_too_large: 413,
  rate_limit_error: 429,
  timeout_error: 504,
  overloaded_error: 529,
};

const encoder = new TextEncoder();

/** One chunk an event, unless `split` decides. */
function* chunks(items: Iterable<string | WireBlock | Pause>, split?: Split): Generator<Uint8Array | Pause> {
  let run = '';
  function* flush(): Generator<Uint8Array> {
    const bytes = encoder.encode(run);
    run = '';
    if (bytes.length > 0) yield* split ? split(bytes) : [bytes];
  }
  for (const item of items) {
    if (typeof item === 'string') run += item;
    else if (isWireBlock(item)) run += `event: ${item.type}\ndata: ${JSON.stringify(item)}\n\n`;
    else yield* [...flush(), item];
    if (!split) yield* flush();
  }
  yield* flush();
}

export function playRaw({ status = 200, headers, body = '', events }: RawResponse, split?: Split): Playback {
  const isText = typeof body === 'string';
  return {
    status,
    headers: { ...(events ? SSE : !isText && JSON_TYPE), ...Object.fromEntries(new Headers(headers)) },
    body: chunks(events ?? [isText ? body : JSON.stringify(body)], split),
    ending: 'end',
  };
}

export function playStreamed(composed: ComposedReply, step: Reply, split?: Split): Playback {
  const how = step.fault?.how;
  return {
    status: 200,
    headers: { ...SSE, ...step.headers },
    body: chunks(replyEvents(composed, step), split),
    ending: typeof how === 'string' ? how : 'end',
  };
}

/** Without a stream the pauses hold the headers, a stall sends none, and a cut or an early end halves the body. */
export function playWhole({ parts, message }: ComposedReply, step: Reply, split?: Split): Playback {
  const before = parts.filter((part) => part.kind === 'pause');
  const how = step.fault?.how;
  if (how === 'stall') return { before, ending: how };
  if (typeof how === 'object')
    return { ...playRaw(faults.status(STATUS_OF_ERROR[how.type] ?? 500, how.type, how.message), split), before };
  const json = JSON.stringify(message);
  const body = chunks([how ? json.slice(0, json.length / 2) : json], split);
  return { status: 200, headers: { ...JSON_TYPE, ...step.headers }, before, body, ending: how ?? 'end' };
}
