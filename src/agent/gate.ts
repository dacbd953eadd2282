/** Holds back a session's stream while any `query` consumer is too far behind. */
export class Gate {
  readonly #holders = new Set<object>();
  #opening: PromiseWithResolvers<void> | undefined;

  readonly ready = (): Promise<void> | undefined => this.#opening?.promise;

  hold(holder: object): void {
    this.#holders.add(holder);
    this.#opening ??= Promise.withResolvers();
  }

  release(holder: object): void {
    if (!this.#holders.delete(holder) || this.#holders.size > 0) return;
    this.#opening?.resolve();
    this.#opening = undefined;
  }
}
