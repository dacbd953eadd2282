import { AnthropicError, APIConnectionTimeoutError } from '@anthropic-ai/sdk';
import type { Pollable } from '../pollable.ts';
import type { BodyQueue } from './body-queue.ts';
import { FrameReader, NEEDS_BYTES, UNUSUAL } from './frame-reader.ts';

type Step = IteratorResult<unknown>;

export interface EventFeed {
  queue: BodyQueue;
  /** Makes the SDK's iterator over the same body. */
  stock(): AsyncIterator<unknown>;
  controller: AbortController;
  idleTimeout: number | null | undefined;
  /** For the agent, which would join neighbouring deltas anyway. */
  joinsDeltas: boolean;
  /** The SDK lets go of the caller's signal only as its own iterator ends. */
  sdkHoldsSignal: boolean;
}

const DONE: Step = { done: true, value: undefined };

export function onlyOnce(iterate: () => AsyncIterator<unknown>): () => AsyncIterator<unknown> {
  let consumed = false;
  return () => {
    if (consumed) throw new AnthropicError('Cannot iterate over a consumed stream, use `.tee()` to split the stream.');
    consumed = true;
    return iterate();
  };
}

/**
 * Yields ordinary events straight from the queue. At anything else (an error frame, an odd frame, a cut, an abort) it
 * puts the unread bytes back and leaves the rest to the SDK's iterator, so that errors stay the SDK's own.
 */
export class EventIterator implements AsyncIterableIterator<unknown>, Pollable<unknown> {
  readonly #source: EventFeed;
  /** Gone once no more ordinary events can come. */
  #frames: FrameReader | undefined;
  #stock: AsyncIterator<unknown> | undefined;
  #idleTimer: NodeJS.Timeout | undefined;
  #waitingSince = 0;

  constructor(source: EventFeed) {
    this.#source = source;
    this.#frames = new FrameReader(source.joinsDeltas);
  }

  poll(): unknown {
    const { queue, controller, sdkHoldsSignal } = this.#source;
    const frames = this.#frames;
    if (!frames) return undefined;

    let value = frames.read();
    while (value === NEEDS_BYTES) {
      const bytes = queue.take();
      if (!bytes && !queue.outcome) return undefined;
      if (!bytes || controller.signal.aborted) break;
      frames.add(bytes);
      value = frames.read();
    }
    if (value !== NEEDS_BYTES && value !== UNUSUAL) return value;

    const unread = frames.unread();
    queue.putBack(unread);
    this.#stop(sdkHoldsSignal || unread.length > 0 || queue.outcome?.failed !== false);
    return undefined;
  }

  arrival(): Promise<void> | undefined {
    const { idleTimeout, queue } = this.#source;
    // The queue can have been cancelled since the last `poll`, and would then never wake anyone.
    if (!this.#frames || queue.outcome) return undefined;
    this.#waitingSince = performance.now();
    if (idleTimeout != null) this.#idleTimer ??= this.#watchForSilence(idleTimeout, idleTimeout);
    return queue.arrival();
  }

  next(): Promise<Step> {
    const value = this.poll();
    if (value !== undefined) return Promise.resolve({ done: false, value });
    return this.arrival()?.then(this.#next) ?? this.#stock?.next() ?? Promise.resolve(DONE);
  }

  async return(): Promise<Step> {
    const { controller, queue, sdkHoldsSignal } = this.#source;
    if (this.#frames) {
      this.#stop(sdkHoldsSignal);
      controller.abort();
      queue.cancel(controller.signal.reason);
      // A generator that never started skips its `finally`.
      await this.#stock?.next().catch(() => {});
    }
    await this.#stock?.return?.();
    return DONE;
  }

  [Symbol.asyncIterator](): this {
    return this;
  }

  readonly #next = (): Promise<Step> => this.next();

  /** One timer serves many waits, which is cheaper than starting it again for each. */
  #watchForSilence(idleTimeout: number, afterMs: number): NodeJS.Timeout {
    return setTimeout(() => {
      const { queue } = this.#source;
      const left = this.#waitingSince + idleTimeout - performance.now();
      this.#idleTimer = undefined;
      // Time that the consumer spends between reads is not the server's silence.
      if (!queue.isAwaited) return;
      if (left > 0) return void (this.#idleTimer = this.#watchForSilence(idleTimeout, left));
      const message = `Received no data from the stream for ${idleTimeout / 1000}s (streamIdleTimeout)`;
      queue.fail(new APIConnectionTimeoutError({ message }));
    }, afterMs).unref();
  }

  #stop(sdkTakesOver: boolean): void {
    clearTimeout(this.#idleTimer);
    this.#frames = undefined;
    if (sdkTakesOver) this.#stock = this.#source.stock();
  }
}
