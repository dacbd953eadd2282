import type { Observer, Operator, Subscription } from 'rxjs';
import type { AgentEvent } from '../../machines/contract/events.ts';
import { Observable } from '../anthropic/platform/observable.ts';
import type { AgentActor } from './create-agent.ts';

/** RxJS turns a throw in a subscriber into an uncaught exception, which would end the process and every session in it. */
export class Guarded<T> extends Observable<T> {
  override lift<R>(operator?: Operator<T, R>): Observable<R> {
    return Object.assign(new Guarded<R>(), { source: this, operator });
  }

  override subscribe(
    observer?: Partial<Observer<T>> | ((value: T) => void) | null,
    error?: ((error: unknown) => void) | null,
    complete?: (() => void) | null,
  ): Subscription {
    // An operator's own subscriber, which handles its errors and must stay the one that is subscribed.
    if (observer && 'unsubscribe' in observer && 'add' in observer) return super.subscribe(observer);
    const own = typeof observer === 'function' || !observer ? { next: observer, error, complete } : observer;
    const report = (thrown: unknown): void => (own.error ? own.error(thrown) : console.error(thrown));
    const guarded = (call: () => void): void => {
      try {
        call();
      } catch (thrown) {
        report(thrown);
      }
    };
    return super.subscribe({
      next: (value) => guarded(() => own.next?.(value)),
      complete: () => guarded(() => own.complete?.()),
      error: report,
    });
  }
}

/**
 * All events of an actor from the moment of subscribing, until it closes or is stopped. Observers never slow the stream.
 * What `next` throws goes to the observer's `error`, or to the console, and later events still come.
 */
export const observe = <TOutput = unknown>(actor: AgentActor<TOutput>): Observable<AgentEvent<TOutput>> =>
  new Guarded<AgentEvent<TOutput>>((subscriber) => {
    if (actor.getSnapshot().status === 'stopped') return subscriber.complete();
    const events = actor.on('*', (event) => subscriber.next(event));
    const life = actor.subscribe({ error: (error) => subscriber.error(error), complete: () => subscriber.complete() });
    return () => {
      events.unsubscribe();
      life.unsubscribe();
    };
  });
