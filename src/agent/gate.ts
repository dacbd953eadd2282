/** Holds back a session's stream while any `query` consumer is too far behind. */
export class Gate {
  readonly #holders = new Set<object>();
  #opening: { promise: Promise<void>; open: () => void } | undefined;

  readonly ready = (): Promise<void> | undefined => this.#opening?.promise;

  hold(holder: object): void {
    this.#holders.add(holder);
    if (this.#opening) return;
    let open = (): void => {};
    const promise = new Promise<void>((resolve) => {
      open = resolve;
    });
    this.#opening = { promise, open };
  }

  release(holder: object): void {
    if (!this.#holders.delete(holder) || this.#holders.size > 0) return;
    this.#opening?.open();
    this.#opening = undefined;
  }
}
