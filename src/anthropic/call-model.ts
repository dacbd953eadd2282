import type { Anthropic } from '@anthropic-ai/sdk';
import type { BetaMessage, MessageCreateParamsBase } from '@anthropic-ai/sdk/resources/beta/messages/messages';
import type { Subscriber } from 'rxjs';
import { afterPendingReads } from '#platform';
import {
  type Block,
  type Container,
  isRecord,
  type Message,
  type StreamEvent,
} from '../../machines/messages/messages.ts';
import type { CacheLossCause } from '../../machines/contract/events.ts';
import type { Draft, ModelEvent } from '../../machines/turn/contract.ts';
import { Observable } from './platform/observable.ts';
import { Assembler, MalformedReply } from './assembler.ts';
import type { Ticket } from './capacity/line.ts';
import { classify } from './classify.ts';
import type { Client } from './client.ts';
import { withoutDeepInput } from './exact-input.ts';
import { LiveBatch } from './live-batch.ts';
import { ownMiddleware } from './middleware.ts';
import { secondTry } from './second-try.ts';
import { uniqueCallIds } from './unique-ids.ts';

export interface ModelCall {
  client: Client;
  params: MessageCreateParamsBase;
  /** The history that `params` holds. */
  history: readonly Message[];
  /** The container of the session's last reply, as opposed to one that the host names. */
  container?: Container | undefined;
  stream: boolean;
  ticket: Ticket;
  cacheLoss: CacheLossCause | undefined;
  /** Returns a promise while a consumer is too far behind for more to be read. */
  ready(): Promise<void> | undefined;
}

/** How long a whole reply waits for its body to end, which lets the connection be used again. */
const DRAIN_MS = 500;
/** Before `message_stop`, a stop reason may have come early, with blocks still to follow. */
const WAIT_FOR_STOP_MS = 10_000;
const SDK_DEFAULT_TIMEOUT_MS = 600_000;
/** The SDK's own estimate: an hour for 128,000 tokens. */
const MS_PER_TOKEN = 3_600_000 / 128_000;

/** The SDK refuses a long request that does not stream unless it is given a timeout. */
function plainTimeout({ client, params }: ModelCall): number {
  const chosen = client.timeout !== SDK_DEFAULT_TIMEOUT_MS ? client.timeout : undefined;
  return chosen ?? Math.max(SDK_DEFAULT_TIMEOUT_MS, Math.ceil(params.max_tokens * MS_PER_TOKEN));
}

class Attempt {
  readonly #call: ModelCall;
  readonly #subscriber: Subscriber<ModelEvent>;
  readonly #controller = new AbortController();
  readonly #assembler = new Assembler();
  readonly #batch = new LiveBatch();
  readonly #withUniqueId: (block: Block) => Block | undefined;
  readonly #startedAt = performance.now();
  #ttftMs: number | undefined;
  #flushIsPlanned = false;
  #accepted = false;
  #bodyEnded = false;
  #drainTimer: ReturnType<typeof setTimeout> | undefined;

  constructor(call: ModelCall, subscriber: Subscriber<ModelEvent>) {
    this.#call = call;
    this.#subscriber = subscriber;
    this.#withUniqueId = uniqueCallIds(call.history);
  }

