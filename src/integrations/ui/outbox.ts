import type { Chunk } from './protocol.ts';

const HEADERS = {
  'content-type': 'text/event-stream',
  'cache-control': 'no-store, no-transform',
  'x-vercel-ai-ui-message-stream': 'v1',
  'x-accel-buffering': 'no',
};

/** Proxies drop a connection that is silent for long, as it is during a slow tool call. */
const KEEP_ALIVE_MS = 15_000;

const encoder = new TextEncoder();

function joined(last: Chunk, next: Chunk): Chunk | undefined {
  if ('delta' in last && 'delta' in next && last.id === next.id) return { ...last, delta: last.delta + next.delta };
  return 'inputTextDelta' in last && 'inputTextDelta' in next && last.toolCallId === next.toolCallId
    ? { ...last, inputTextDelta: last.inputTextDelta + next.inputTextDelta }
    : undefined;
}

/**
 * One client's response. Writing never waits. While the client is behind, deltas are joined and only each call's newest
 * progress is kept, so what waits here is no more than what the model and the tools have produced.
 */
export class Outbox {
  readonly response: Response;
  readonly #waiting = new Set<Chunk>();
  readonly #progress = new Map<string, Chunk>();
  #last: Chunk | undefined;
  #hasEnded = false;
  #wasCancelled = false;
  #wake: (() => void) | undefined;

  constructor(onCancel: () => void) {
    const cancel = (): void => {
      this.#wasCancelled = true;
      this.#waiting.clear();
      this.#wake?.();
      onCancel();
    };
    const source = { pull: this.#pull.bind(this), cancel };
    this.response = new Response(new ReadableStream(source, { highWaterMark: 0 }), { headers: HEADERS });
  }

  /** No chunk object may be written twice. */
  write(chunks: readonly Chunk[]): void {
    for (const chunk of chunks) {
      const both = this.#last && joined(this.#last, chunk);
      if (both && this.#last) this.#waiting.delete(this.#last);
      if (chunk.type === 'tool-output-available' && chunk.preliminary) {
        this.#waiting.delete(this.#progress.get(chunk.toolCallId) ?? chunk);
        this.#progress.set(chunk.toolCallId, chunk);
      }
      this.#last = both ?? chunk;
      this.#waiting.add(this.#last);
    }
    if (chunks.length > 0) this.#wake?.();
  }

  end(chunks: readonly Chunk[]): void {
    this.#hasEnded = true;
    this.write(chunks);
  }

  async #pull(controller: ReadableStreamDefaultController<Uint8Array>): Promise<void> {
    if (this.#waiting.size === 0) {
      const { promise: woken, resolve } = Promise.withResolvers<void>();
      this.#wake = resolve;
      const timer = setTimeout(resolve, KEEP_ALIVE_MS);
      await woken;
      clearTimeout(timer);
    }
    if (this.#wasCancelled) return;
    const frames = Array.from(this.#waiting, (chunk) => `data: ${JSON.stringify(chunk)}\n\n`);
    this.#waiting.clear();
    this.#progress.clear();
    this.#last = undefined;
    if (this.#hasEnded) frames.push('data: [DONE]\n\n');
    controller.enqueue(encoder.encode(frames.join('') || ':\n\n'));
    if (this.#hasEnded) controller.close();
  }
}
