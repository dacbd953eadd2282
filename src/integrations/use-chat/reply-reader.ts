import { Chat } from '@ai-sdk/react';
import { DefaultChatTransport, type UIMessageChunk } from 'ai';
import type { AgentMessage } from './messages.ts';

/** The server writes at least every 15 s, so a connection that is silent for this long has died unnoticed. */
const SILENCE_MS = 40_000;

/** Hands `useChat` a response that has been fetched already. */
class Handover extends DefaultChatTransport<AgentMessage> {
  #chunks: ReadableStream<UIMessageChunk> | null = null;

  offer(body: ReadableStream<Uint8Array>): void {
    this.#chunks = this.processResponseStream(body);
  }

  override async reconnectToStream(): Promise<ReadableStream<UIMessageChunk> | null> {
    return this.#chunks;
  }
}

/** The AI SDK's chat, which holds the messages and builds each reply from its chunks. */
export class ReplyReader {
  readonly chat: Chat<AgentMessage>;
  readonly #transport = new Handover();

  constructor(id: string) {
    this.chat = new Chat({ id, transport: this.#transport });
  }

  /** Reads a reply from its start, in place of what the chat has of it. Resolves however the response ends. */
  async read({ body }: Response, signal: AbortSignal): Promise<void> {
    if (!body || signal.aborted) return body?.cancel();
    const { chat } = this;
    const stop = (): void => void chat.stop();
    signal.addEventListener('abort', stop);
    let silence = setTimeout(stop, SILENCE_MS);
    const noteLife = new TransformStream<Uint8Array, Uint8Array>({
      transform(bytes, controller) {
        clearTimeout(silence);
        silence = setTimeout(stop, SILENCE_MS);
        controller.enqueue(bytes);
      },
    });
    // Bytes that are still on their way afterwards must not start a timer that would stop the next reply.
    const done = new AbortController();
    this.#transport.offer(body.pipeThrough(noteLife, { signal: done.signal }));
    await chat.resumeStream();
    done.abort();
    clearTimeout(silence);
    signal.removeEventListener('abort', stop);
  }
}
