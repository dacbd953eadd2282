import { describeError, type Failure, FailureError } from '../../machines/contract/failure.ts';
import type { JournalEntry } from '../../machines/journal/entries.ts';
import type { Checkpoints } from './checkpoints.ts';
import { isConflict, type JournalRecord, newRecord, SessionConflictError, type SessionStore } from './store.ts';
import type { Stretch } from './stretches.ts';

export function storeFailure(what: string, error: unknown): Failure {
  return { kind: 'store', message: `${what}: ${describeError(error)}`, ...(isConflict(error) && { code: 'conflict' }) };
}

const isRename = ({ entries }: JournalRecord): boolean =>
  entries.length > 0 && entries.every((entry) => entry.type === 'labelled' && entry.owner === undefined);

/**
 * Appends one actor's entries in order, behind the run. Entries that come while an append is under way share the next
 * one. After a failure nothing is written, and nothing is dropped, until it is told to retry.
 */
export class JournalWriter {
  readonly sessionId: string;
  readonly generation: number | undefined;
  readonly #store: SessionStore;
  readonly #onFailure: (failure: Failure) => void;
  readonly #checkpoints: Checkpoints | undefined;
  #position: number;
  /** The id of the record before `#position`. */
  #lastId: string | undefined;
  /** Goes before the first entries, so that an actor that only reads appends nothing. */
  #preamble: JournalEntry[];
  #waiting: JournalEntry[] = [];
  /** Records that are not known to be stored. A retry sends the same record, which the store may recognise. */
  readonly #unsent: JournalRecord[] = [];
  #tail: Promise<void> = Promise.resolve();
  #failure: Failure | undefined;

  constructor(
    store: SessionStore,
    sessionId: string,
    start: Stretch & { generation: number | undefined; preamble: JournalEntry[]; checkpoints: Checkpoints | undefined },
    onFailure: (failure: Failure) => void,
  ) {
    this.#store = store;
    this.sessionId = sessionId;
    this.generation = start.generation;
    this.#position = start.from + start.records.length;
    this.#checkpoints = start.checkpoints;
    this.#lastId = start.records.at(-1)?.id;
    this.#preamble = start.preamble;
    this.#onFailure = onFailure;
  }

  /** The entries that are not known to be stored. */
  get unstored(): JournalEntry[] {
    return [...this.#preamble, ...this.#unsent.flatMap(({ entries }) => entries), ...this.#waiting];
  }

  write(entries: readonly JournalEntry[]): void {
    if (this.#waiting.length === 0) this.#plan();
    this.#waiting.push(...this.#preamble, ...entries);
    this.#preamble = [];
  }

  /** Claims the session if this actor has not yet, and sends again what a failure held back. */
  claim(): void {
    if (this.#preamble.length > 0) this.write([]);
    this.retryIfFailed();
  }

  retryIfFailed(): void {
    if (!this.#failure) return;
    this.#failure = undefined;
    this.#plan();
  }

  /** Resolves once all entries so far are durable. */
  async flush(): Promise<void> {
    // Entries that the same transition produced may still be in an actor's mailbox.
    await Promise.resolve();
    await this.#tail;
    if (this.#failure) throw new FailureError(this.#failure);
  }

  /** A store that has no generations shows it by the loss of the last record that this actor knows. */
  async wasDeleted(): Promise<boolean> {
    if (this.#store.generation) return (await this.#store.generation(this.sessionId)) !== this.generation;
    const lastId = this.#lastId;
    if (lastId === undefined) return false;
    return !(await this.#store.load(this.sessionId, this.#position - 1)).some(({ id }) => id === lastId);
  }

  #plan(): void {
    this.#tail = this.#tail.then(() => this.#send());
  }

  async #send(): Promise<void> {
    if (this.#failure) return;
    if (this.#waiting.length > 0) this.#unsent.push(newRecord(this.#waiting.splice(0)));
    try {
      for (let record = this.#unsent[0]; record; record = this.#unsent[0]) {
        if (!(await this.#append(record))) continue;
        const checkpoint = this.#checkpoints?.after(record, this.#position - 1);
        this.#unsent.splice(0, 1, ...(checkpoint ? [checkpoint] : []));
      }
    } catch (error) {
      this.#failure = storeFailure('The session could not be stored', error);
      this.#onFailure(this.#failure);
    }
  }

  /** Resolves to false if renames took the position. They claim nothing, so the record goes behind them. */
  async #append(record: JournalRecord): Promise<boolean> {
    if (!this.#store.generation && (await this.wasDeleted())) throw new SessionConflictError(this.sessionId);
    try {
      await this.#store.append(this.sessionId, this.#position, record, this.generation);
      this.#pass(record);
      return true;
    } catch (error) {
      const ahead = isConflict(error) ? await this.#store.load(this.sessionId, this.#position) : [];
      if (ahead.length === 0 || !ahead.every(isRename)) throw error;
      for (const rename of ahead) this.#pass(rename);
      return false;
    }
  }

  #pass(record: JournalRecord): void {
    this.#lastId = record.id;
    this.#position += 1;
  }
}
