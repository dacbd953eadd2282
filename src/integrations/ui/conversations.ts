import { type Actor, createActor, waitFor } from 'xstate';
import type { Agent, SessionFacts, SessionStore } from '../../index.ts';
import { getRun, getStore, loadJournal } from '../../integration.ts';
import { Conversation } from './conversation.ts';
import type { ErrorTextOptions } from './error-text.ts';
import { Refusal } from './refusal.ts';
import { Transcript } from './transcript.ts';

export interface ConversationOptions extends ErrorTextOptions {
  agent: Agent;
  approvalIdleMs: number;
  onActor?: ((actor: Actor<Agent>) => void) | undefined;
}

/** The actors of one process, at most one for a session. With a store, an actor lives only while it has a run. */
export class Conversations {
  readonly #options: ConversationOptions;
  readonly #store: SessionStore | undefined;
  readonly #open = new Map<string, Conversation>();
  /** The last task of each session that has one under way. */
  readonly #turns = new Map<string, Promise<unknown>>();
  #isClosed = false;

  constructor(options: ConversationOptions) {
    this.#options = options;
    // Asking the host for the store a second time would let the two differ. This actor is never started.
    this.#store = getStore(createActor(options.agent));
  }

  /** Starts no actor. */
  peek(sessionId: string): Promise<Conversation | undefined> {
    return this.#inTurn(sessionId, () => this.#current(sessionId));
  }

  async stored(sessionId: string): Promise<Transcript> {
    return new Transcript(this.#store && (await loadJournal(this.#store, sessionId)), this.#options);
  }

  use<T>(session: SessionFacts, work: (conversation: Conversation) => T): Promise<T> {
    const { sessionId } = session;
    return this.#inTurn(sessionId, async () => {
      if (this.#isClosed) throw new Refusal(503, 'The server is shutting down. Try again.');
      const conversation = (await this.#current(sessionId)) ?? (await this.#start(session));
      try {
        return work(conversation);
      } finally {
        this.#review(sessionId);
      }
    });
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    const sessionIds = new Set([...this.#open.keys(), ...this.#turns.keys()]);
    await Promise.all(Array.from(sessionIds, (id) => this.#inTurn(id, async () => this.#open.get(id)?.close())));
  }

  /** An actor that outlives its session still holds the text, and can store nothing. */
  async #current(sessionId: string): Promise<Conversation | undefined> {
    const conversation = this.#open.get(sessionId);
    if (await conversation?.wasDeleted()) await conversation?.close();
    return conversation?.isOpen ? conversation : undefined;
  }

  /** Opening and closing take time, and a request that met either halfway would lose its command. */
  #inTurn<T>(sessionId: string, task: () => Promise<T>): Promise<T> {
    const result = (this.#turns.get(sessionId) ?? Promise.resolve()).then(task);
    const leave = (): unknown => this.#turns.get(sessionId) === turn && this.#turns.delete(sessionId);
    const turn: Promise<unknown> = result.then(leave, leave);
    this.#turns.set(sessionId, turn);
    return result;
  }

  async #start(session: SessionFacts): Promise<Conversation> {
    const { sessionId } = session;
    const { agent, onActor, approvalIdleMs } = this.#options;
    const transcript = await this.stored(sessionId);
    const actor = createActor(agent, { input: session });
    onActor?.(actor);
    const restored = await waitFor(actor.start(), (snapshot) => !snapshot.matches('restoring'));
    if (restored.matches('unreadable')) {
      actor.stop();
      const { failure } = getRun(restored);
      throw new Error(failure?.message, { cause: failure });
    }
    const conversation = new Conversation(actor, transcript, this.#options);
    this.#open.set(sessionId, conversation);

    let idle: ReturnType<typeof setTimeout> | undefined;
    actor.on('*', ({ type }) => type === 'result' && this.#review(sessionId));
    actor.subscribe({
      next: () => {
        clearTimeout(idle);
        if (!this.#store || !conversation.awaitsAnswer) return;
        const park = async (): Promise<unknown> => conversation.awaitsAnswer && conversation.close();
        idle = setTimeout(() => void this.#inTurn(sessionId, park), approvalIdleMs);
      },
      // The conversation reports it. XState would throw it again for a subscriber that has no handler.
      error: () => {},
    });
    void conversation.closed.then(() => {
      clearTimeout(idle);
      this.#open.delete(sessionId);
    });
    return conversation;
  }

  /** Closing at once means that each run gets the `context` of its own request, and reads the store afresh. */
  #review(sessionId: string): void {
    void this.#inTurn(sessionId, async () => {
      const conversation = this.#open.get(sessionId);
      if (!conversation) return;
      conversation.startHeldPrompt();
      const isOnlyCopy = !this.#store && conversation.transcript.latest;
      if (!conversation.isRunning && !isOnlyCopy) await conversation.close();
    });
  }
}
