import { APIConnectionTimeoutError } from '@anthropic-ai/sdk';
import type { BodyQueue } from './body-queue.ts';
import { FrameReader, NEEDS_BYTES, UNUSUAL } from './frame-reader.ts';

type Step = IteratorResult<unknown>;

export interface EventFeed {
  queue: BodyQueue;
  /** The SDK's iterator over the same body, not yet started. */
  stock: AsyncIterator<unknown>;
  controller: AbortController;
  idleTimeout: number | null | undefined;
  /** For the agent, which would join neighbouring deltas anyway. */
  joinsDeltas: boolean;
}

/**
 * Yields ordinary events straight from the queue, at one promise each. At anything else (an error frame, an odd frame,
 * a cut, an abort, the end) it puts the unread bytes back and leaves the rest to the SDK's iterator, so that errors and
 * clean-up stay the SDK's own.
 */
export class EventIterator implements AsyncIterableIterator<unknown> {
  readonly #source: EventFeed;
  /** Gone once the SDK's iterator has taken over. */
  #frames: FrameReader | undefined;
  #waiting: Promise<void> | undefined;
  #idleTimer: NodeJS.Timeout | undefined;

  constructor(source: EventFeed) {
    this.#source = source;
    this.#frames = new FrameReader(source.joinsDeltas);
  }

  next(): Promise<Step> {
    if (this.#waiting) return this.#waiting.then(() => this.next());
    return Promise.resolve(this.#step());
  }

  async return(): Promise<Step> {
    const { stock, controller, queue } = this.#source;
    if (this.#frames) {
      this.#stop();
      controller.abort();
      queue.cancel(controller.signal.reason);
      // A generator that never started skips its `finally`, where the SDK lets go of the caller's signal.
      await stock.next().catch(() => {});
    }
    await stock.return?.();
    return { done: true, value: undefined };
  }

  [Symbol.asyncIterator](): this {
    return this;
  }

  readonly #step = (): Step | Promise<Step> => {
    this.#waiting = undefined;
    const { queue, stock, controller } = this.#source;
    const frames = this.#frames;
    if (!frames) return stock.next();

    let value = frames.read();
    while (value === NEEDS_BYTES && !controller.signal.aborted) {
      const bytes = queue.take();
      if (!bytes) {
        if (queue.outcome) break;
        return this.#wait();
      }
      frames.add(bytes);
      value = frames.read();
    }
    if (value !== NEEDS_BYTES && value !== UNUSUAL) return { done: false, value };

    queue.putBack(frames.unread());
    this.#stop();
    return stock.next();
  };

  #wait(): Promise<Step> {
    this.#restartIdleTimer();
    this.#waiting = this.#source.queue.arrival();
    return this.#waiting.then(this.#step);
  }

  #restartIdleTimer(): void {
    const { idleTimeout, queue } = this.#source;
    if (idleTimeout == null) return;
    if (this.#idleTimer) return void this.#idleTimer.refresh();
    this.#idleTimer = setTimeout(() => {
      // Time that the consumer spends between reads is not the server's silence.
      if (!this.#waiting) return;
      const message = `Received no data from the stream for ${idleTimeout / 1000}s (streamIdleTimeout)`;
      queue.fail(new APIConnectionTimeoutError({ message }));
    }, idleTimeout).unref();
  }

  #stop(): void {
    clearTimeout(this.#idleTimer);
    this.#frames = undefined;
  }
}
