import type { Readable, Transform } from 'node:stream';

/** More than one network read, so that a consumer that keeps up never pauses the socket. */
const HIGH_WATER_BYTES = 128 * 1024;

const terminated = (cause: unknown): TypeError => new TypeError('terminated', { cause });

/** The decoded bytes of a reply that have arrived and not been read. Unlike a stream, it keeps them when it fails. */
export class BodyQueue {
  /** Set once nothing more will arrive. Bytes may still be queued. */
  outcome: { error?: unknown } | undefined;
  #chunks: Buffer[] = [];
  #size = 0;
  /** The connection's stream, then its decoders. */
  readonly #stages: Readable[];
  readonly #signal: AbortSignal | undefined;
  #arrival: PromiseWithResolvers<void> | undefined;

  constructor(wire: Readable, decoders: Transform[], signal: AbortSignal | undefined) {
    this.#stages = [wire, ...decoders];
    this.#signal = signal;

    let output = wire;
    for (const decoder of decoders) {
      output = output.pipe(decoder).on('error', (error) => this.finish(terminated(error)));
    }
    let cut: TypeError | undefined;
    const onCut = (error: Error): void => {
      cut = terminated(error);
      // A paused stream that fails emits no more data, but still gives it to `read`.
      wire.unpipe().removeAllListeners('data').pause();
      for (let rest: Buffer | null; (rest = wire.read()); ) {
        if (decoders[0]) decoders[0].write(rest);
        else this.#push(rest);
      }
      if (decoders[0]) decoders[0].end();
      else this.finish(cut);
    };
    output.on('data', (chunk: Buffer) => this.#push(chunk));
    output.on('end', () => this.finish(cut));
    signal?.addEventListener('abort', this.cancel);
    // Either may have come in the same turn as the headers.
    if (wire.errored) onCut(wire.errored);
    wire.on('error', wire.errored ? () => {} : onCut);
    if (signal?.aborted) this.cancel();
  }

  get isAwaited(): boolean {
    return this.#arrival !== undefined;
  }

  /** Everything that is queued, with the rest of the same network read. Gives nothing only after the outcome. */
  async take(): Promise<Buffer | undefined> {
    if (this.#size === 0 && !this.outcome) await (this.#arrival = Promise.withResolvers()).promise;
    const size = this.#size;
    this.#size = 0;
    if (size >= HIGH_WATER_BYTES) this.#stages.at(-1)?.resume();
    return this.#chunks.length > 1 ? Buffer.concat(this.#chunks.splice(0), size) : this.#chunks.pop();
  }

  putBack(bytes: Buffer): void {
    if (bytes.length === 0) return;
    this.#chunks.unshift(bytes);
    this.#size += bytes.length;
  }

  /** Gives up the connection and the queued bytes. */
  readonly cancel = (): void => {
    this.#chunks = [];
    this.#size = 0;
    this.finish(this.#signal?.reason);
  };

  #push(chunk: Buffer): void {
    if (this.outcome) return;
    this.#chunks.push(chunk);
    this.#size += chunk.length;
    if (this.#size >= HIGH_WATER_BYTES) this.#stages.at(-1)?.pause();
    this.#arrival?.resolve();
    this.#arrival = undefined;
  }

  /** Gives up the connection. The reader gets `error`, if any, after the queued bytes. */
  finish(error: unknown): void {
    if (this.outcome) return;
    this.outcome = { error };
    this.#signal?.removeEventListener('abort', this.cancel);
    for (const stage of this.#stages) if (!stage.readableEnded) stage.destroy();
    this.#arrival?.resolve();
  }
}
