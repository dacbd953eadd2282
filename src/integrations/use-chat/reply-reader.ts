import { Chat } from '@ai-sdk/react';
import { DefaultChatTransport, type UIMessageChunk } from 'ai';
import type { AgentMessage } from './messages.ts';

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
    this.#transport.offer(body);
    await chat.resumeStream();
    signal.removeEventListener('abort', stop);
  }
}
