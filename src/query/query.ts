import { type Actor, createActor } from 'xstate';
import { queryMachine } from '../../machines/query/machine.ts';
import type { PromptContent } from '../../machines/contract/commands.ts';
import type { AgentEvent } from '../../machines/contract/events.ts';
import type { Delivery } from '../../machines/journal/entries.ts';
import type { AgentActor } from '../agent/create-agent.ts';
import { EventQueue } from './event-queue.ts';
import { agentLink } from './agent-link.ts';
import { resourcesOf } from '../agent/resources.ts';

export interface QueryOptions {
  /** Aborts the run. A `reason` of `interrupt` or `background` is passed on, and any other means `user-cancel`. */
  signal?: AbortSignal | undefined;
  /** What to do if a run is active. Default: `queue`. */
  delivery?: Delivery | undefined;
  /** A repeated id is not sent to the model again. */
  id?: string | undefined;
}

type Next = IteratorResult<AgentEvent, undefined>;

const follower = /* @__PURE__ */ queryMachine.provide({ actors: { agent: agentLink } });

const DONE = { done: true, value: undefined } as const;

/** Not a generator, whose `return()` would wait behind a pending `next()` and so could not abort a silent run. */
class Query implements AsyncIterableIterator<AgentEvent, undefined> {
  readonly #queue: EventQueue;
  readonly #follower: Actor<typeof follower>;
  readonly #signal: AbortSignal | undefined;
  readonly #waiting: ((next: Next) => void)[] = [];
  #hasBegun = false;
  #hasResult = false;
  #wasLeft = false;

  constructor(actor: AgentActor, content: PromptContent | undefined, { signal, delivery, id }: QueryOptions) {
    if (signal && typeof signal.addEventListener !== 'function')
      throw new TypeError('options.signal must be an AbortSignal.');
    const { status, context } = actor.getSnapshot();
    this.#queue = new EventQueue(status === 'active' ? resourcesOf(context).gate : undefined);
    this.#signal = signal;
    const prompt = content === undefined ? undefined : { content, delivery, id };
    const input = { agent: actor, deliver: this.#deliver, uuid: crypto.randomUUID(), prompt };
    this.#follower = createActor(follower, { input });
    this.#follower.subscribe(({ status, context: { result } }) => status === 'done' && result && this.#deliver(result));
  }

  next(): Promise<Next> {
    // Inside one of the actor's listeners, its snapshot lags behind what has been sent.
    if (!this.#hasBegun) queueMicrotask(this.#start);
    this.#hasBegun = true;
    const value = this.#wasLeft ? undefined : this.#queue.shift();
    if (value) return Promise.resolve({ done: false, value });
    if (this.#hasResult || this.#wasLeft) return Promise.resolve(DONE);
    return new Promise((resolve) => this.#waiting.push(resolve));
  }

  async return(): Promise<Next> {
    this.#wasLeft = true;
    this.#queue.release();
    this.#endWaits();
    this.#cancel();
    return DONE;
  }

  [Symbol.asyncIterator](): this {
    return this;
  }

  readonly #start = (): void => {
    this.#signal?.addEventListener('abort', this.#cancel);
    this.#follower.send({ type: this.#signal?.aborted || this.#wasLeft ? 'cancel' : 'start' });
    this.#follower.start();
  };

  /** Until a run has taken the prompt, the agent must first come to rest: it may be about to take it. */
  readonly #cancel = (): void => {
    const cancel = (): void => {
      if (!this.#hasResult) this.#follower.send({ type: 'cancel', reason: this.#signal?.reason });
    };
    if (this.#follower.getSnapshot().matches('following')) cancel();
    else queueMicrotask(cancel);
  };

  readonly #deliver = (event: AgentEvent): void => {
    const waiting = this.#waiting.shift();
    if (waiting) waiting({ done: false, value: event });
    else if (!this.#wasLeft) this.#queue.push(event);
    if (event.type !== 'result') return;
    this.#hasResult = true;
    this.#queue.release();
    this.#signal?.removeEventListener('abort', this.#cancel);
    this.#endWaits();
  };

  #endWaits(): void {
    for (const waiting of this.#waiting.splice(0)) waiting(DONE);
  }
}

/**
 * Sends a prompt once iteration begins, and yields the events of the run that takes it, up to its `result`. A failed
 * run does not throw. Leaving the loop early aborts the run. With no prompt, it goes on with unfinished work.
 */
export function query<TOutput = unknown>(
  actor: AgentActor<TOutput>,
  prompt?: PromptContent,
  options?: QueryOptions,
): AsyncIterableIterator<AgentEvent<TOutput>, undefined>;
export function query(actor: AgentActor, prompt?: PromptContent, options: QueryOptions = {}): Query {
  return new Query(actor, prompt, options);
}
