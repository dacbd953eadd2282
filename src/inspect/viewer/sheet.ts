import type { Row } from './rows.ts';

type WithoutSession<T> = T extends unknown ? Omit<T, 'session'> : never;

/** Where the parts of one session write their rows. */
export class Sheet {
  runStartedAt = Date.now();
  readonly #session: string;
  readonly #publish: (row: Row) => void;
  #order = 0;

  constructor(session: string, publish: (row: Row) => void) {
    this.#session = session;
    this.#publish = publish;
  }

  nextOrder(): number {
    return ++this.#order;
  }

  put(row: WithoutSession<Row>): void {
    this.#publish({ ...row, session: this.#session });
  }

  retract(subject: string): void {
    this.put({ kind: 'retraction', key: `retraction ${subject}`, subject });
  }
}
