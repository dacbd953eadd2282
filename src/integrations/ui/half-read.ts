/** How long after a page has read the history it may take to reattach. */
const REATTACH_MS = 30_000;

/**
 * Replies that pages have read half of. Plain `useChat` reattaches without naming its reply, so one that ends in between
 * would stay half for ever. A page that names it, as `useAgentChat` does, needs none of this.
 */
export class HalfRead {
  /** In the order of their expiry. */
  readonly #bySession = new Map<string, { replyId: string; pages: number; until: number }>();

  add(sessionId: string, replyId: string): void {
    this.#forgetOld();
    const pages = (this.#bySession.get(sessionId)?.pages ?? 0) + 1;
    this.#bySession.delete(sessionId);
    this.#bySession.set(sessionId, { replyId, pages, until: Date.now() + REATTACH_MS });
  }

  take(sessionId: string): string | undefined {
    this.#forgetOld();
    const half = this.#bySession.get(sessionId);
    if (half && --half.pages === 0) this.#bySession.delete(sessionId);
    return half?.replyId;
  }

  #forgetOld(): void {
    for (const [sessionId, { until }] of this.#bySession) {
      if (until > Date.now()) return;
      this.#bySession.delete(sessionId);
    }
  }
}
