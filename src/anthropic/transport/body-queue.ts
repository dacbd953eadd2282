import type { Readable, Transform } from 'node:stream';

/** More than one network read, so that a consumer that keeps up never pauses the socket. */
const HIGH_WATER_BYTES = 128 * 1024;

const terminated = (cause: unknown): TypeError => new TypeError('terminated', { cause });

/** The decoded bytes of a reply that have arrived and not been read. Unlike a stream, it keeps them when it fails. */
export class BodyQueue {
  /** Set once nothing more will arrive. Bytes may still be queued. */
  outcome: { failed: boolean; error?: unknown } | undefined;
  #chunks: Buffer[] = [];
  #size = 0;
  /** The connection's stream, then its decoders. */
  #stages: Readable[];
  #signal: AbortSignal | undefined;
  #wake: (() => void) | undefined;
  #arrival: Promise<void> | undefined;
  #onFinish: (() => void) | undefined;

  constructor(wire: Readable, decoders: Transform[], signal: AbortSignal | undefined) {
    this.#stages = [wire, ...decoders];
    this.#signal = signal;

    let output = wire;
    for (const decoder of decoders) {
      output = output.pipe(decoder).on('error', (error) => this.fail(terminated(error)));
    }
    let cut: TypeError | undefined;
    const onCut = (error: Error): void => {
      cut = terminated(error);
      // A paused stream that fails emits no more data, but still gives it to `read`.
      wire.unpipe().removeAllListeners('data').pause();
      const rest: Buffer | null = wire.read();
      if (decoders[0]) return void decoders[0].end(rest);
      if (rest) this.#push(rest);
      this.fail(cut);
    };
    output.on('data', (chunk: Buffer) => this.#push(chunk));
    output.on('end', () => this.#finish({ failed: cut !== undefined, error: cut }));
    signal?.addEventListener('abort', this);
    // Either may have come in the same turn as the headers.
    if (wire.errored) onCut(wire.errored);
    wire.on('error', wire.errored ? () => {} : onCut);
    if (signal?.aborted) this.handleEvent();
  }

  get isAwaited(): boolean {
    return this.#arrival !== undefined;
  }

  /** Everything that is queued, as one buffer. */
  take(): Buffer | undefined {
    const chunks = this.#chunks;
    if (chunks.length === 0) return undefined;
    const size = this.#size;
    this.#chunks = [];
    this.#size = 0;
    if (size >= HIGH_WATER_BYTES) this.#stages.at(-1)?.resume();
    return chunks.length === 1 ? chunks[0] : Buffer.concat(chunks, size);
  }

  putBack(bytes: Buffer): void {
    if (bytes.length === 0) return;
    this.#chunks.unshift(bytes);
    this.#size += bytes.length;
  }

  /** Resolves at the next bytes or at the outcome, and only after the rest of the same network read is queued. */
  arrival(): Promise<void> {
    return (this.#arrival ??= new Promise((resolve) => {
      this.#wake = resolve;
    }));
  }

  /** For one listener. */
  whenFinished(listener: () => void): void {
    if (this.outcome) listener();
    else this.#onFinish = listener;
  }

  /** Gives up the connection. The reader gets `error` after the queued bytes. */
  fail(error: unknown): void {
    this.#finish({ failed: true, error });
  }

  /** Gives up the connection and the queued bytes. */
  cancel(reason: unknown): void {
    this.#chunks = [];
    this.#size = 0;
    this.fail(reason);
  }

  /** The abort listener. */
  handleEvent(): void {
    this.cancel(this.#signal?.reason);
  }

  #push(chunk: Buffer): void {
    if (this.outcome) return;
    this.#chunks.push(chunk);
    this.#size += chunk.length;
    if (this.#size >= HIGH_WATER_BYTES) this.#stages.at(-1)?.pause();
    this.#notify();
  }

  #finish(outcome: { failed: boolean; error?: unknown }): void {
    if (this.outcome) return;
    this.outcome = outcome;
    this.#signal?.removeEventListener('abort', this);
    for (const stage of this.#stages) if (!stage.readableEnded) stage.destroy();
    this.#stages = [];
    this.#signal = undefined;
    this.#onFinish?.();
    this.#notify();
  }

  #notify(): void {
    this.#wake?.();
    this.#wake = this.#arrival = undefined;
  }
}
