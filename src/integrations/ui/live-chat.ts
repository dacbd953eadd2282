import type { AgentEvent } from '../../index.ts';
import { type JournalPage, loadJournal, type OpenedJournal } from '../../integration.ts';
import { type Ending, INTERRUPTED, thrownEnding } from './error-text.ts';
import { openChat } from './open-chat.ts';
import { refuseBadField } from './read-request.ts';
import type { Reply, ReplyOptions } from './reply.ts';
import type { RunnerSession, SessionRunner } from './runner.ts';
import type { Shown } from './steps.ts';
import { Transcript } from './transcript.ts';

export interface ChatWorld extends ReplyOptions {
  runner: SessionRunner;
  onError: (error: unknown) => void;
  /** Those that have a response open, for `close` to end. */
  followed: Set<LiveChat>;
}

/** One request's reading of a session: the last `limit` prompts of its journal, with the runner's events laid over it for as long as it is held. */
export class LiveChat {
  readonly opened: OpenedJournal;
  readonly journal: JournalPage;
  readonly transcript: Transcript;
  /** Called when a waiting message may have been dropped or held: after each `result`, and after a stop in this process. */
  onStop: (() => void) | undefined;
  readonly #world: ChatWorld;
  readonly #subscription: { unsubscribe(): void };

  private constructor(
    world: ChatWorld,
    { opened, journal }: Pick<LiveChat, 'opened' | 'journal'>,
    soFar: AgentEvent[],
    subscription: { unsubscribe(): void },
  ) {
    this.#world = world;
    this.#subscription = subscription;
    this.opened = opened;
    this.journal = journal;
    this.transcript = new Transcript(journal, soFar, world);
  }

  /** Lends a reading to `use`. It is let go of afterwards, unless a response follows it. */
  static async read<T>(
    world: ChatWorld,
    session: RunnerSession,
    limit: number | undefined,
    use: (chat: LiveChat) => T | Promise<T>,
  ): Promise<T> {
    const { runner } = world;
    const { sessionId } = session;
    const soFar: AgentEvent[] = [];
    let chat: LiveChat | undefined;
    let ending: Ending | undefined;
    const end = (how: Ending): void => (chat ? chat.end(how) : void (ending = how));
    const wasRunning = await runner.isRunning(sessionId);
    const subscription = await runner.watch(sessionId, {
      next: (event) => (chat ? chat.#take(event) : soFar.push(event)),
      error: (error) => end(thrownEnding(world, error)),
      complete: () => end(INTERRUPTED),
    });
    try {
      const opened = await openChat(runner.store, session);
      const journal = await loadJournal(runner.store, sessionId, { limit, opened }).catch(refuseBadField);
      chat = new LiveChat(world, { opened, journal }, soFar, subscription);
      if (ending) chat.end(ending);
      // Asked on both sides of the reading, since a run can begin or end during it.
      const { transcript } = chat;
      if (!wasRunning && transcript.needsRun && !(await runner.isRunning(sessionId))) transcript.interrupt();
      return await use(chat);
    } finally {
      if (!chat || !world.followed.has(chat)) subscription.unsubscribe();
    }
  }

  respond(reply: Reply, shown?: Shown): Response {
    const { followed } = this.#world;
    followed.add(this);
    const leave = (): void => {
      followed.delete(this);
      this.#subscription.unsubscribe();
    };
    return reply.respond(leave, shown);
  }

  end(ending: Ending): void {
    for (const reply of this.transcript.unfinished()) reply.end(ending);
  }

  #take(event: AgentEvent): void {
    this.transcript.take(event);
    if (event.type === 'result') this.onStop?.();
  }
}
