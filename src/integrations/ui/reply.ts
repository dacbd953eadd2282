import type { AgentEvent } from '../../index.ts';
import { type ErrorTextOptions, endingOf } from './error-text.ts';
import { Outbox } from './outbox.ts';
import type { ChatMessage, Chunk, LastChunk } from './protocol.ts';
import type { Shown } from './steps.ts';
import { Translator } from './translator.ts';

/** Lets requests that are made together reach the client together, and a replayed request meet its answer. */
const ANSWER_PAUSE_MS = 50;

/** A run that a prompt starts has the prompt's uuid as its id, so a stream and a stored session give the same name. */
export const replyId = (promptUuid: string): string => `reply-${promptUuid}`;

/** One assistant message, and the clients that follow it. It can span several runs and several responses. */
export class Reply {
  readonly translator: Translator;
  #id: string | undefined;
  readonly #options: ErrorTextOptions;
  readonly #outboxes = new Map<Outbox, (() => void) | undefined>();
  #ending: LastChunk | undefined;
  #pause: ReturnType<typeof setTimeout> | undefined;
  #retraction: ReturnType<typeof setTimeout> | undefined;

  /** Without an id, the first event's run names the message. */
  constructor(id: string | undefined, options: ErrorTextOptions) {
    this.#id = id;
    this.#options = options;
    this.translator = new Translator((chunks) => this.#send(chunks), options);
  }

  get id(): string | undefined {
    return this.#id;
  }

  get hasEnded(): boolean {
    return this.#ending !== undefined;
  }

  message(): ChatMessage {
    this.translator.steps.applyRetractions();
    return { id: this.#id ?? '', role: 'assistant', parts: this.translator.steps.parts() };
  }

  take(event: AgentEvent): void {
    if (this.#id === undefined) {
      this.#id = replyId(event.runId);
      this.#send([{ type: 'start', messageId: this.#id }]);
    }
    if (event.type === 'stream_request_start') this.reopen();
    this.translator.take(event);
    if (event.type === 'result') this.end(endingOf(this.#options, event));
    else if (event.type === 'approval_request' || event.type === 'tool_request') this.#pauseForAnswer();
    else if (event.type === 'tombstone') this.#retractSoon();
  }

  reopen(): void {
    this.#ending = undefined;
  }

  end(ending: LastChunk): void {
    this.translator.endReply();
    this.#ending = ending;
    this.#release(ending);
  }

  /** Catches up from what the client shows, then goes on live. `onLeave` is called when nothing more will be written. */
  respond(shown: Shown = new Map(), onLeave?: () => void): Response {
    const { steps } = this.translator;
    steps.applyRetractions();
    const outbox = new Outbox(() => this.#leave(outbox));
    if (this.#id !== undefined) outbox.write([{ type: 'start', messageId: this.#id }]);
    outbox.write(steps.catchUp(shown));
    this.#outboxes.set(outbox, onLeave);
    if (this.#ending) this.#release(this.#ending);
    else if (this.translator.awaitsAnswer) this.#pauseForAnswer();
    return outbox.response;
  }

  #send(chunks: Chunk[]): void {
    for (const outbox of this.#outboxes.keys()) outbox.write(chunks);
  }

  #leave(outbox: Outbox): void {
    const onLeave = this.#outboxes.get(outbox);
    this.#outboxes.delete(outbox);
    onLeave?.();
  }

  #release(ending: LastChunk): void {
    if (!this.translator.steps.isEmpty) this.#send([{ type: 'finish-step' }]);
    for (const outbox of this.#outboxes.keys()) {
      outbox.end([ending]);
      this.#leave(outbox);
    }
  }

  /** `useChat` sends an answer only once its response has ended. And a host may never answer. The run goes on waiting. */
  #pauseForAnswer(): void {
    clearTimeout(this.#pause);
    this.#pause = setTimeout(() => {
      if (this.translator.awaitsAnswer) this.#release({ type: 'finish', finishReason: 'tool-calls' });
    }, ANSWER_PAUSE_MS);
  }

  /** Tombstones come in bursts, and what usually ends one is the next part or the end of the attempt. */
  #retractSoon(): void {
    clearTimeout(this.#retraction);
    this.#retraction = setTimeout(() => this.translator.steps.applyRetractions());
  }
}
