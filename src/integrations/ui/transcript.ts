import type { Block, JournalEntry, Message, QueuedPrompt, SessionStore } from '../../index.ts';
import type { ResultReason } from '../../../machines/contract/result-reason.ts';
import { isPrompt } from '../../../machines/journal/session.ts';
import { entriesOf, seedUuid } from '../../stores/load-session.ts';
import { type ErrorTextOptions, endingOf } from './error-text.ts';
import { promptParts } from './prompt-parts.ts';
import type { ChatMessage } from './protocol.ts';
import { Reply, replyId } from './reply.ts';

export interface Exchange {
  /** The id of the user message. */
  id: string;
  uuid: string;
  content: readonly Block[];
  reply: Reply;
}

type Prompt = Pick<QueuedPrompt, 'id' | 'uuid' | 'content'>;

/** A session as a chat shows it: each prompt with the one assistant message that answers it. */
export class Transcript {
  readonly exchanges: Exchange[] = [];
  /** Prompts that no run has taken yet, by uuid. */
  readonly waiting = new Map<string, Exchange>();
  readonly #options: ErrorTextOptions;

  constructor(entries: readonly JournalEntry[], options: ErrorTextOptions) {
    this.#options = options;
    const reasons = new Map<Reply | undefined, ResultReason | undefined>();
    for (const entry of entries) {
      this.#read(entry);
      if (entry.type === 'ended') reasons.set(this.latest, entry.reason);
    }
    for (const { reply } of this.exchanges) {
      if (reply.translator.awaitsApproval) reply.end({ type: 'finish', finishReason: 'tool-calls' });
      else reply.end(endingOf(options, { reason: reasons.get(reply) ?? 'completed' }));
    }
  }

  get latest(): Reply | undefined {
    return this.exchanges.at(-1)?.reply;
  }

  all(): Exchange[] {
    return [...this.exchanges, ...this.waiting.values()];
  }

  messages(): ChatMessage[] {
    return this.all()
      .flatMap(({ id, content, reply }): ChatMessage[] => [
        { id, role: 'user', parts: promptParts(content) },
        reply.message(),
      ])
      .filter(({ parts }) => parts.some(({ type }) => type !== 'step-start'));
  }

  enqueue({ uuid, id = uuid, content }: Prompt): Exchange {
    const exchange = { id, uuid, content, reply: new Reply(replyId(uuid), this.#options) };
    this.waiting.set(uuid, exchange);
    return exchange;
  }

  deliver(uuid: string, content: Block[]): void {
    this.exchanges.push(this.waiting.get(uuid) ?? this.enqueue({ uuid, content }));
    this.waiting.delete(uuid);
  }

  #read(entry: JournalEntry): void {
    const translator = this.latest?.translator;
    switch (entry.type) {
      case 'seeded':
        return entry.messages.forEach((message, at) => this.#readSeed(message, seedUuid(at)));
      case 'queued':
        return void this.enqueue(entry.prompt);
      case 'withdrawn':
        return void this.waiting.delete(entry.uuid);
      case 'delivered':
        if (!entry.steered) return this.deliver(entry.uuid, []);
        translator?.addSteering(entry.uuid, this.waiting.get(entry.uuid)?.content ?? []);
        return void this.waiting.delete(entry.uuid);
      case 'replied':
        return this.#readReply(entry.content, (at) => entry.uuids[at] ?? '');
      case 'asked':
        return translator?.ask(entry.request);
      case 'answered':
        return translator?.answer(entry.toolUseId, entry.answer.approved);
      case 'settled':
        return translator?.addResult(entry.result);
      default:
        return;
    }
  }

  #readSeed(message: Message, uuid: string): void {
    if (isPrompt(message)) this.deliver(uuid, message.content);
    else if (message.role === 'assistant') this.#readReply(message.content, (at) => `${uuid}-${at}`);
    else for (const block of message.content) this.latest?.translator.addResult(block);
  }

  #readReply(content: readonly Block[], uuidAt: (index: number) => string): void {
    // A seeded history can begin with the assistant.
    if (!this.latest) this.deliver(uuidAt(0), []);
    content.forEach((block, at) => this.latest?.translator.addBlock(uuidAt(at), block));
    this.latest?.translator.endReply();
  }
}

/** A stored session as messages for `useChat`, as it was before any compaction. An unknown session has none. */
export const loadChatMessages = async (
  store: SessionStore,
  sessionId: string,
  options: ErrorTextOptions = {},
): Promise<ChatMessage[]> => new Transcript(await entriesOf(store, sessionId), options).messages();