  async run(): Promise<void> {
    try {
      // XState loses events that an observable sends while it is being subscribed to.
      await Promise.resolve();
      const { cacheLoss: cause } = this.#call;
      if (cause) this.#subscriber.next({ type: 'model.cacheLost', cause });
      if (this.#subscriber.closed) return;
      await this.#read(this.#call.params).catch((error) => {
        const params = this.#accepted ? undefined : secondTry(error, this.#call);
        if (!params) throw error;
        return this.#read(params);
      });
      this.#assembler.noteEndOfBody();
      this.#conclude(undefined);
    } catch (error) {
      this.#conclude(error);
    }
  }

  release(): void {
    clearTimeout(this.#drainTimer);
    if (!this.#bodyEnded) this.#controller.abort();
    this.#call.ticket.release();
  }

  #options(): Anthropic.RequestOptions {
    return { signal: this.#controller.signal, maxRetries: 0, middleware: [ownMiddleware(this.#call.ticket)] };
  }

  #read(params: MessageCreateParamsBase): Promise<void> {
    return this.#call.stream ? this.#readStream(params) : this.#readWhole(params);
  }

  async #readStream(params: MessageCreateParamsBase): Promise<void> {
    const { client } = this.#call;
    const events = await client.beta.messages.create({ ...params, stream: true }, this.#options());
    this.#accepted = true;
    for await (const event of events) {
      // After an abort the SDK still hands over what it had decoded.
      if (this.#subscriber.closed) return;
      this.#take(event);
      if (!this.#batch.isEmpty) this.#planFlush();
      // A whole reply does not wait for a slow consumer.
      const wait = this.#drainTimer ? undefined : this.#call.ready();
      if (wait) await wait;
    }
    this.#bodyEnded = true;
  }

  async #readWhole(params: MessageCreateParamsBase): Promise<void> {
    const { client } = this.#call;
    const options = { ...this.#options(), timeout: plainTimeout(this.#call) };
    const message: BetaMessage = await client.beta.messages.create({ ...params, stream: false }, options);
    this.#accepted = this.#bodyEnded = true;
    if (isRecord(message) && isRecord(message.error)) {
      const { type, message: text } = message.error;
      throw Object.assign(new Error(String(text)), { type, error: message });
    }
    if (!isRecord(message) || !Array.isArray(message.content)) throw new MalformedReply('its body is not a message');
    const blocks = this.#assembler.take({ type: 'message_start', message });
    this.#call.ticket.noteBegun();
    // The reply is paid for, even if it is aborted between its blocks.
    this.#subscriber.next({ type: 'model.live', events: [], draft: { ...this.#assembler.draft, text: '' } });
    this.#announce(blocks);
    this.#assembler.take({ type: 'message_stop' });
  }

  #take(event: StreamEvent): void {
    if (this.#assembler.stopped) return;
    const isDelta = event.type === 'content_block_delta';
    if (event.type === 'message_start') {
      if (this.#drainTimer) throw new MalformedReply('a second reply followed the first');
      this.#ttftMs = Math.round(performance.now() - this.#startedAt);
      this.#call.ticket.noteBegun();
    }
    const blocks = this.#assembler.take(event);
    this.#batch.add(isDelta ? event : withoutDeepInput(event));
    if (blocks?.length) this.#announce(blocks);
    else if (this.#batch.isFull) this.#flush();
    if (!isDelta) this.#watchForEnd();
  }

  #watchForEnd(): void {
    clearTimeout(this.#drainTimer);
    this.#drainTimer =
      this.#assembler.end &&
      setTimeout(() => this.#conclude(undefined), this.#assembler.stopped ? DRAIN_MS : WAIT_FOR_STOP_MS);
  }

  #planFlush(): void {
    if (this.#flushIsPlanned) return;
    this.#flushIsPlanned = true;
    afterPendingReads(this.#plannedFlush);
  }

  readonly #plannedFlush = (): void => {
    this.#flushIsPlanned = false;
    this.#flush();
  };

  #flush(draft: Draft = this.#assembler.draft): void {
    if (this.#batch.isEmpty || this.#subscriber.closed) return;
    this.#subscriber.next({ type: 'model.live', events: this.#batch.take(), draft, ttftMs: this.#ttftMs });
  }

  #announce(blocks: readonly Block[] = []): void {
    // A listener can abort between a block's last live event and the block, and its text has been seen by then.
    const [first] = blocks;
    const { draft } = this.#assembler;
    this.#flush({ ...draft, text: first?.type === 'text' ? first.text : '' });
    const { id, model } = draft;
    for (const block of blocks) {
      const unique = this.#withUniqueId(block);
      if (unique) this.#subscriber.next({ type: 'model.block', id, model, block: unique });
    }
  }

  /** A whole reply counts, whatever happened to the connection after it. */
  #conclude(error: unknown): void {
    if (this.#subscriber.closed) return;
    this.#flush();
    const { client, params, stream, ticket } = this.#call;
    const usedMcpServers = Boolean(params.mcp_servers?.length);
    const end = this.#assembler.end;
    if (end) {
      ticket.noteReply(end.usage.output_tokens ?? 0);
      this.#subscriber.next({ type: 'model.done', ...end, model: end.model || params.model, usedMcpServers });
    } else {
      const secrets = [
        client.apiKey,
        client.authToken,
        client.accessToken,
        ...(params.mcp_servers ?? []).map((s) => s.authorization_token),
      ];
      const cause = error ?? new MalformedReply('it ended before its stop reason');
      const failure = classify(cause, { accepted: this.#accepted, streamed: stream, usedMcpServers, secrets });
      const isContested = !this.#accepted && ticket.noteFailure(failure);
      this.#subscriber.next({ type: 'model.failed', failure, isContested });
    }
    this.#subscriber.complete();
  }
}

/** One request as machine events. Unsubscribing closes the socket. */
export const callModel = (call: ModelCall): Observable<ModelEvent> =>
  new Observable<ModelEvent>((subscriber) => {
    const attempt = new Attempt(call, subscriber);
    void attempt.run();
    return () => attempt.release();
  });
