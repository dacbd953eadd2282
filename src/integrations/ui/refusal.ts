/** A request that is not served. `useChat` shows the message as its `error`. */
export class Refusal extends Error {
  readonly status: number;

  constructor(status: number, message: string) {
    super(message);
    this.status = status;
  }

  toResponse(): Response {
    const headers = { 'content-type': 'text/plain; charset=utf-8', 'x-content-type-options': 'nosniff' };
    return new Response(this.message, { status: this.status, headers });
  }
}

export const forbidden = (): Refusal => new Refusal(403, 'You may not do that in this chat.');

export const shuttingDown = (): Refusal => new Refusal(503, 'The server is shutting down. Try again.');
