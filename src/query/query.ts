import type { PromptContent } from '../../machines/contract/commands.ts';
import type { AgentEvent } from '../../machines/contract/events.ts';
import type { Delivery } from '../../machines/journal/entries.ts';
import type { AgentActor } from '../agent/create-agent.ts';
import { EventQueue } from './event-queue.ts';
import { Follower, type Prompt } from './follow.ts';
import { runtimeOf } from '../agent/resources.ts';

export interface QueryOptions {
  /** Aborts the run. A `reason` of `interrupt` or `background` is passed on, and any other means `user-cancel`. */
  signal?: AbortSignal | undefined;
  /** What to do if a run is active. Default: `queue`. */
  delivery?: Delivery | undefined;
  /** A repeated id is not sent to the model again. */
  id?: string | undefined;
}

type Next<TOutput> = IteratorResult<AgentEvent<TOutput>, undefined>;

const DONE = { done: true, value: undefined } as const;

/** Not a generator, whose `return()` would wait behind a pending `next()` and so could not abort a silent run. */
class Query<TOutput> implements AsyncIterableIterator<AgentEvent<TOutput>, undefined> {
  readonly #queue: EventQueue<TOutput>;
  readonly #follower: Follower<TOutput>;
  readonly #signal: AbortSignal | undefined;
  readonly #waiting: ((next: Next<TOutput>) => void)[] = [];
  readonly #prompt: Prompt | undefined;
  #hasBegun = false;
  #hasResult = false;
  #wasLeft = false;

  constructor(actor: AgentActor<TOutput>, content: PromptContent | undefined, { signal, delivery, id }: QueryOptions) {
    if (signal && typeof signal.addEventListener !== 'function')
      throw new TypeError('options.signal must be an AbortSignal.');
    const { status, context } = actor.getSnapshot();
    this.#queue = new EventQueue(status === 'active' ? runtimeOf(context.port).gate : undefined);
    this.#follower = new Follower(actor, (event) => this.#deliver(event));
    this.#signal = signal;
    this.#prompt = content === undefined ? undefined : { content, delivery, id };
  }

  next(): Promise<Next<TOutput>> {
    if (!this.#hasBegun) queueMicrotask(this.#start);
    this.#hasBegun = true;
    const value = this.#wasLeft ? undefined : this.#queue.shift();
    if (value) return Promise.resolve({ done: false, value });
    if (this.#hasResult || this.#wasLeft) return Promise.resolve(DONE);
    return new Promise((resolve) => this.#waiting.push(resolve));
  }

  async return(): Promise<Next<TOutput>> {
    this.#wasLeft = true;
    this.#queue.release();
    this.#endWaits();
    this.#follower.cancel();
    return DONE;
  }

  [Symbol.asyncIterator](): this {
    return this;
  }

  readonly #start = (): void => {
    if (this.#signal?.aborted || this.#wasLeft) return this.#follower.cancel();
    this.#signal?.addEventListener('abort', this.#onAbort);
    this.#follower.start(this.#prompt);
  };

  readonly #onAbort = (): void => this.#follower.cancel(this.#signal?.reason);

  #deliver(event: AgentEvent<TOutput>): void {
    const waiting = this.#waiting.shift();
    if (waiting) waiting({ done: false, value: event });
    else if (!this.#wasLeft) this.#queue.push(event);
    if (event.type !== 'result') return;
    this.#hasResult = true;
    this.#queue.release();
    this.#signal?.removeEventListener('abort', this.#onAbort);
    this.#endWaits();
  }

  #endWaits(): void {
    for (const waiting of this.#waiting.splice(0)) waiting(DONE);
  }
}

/**
 * Sends a prompt once iteration begins, and yields the events of the run that takes it, up to its `result`. A failed
 * run does not throw. Leaving the loop early aborts the run. With no prompt, it goes on with unfinished work.
 */
export const query = <TOutput = unknown>(
  actor: AgentActor<TOutput>,
  prompt?: PromptContent,
  options: QueryOptions = {},
): AsyncIterableIterator<AgentEvent<TOutput>, undefined> => new Query(actor, prompt, options);
