import {
  type AgentActor,
  type AgentEvent,
  getPendingApprovals,
  getPendingRequests,
  getQueue,
  observe,
} from '../../index.ts';
import { getSession, hasUnfinishedWork, wasDeleted } from '../../integration.ts';
import { type ErrorTextOptions, thrownChunk } from './error-text.ts';
import { promptParts } from './prompt-parts.ts';
import type { LastChunk } from './protocol.ts';
import type { AnswerRequest, PromptRequest } from './read-request.ts';
import { Refusal } from './refusal.ts';
import type { Reply } from './reply.ts';
import type { Exchange, Transcript } from './transcript.ts';

const asShown = ({ content }: Pick<Exchange, 'content'>): string => JSON.stringify(promptParts(content));

/** A started actor and its transcript: turns a chat's requests into commands, and the actor's events into replies. */
export class Conversation {
  readonly transcript: Transcript;
  /** Settles when the actor has ended, for whatever reason. */
  readonly closed: Promise<void>;
  readonly #actor: AgentActor;

  constructor(actor: AgentActor, transcript: Transcript, options: ErrorTextOptions) {
    this.#actor = actor;
    this.transcript = transcript;
    const { promise, resolve } = Promise.withResolvers<void>();
    this.closed = promise;
    const endAll = (ending: LastChunk): void => {
      for (const { reply } of transcript.all()) if (!reply.hasEnded) reply.end(ending);
      resolve();
    };
    observe(actor).subscribe((event) => this.#route(event));
    actor.subscribe({
      error: (error) => endAll(thrownChunk(options, error)),
      complete: () => endAll({ type: 'abort' }),
    });
  }

  get isRunning(): boolean {
    return this.isOpen && this.#actor.getSnapshot().matches('running');
  }

  get isOpen(): boolean {
    return this.#actor.getSnapshot().status === 'active';
  }

  get awaitsAnswer(): boolean {
    const snapshot = this.#actor.getSnapshot();
    return getPendingApprovals(snapshot).length + getPendingRequests(snapshot).length > 0;
  }

  /** The newest reply that is under way, or about to be. */
  get liveReply(): Reply | undefined {
    return this.isRunning ? this.transcript.all().findLast(({ reply }) => !reply.hasEnded)?.reply : undefined;
  }

  /** A store that is away must not keep the user from stopping a run. */
  wasDeleted(): Promise<boolean> {
    return wasDeleted(this.#actor).catch(() => false);
  }

  /** A new message interrupts: queued, it would wait for ever behind an approval that the user has passed over. */
  prompt(request: PromptRequest): Response {
    const { id, content } = request;
    const known = this.transcript.all().find((exchange) => exchange.id === id);
    if (known) return this.#repeat(known, request);
    const wasDropped = this.transcript.dropped.has(id) && !request.regenerates;
    if (wasDropped || getSession(this.#actor.getSnapshot()).promptIds.includes(id)) {
      throw new Refusal(409, 'This message was withdrawn or has been used. Send it again as a new message.');
    }
    const { uuid, reply } = this.transcript.enqueue({ id, uuid: crypto.randomUUID(), content });
    this.#actor.send({ type: 'prompt', id, uuid, content, delivery: 'interrupt' });
    return reply.respond();
  }

  /** An answer that is late or repeated changes nothing, and the client learns what became of the call. */
  answer({ messageId, answers, shown }: AnswerRequest): Response {
    const reply = this.transcript.exchanges.findLast((exchange) => exchange.reply.id === messageId)?.reply;
    if (!reply || !answers.every(({ toolUseId }) => reply.translator.hasAsked(toolUseId))) {
      throw new Refusal(409, 'This chat has no such approval request. Reload it.');
    }
    if (reply === this.transcript.latest) {
      const wasParked = !this.isRunning && getSession(this.#actor.getSnapshot()).round;
      for (const answer of answers) this.#actor.send(answer);
      if (wasParked) this.#resume(reply);
    }
    return reply.respond(shown);
  }

  stop(): void {
    for (const { uuid, id = uuid } of getQueue(this.#actor.getSnapshot())) {
      this.#actor.send({ type: 'withdraw', uuid });
      this.transcript.waiting.get(uuid)?.reply.end({ type: 'abort' });
      this.transcript.waiting.delete(uuid);
      this.transcript.dropped.add(id);
    }
    // What a crash left open would go on at the next repeat of its message. Only a run can store it as cancelled.
    const session = getSession(this.#actor.getSnapshot());
    const wasLeftOpen = !this.isRunning && !session.round && session.work === 'open' && hasUnfinishedWork(session);
    if (wasLeftOpen) this.#actor.send({ type: 'continue' });
    this.#actor.send({ type: 'abort' });
  }

  /** A failure or a crash leaves waiting prompts held, and their senders have no other way to start them. */
  startHeldPrompt(): void {
    const snapshot = this.#actor.getSnapshot();
    if (this.isOpen && !this.isRunning && getQueue(snapshot).length > 0) this.#actor.send({ type: 'continue' });
  }

  close(): Promise<void> {
    if (this.isOpen) this.#actor.send({ type: 'close' });
    return this.closed;
  }

  #repeat(known: Exchange, request: PromptRequest): Response {
    if (asShown(known) !== asShown(request)) {
      throw new Refusal(409, 'A sent message cannot be edited, since its reply may have run tools. Send a new one.');
    }
    const { reply } = known;
    const session = getSession(this.#actor.getSnapshot());
    const isUnfinished = !this.isRunning && known === this.transcript.all().at(-1) && hasUnfinishedWork(session);
    if (isUnfinished && reply.hasEnded && (request.regenerates || session.work === 'open')) this.#resume(reply);
    else if (request.regenerates && reply.hasEnded) {
      throw new Refusal(
        409,
        'A finished reply cannot be regenerated, since it may have run tools. Send a new message.',
      );
    }
    return reply.respond();
  }

  #resume(reply: Reply): void {
    reply.reopen();
    this.#actor.send({ type: 'continue' });
  }

  /** A new run first answers the calls that the last one left open, so events go to a reply by their order. */
  #route(event: AgentEvent): void {
    const { transcript } = this;
    if (transcript.deliver(event)) return;
    // The request stays open, so the reply goes on.
    if (event.type === 'result' && event.error?.kind === 'invalid_answer') return;
    const refused = event.type === 'result' && transcript.waiting.get(event.runId);
    if (refused) {
      transcript.waiting.delete(event.runId);
      return refused.reply.take(event);
    }
    transcript.replyFor(event)?.take(event);
  }
}
