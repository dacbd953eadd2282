import type { AgentEvent, Block, Message, QueuedPrompt, ResultReason, SessionStore } from '../../index.ts';
import { asCarrier, type Journal, loadJournal, readsAsNote } from '../../integration.ts';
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
  /** The ids of messages that were withdrawn while they waited. */
  readonly dropped: Set<string>;
  readonly #options: ErrorTextOptions;

  constructor(journal: Journal | undefined, options: ErrorTextOptions) {
    this.#options = options;
    this.dropped = new Set(journal?.withdrawn.map(({ uuid, id = uuid }) => id));
    const reasons = new Map<Reply | undefined, ResultReason>();
    for (const [at, { message, uuid }] of journal?.seed.entries() ?? [])
      this.#readSeed(message, uuid, journal?.seed[at - 1]?.message);
    for (const { prompt, events } of journal?.runs ?? []) {
      if (prompt) this.enqueue(prompt);
      for (const event of events) {
        if (!this.deliver(event)) this.replyFor(event)?.translator.take(event);
        if (event.type === 'result') reasons.set(this.latest, event.reason);
      }
    }
    for (const prompt of journal?.session.queue ?? []) this.enqueue(prompt);
    for (const { reply } of this.exchanges) {
      if (reply.translator.awaitsAnswer) reply.end({ type: 'finish', finishReason: 'tool-calls' });
      else reply.end(endingOf(options, { reason: reasons.get(reply) ?? 'completed' }));
    }
  }

  get latest(): Reply | undefined {
    return this.exchanges.at(-1)?.reply;
  }

  /** The latest, except that a late outcome can belong to a call of an earlier one. */
  replyFor(event: AgentEvent): Reply | undefined {
    return event.type === 'late_outcome' ? this.#replyWith(event.toolUseId) : this.latest;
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

  /** Begins an exchange if the event is the prompt of its run, and says whether it is. */
  deliver(event: AgentEvent): boolean {
    const isPrompt = event.type === 'user' && event.uuid === event.runId;
    if (isPrompt) this.#begin(event.uuid, event.message.content);
    return isPrompt;
  }

  #begin(uuid: string, content: Block[]): void {
    this.exchanges.push(this.waiting.get(uuid) ?? this.enqueue({ uuid, content }));
    this.waiting.delete(uuid);
  }

  #replyWith(toolUseId: string): Reply | undefined {
    return this.exchanges.findLast(({ reply }) => reply.translator.hasCall(toolUseId))?.reply;
  }

  #readSeed(message: Message, uuid: string, before: Message | undefined): void {
    const { role, content } = message;
    const [first] = content;
    const lateId = before?.content.map(asCarrier).at(-1)?.toolUseId;
    if (lateId && first?.type === 'tool_result')
      return this.#replyWith(lateId)?.translator.addLateResult({ ...first, tool_use_id: lateId });
    if (role === 'user' && readsAsNote(message)) return;
    if (role === 'user' && !content.some(({ type }) => type === 'tool_result')) return this.#begin(uuid, content);
    if (role !== 'assistant') return content.forEach((block) => this.latest?.translator.addResult(block));
    // A seeded history can begin with the assistant.
    if (!this.latest) this.#begin(`${uuid}-0`, []);
    for (const [at, block] of content.entries())
      if (!asCarrier(block)) this.latest?.translator.addBlock(`${uuid}-${at}`, block);
    this.latest?.translator.endReply();
  }
}

/** A stored session as messages for `useChat`, as it was before any compaction. An unknown session has none. */
export const loadChatMessages = async (
  store: SessionStore,
  sessionId: string,
  options: ErrorTextOptions = {},
): Promise<ChatMessage[]> => new Transcript(await loadJournal(store, sessionId), options).messages();
