import type { AnyActorRef, Subscription } from 'xstate';
import type { Fate } from '../../machines/contract/fate.ts';

export interface Follower {
  hear(fate: Fate): void;
  /** The actor has ended: by a throw, if there is a `crash`. */
  end(crash?: { error: unknown }): void;
}

/** Those who listen for a prompt's fate, by its uuid. They share one subscription, so a step costs the same for thousands. */
export class Followers {
  readonly #actor: AnyActorRef;
  readonly #byUuid = new Map<string, Set<Follower>>();
  #life: Subscription | undefined;

  constructor(actor: AnyActorRef) {
    this.#actor = actor;
  }

  /** Returns the function that removes it. */
  add(uuid: string, follower: Follower): () => void {
    const followers = this.#byUuid.get(uuid) ?? new Set();
    this.#byUuid.set(uuid, followers.add(follower));
    this.#life ??= this.#actor.subscribe({ complete: () => this.#end(), error: (error) => this.#end({ error }) });
    return () => {
      followers.delete(follower);
      if (followers.size === 0) this.#byUuid.delete(uuid);
      if (this.#byUuid.size > 0) return;
      // While something subscribes to errors, XState does not report a crash as unhandled.
      this.#life?.unsubscribe();
      this.#life = undefined;
    };
  }

  tell(uuid: string, fate: Fate): void {
    for (const follower of this.#byUuid.get(uuid) ?? []) follower.hear(fate);
  }

  #end(crash?: { error: unknown }): void {
    for (const followers of this.#byUuid.values()) for (const follower of followers) follower.end(crash);
  }
}
