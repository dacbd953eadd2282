import type { AgentEvent } from '../../index.ts';
import { nameOfValue } from '../../integration.ts';
import { type Ending, type ErrorTextOptions, endingOf } from './error-text.ts';
import { HeldText } from './held-text.ts';
import { Outbox } from './outbox.ts';
import type { ChatMessage, ChatMetadata, Chunk, LastChunk } from './protocol.ts';
import type { Shown } from './steps.ts';
import { Translator } from './translator.ts';

export interface ReplyOptions extends ErrorTextOptions {
  /** Shows an answer's text only once it has passed `reviewAnswer`, and never one that was sent back. Default: false. */
  holdAnswer?: boolean | undefined;
}

/** Lets requests that are made together reach the client together, and a replayed request meet its answer. */
const ANSWER_PAUSE_MS = 50;

/** A run that a prompt starts has the prompt's uuid as its id, so a stream and a stored session give the same name. */
export const replyId = (promptUuid: string): string => `reply-${promptUuid}`;

/** One assistant message, and the client that follows it. It can span several runs. */
export class Reply {
  readonly translator: Translator;
  /** No run has taken its prompt yet. */
  isQueued = false;
  /** The playbook's state, by name. */
  playbook: string | undefined;
  #id: string | undefined;
  readonly #options: ErrorTextOptions;
  readonly #held: HeldText | undefined;
  #client: { outbox: Outbox; onLeave: () => void; metadata: string } | undefined;
  #ending: Ending | undefined;
  #pause: ReturnType<typeof setTimeout> | undefined;
  #retraction: ReturnType<typeof setTimeout> | undefined;

  /** Without an id, the first event's run names the message. */
  constructor(id: string | undefined, options: ReplyOptions) {
    this.#id = id;
    this.#options = options;
    this.#held = options.holdAnswer ? new HeldText() : undefined;
    this.translator = new Translator((chunks) => this.#client?.outbox.write(chunks), options);
  }

  get id(): string | undefined {
    return this.#id;
  }

  get hasEnded(): boolean {
    return this.#ending !== undefined;
  }

  get metadata(): ChatMetadata {
    return { ...this.#standing(), ...(this.playbook !== undefined && { playbook: this.playbook }) };
  }

  #standing(): ChatMetadata {
    if (this.#ending) {
      const { status, chunk } = this.#ending;
      return { status, waiting: [], ...(chunk.type === 'error' && { errorText: chunk.errorText }) };
    }
    const waiting = this.translator.requests.waiting();
    return { status: this.isQueued ? 'queued' : waiting.length > 0 ? 'waiting' : 'running', waiting };
  }

  message(): ChatMessage {
    this.translator.steps.applyRetractions();
    return { id: this.#id ?? '', role: 'assistant', metadata: this.metadata, parts: this.translator.steps.parts() };
  }

  take(event: AgentEvent): void {
    if (this.#id === undefined) {
      this.#id = replyId(event.runId);
      this.#client?.outbox.write([{ type: 'start', messageId: this.#id, messageMetadata: this.metadata }]);
    }
    if (event.type === 'stream_request_start') this.reopen();
    if (event.type === 'playbook_move') this.playbook = nameOfValue(event.to);
    for (const shown of this.#held?.pass(event) ?? [event]) this.translator.take(shown);
    if (event.type === 'result') this.end(endingOf(this.#options, event));
    else if (event.type === 'tombstone') this.#retractSoon();
    else if (event.type !== 'stream_event') this.#tellStatus();
  }

  reopen(): void {
    this.#ending = undefined;
  }

  end(ending: Ending): void {
    this.translator.endReply();
    this.#ending = ending;
    this.#release(ending.chunk);
  }

  /** Catches up from what the client shows, then goes on live. `onLeave` is called when nothing more will be written. */
  respond(onLeave: () => void, shown: Shown = new Map()): Response {
    const { steps } = this.translator;
    steps.applyRetractions();
    const outbox = new Outbox(() => this.#leave());
    const { metadata } = this;
    if (this.#id !== undefined) outbox.write([{ type: 'start', messageId: this.#id, messageMetadata: metadata }]);
    outbox.write(steps.catchUp(shown));
    this.#client = { outbox, onLeave, metadata: JSON.stringify(metadata) };
    if (this.#ending) this.#release(this.#ending.chunk);
    else this.#tellStatus();
    return outbox.response;
  }

  get #awaitsVisitor(): boolean {
    return this.metadata.waiting.some((request) => request.for !== 'assignee');
  }

  #newMetadata(): Chunk[] {
    const { metadata } = this;
    const json = JSON.stringify(metadata);
    if (!this.#client || this.#client.metadata === json) return [];
    this.#client.metadata = json;
    return [{ type: 'message-metadata', messageMetadata: metadata }];
  }

  /** `useChat` sends an answer only once its response has ended. The run goes on waiting. */
  #tellStatus(): void {
    if (!this.#client) return;
    this.#client.outbox.write(this.#newMetadata());
    if (this.#pause || !this.#awaitsVisitor) return;
    this.#pause = setTimeout(() => {
      this.#pause = undefined;
      if (this.#awaitsVisitor) this.#release({ type: 'finish', finishReason: 'tool-calls' });
    }, ANSWER_PAUSE_MS);
  }

  #leave(): void {
    const client = this.#client;
    this.#client = undefined;
    client?.onLeave();
  }

  #release(last: LastChunk): void {
    const step: Chunk[] = this.translator.steps.isEmpty ? [] : [{ type: 'finish-step' }];
    this.#client?.outbox.end([...step, ...this.#newMetadata(), last]);
    this.#leave();
  }

  /** Tombstones come in bursts, and what usually ends one is the next part or the end of the attempt. */
  #retractSoon(): void {
    clearTimeout(this.#retraction);
    if (this.#client) this.#retraction = setTimeout(() => this.translator.steps.applyRetractions());
  }
}
