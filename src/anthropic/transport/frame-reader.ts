import { APIConnectionTimeoutError } from '@anthropic-ai/sdk';
import { withExactEvents } from '../exact-response.ts';
import type { BodyQueue } from './body-queue.ts';
import { joinDeltaRuns } from './delta-run.ts';
import { untouchedQueue } from './response.ts';

/** The one form that the API writes: an `event` line, a `data` line and a blank line. */
const FRAME = /event: ([^\r\n]+)\ndata: ([^\r\n]+)\n\n/y;
/** Half a frame is copied at each read, so a longer one is left to the SDK. */
const MOST_UNFINISHED_BYTES = 1024 * 1024;

/** The events of the frames that `text` begins with, up to an error or a frame of another form. */
function parseFrames(text: string): { events: unknown[]; unread: string } {
  const events: unknown[] = [];
  let end = (FRAME.lastIndex = 0);
  try {
    for (let frame; (frame = FRAME.exec(text)) && frame[1] !== 'error'; end = FRAME.lastIndex) {
      if (frame[1] !== 'ping') events.push(JSON.parse(frame[2] ?? ''));
    }
  } catch {
    // The SDK reports the frame.
  }
  return { events, unread: text.slice(end) };
}

/**
 * Yields ordinary events straight from the queue, with neighbouring deltas joined. At anything else (an error frame, an
 * odd frame, a cut, an abort, the end) it puts the unread bytes back and leaves the rest to the SDK's reader.
 */
export async function* readFrames(
  response: Promise<Response>,
  sdkEvents: AsyncIterable<unknown>,
  controller: AbortController,
  idleTimeout: number | null,
): AsyncGenerator<unknown, void> {
  const queue = untouchedQueue(await response);
  if (!queue) return yield* sdkEvents;
  const timer = idleTimeout === null ? undefined : setTimeout(failIfAwaited, idleTimeout, queue, idleTimeout).unref();
  let rest: Buffer = Buffer.alloc(0);
  let consumerLeft = true;
  try {
    for (let more = await queue.take(); more; more = await queue.take()) {
      const bytes = rest.length > 0 ? Buffer.concat([rest, more]) : more;
      const blank = bytes.lastIndexOf('\n\n');
      const end = blank < 0 ? 0 : blank + 2;
      const { events, unread } = parseFrames(withExactEvents(joinDeltaRuns(bytes.toString('utf8', 0, end))));
      rest = unread ? Buffer.concat([Buffer.from(unread), bytes.subarray(end)]) : bytes.subarray(end);
      for (const event of events) yield event;
      if (unread || rest.length > MOST_UNFINISHED_BYTES || rest.includes('\r')) break;
      timer?.refresh();
    }
    consumerLeft = false;
  } finally {
    clearTimeout(timer);
    if (consumerLeft) {
      controller.abort();
      // The SDK lets go of the caller's signal only as its own reader ends.
      await Array.fromAsync(sdkEvents).catch(() => {});
    }
  }
  queue.putBack(rest);
  yield* sdkEvents;
}

/** Time that the consumer spends between reads is not the server's silence. */
function failIfAwaited(queue: BodyQueue, idleTimeout: number): void {
  const message = `Received no data from the stream for ${idleTimeout / 1000}s (streamIdleTimeout)`;
  if (queue.isAwaited) queue.finish(new APIConnectionTimeoutError({ message }));
}
