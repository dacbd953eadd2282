import type { Restored } from '../../machines/agent/contract.ts';
import { type Failure, FailureError } from '../../machines/contract/failure.ts';
import type { JournalEntry } from '../../machines/journal/entries.ts';
import { applyEntries } from '../../machines/journal/fold.ts';
import { EMPTY_SESSION } from '../../machines/journal/session.ts';
import { Checkpoints, latestPrompt } from '../stores/checkpoints.ts';
import { noteLastAppends } from '../stores/handover.ts';
import { JournalWriter, storeFailure } from '../stores/journal-writer.ts';
import { type Listing, listingOf } from '../stores/listing.ts';
import { memoryStore } from '../stores/memory-store.ts';
import { type OpenedJournal, openJournal, type ParentCall } from '../stores/open-journal.ts';
import type { SessionStore } from '../stores/store.ts';
import { entriesIn, pickFrom } from '../stores/stretches.ts';
import { asCommand, type PersistedAgent, type SpareJournals, toResend, type Unsent } from './persistence.ts';

/** What a session begins with if the store has nothing. */
export interface Seed {
  entries: JournalEntry[];
  repairs: string[];
}

/** A store in memory that can say at any moment what it holds, and begin with that. */
function openSpare(journals: SpareJournals): SessionStore {
  const store = memoryStore();
  for (const append of journals.appends) void store.append(...append);
  return {
    ...store,
    lastCheckpoint: undefined,
    async append(sessionId, position, record, generation) {
      await store.append(sessionId, position, record, generation);
      journals.appends.push([sessionId, position, record]);
    },
  };
}

/** One actor's journal: how its session is read, and where its entries go. */
export class SessionJournal {
  /** The owner that the actor was given. */
  readonly owner: string | undefined;
  readonly #store: SessionStore | undefined;
  readonly #sessionId: string;
  #seed: Seed;
  /** What a restored host had sent, until the journal has shown how much of it is stored. */
  #unsent: Unsent;
  /** The host waits for a run that only the store knows of. */
  #mustExist: boolean;
  #latestPrompt: string | undefined;
  /** What the host has read for this actor, until it loads. */
  #opened: OpenedJournal | undefined;
  #writer: JournalWriter | undefined;
  #parentCall: ParentCall | undefined;
  #spare: { journals: SpareJournals; store?: SessionStore } | undefined;

  constructor(
    store: SessionStore | undefined,
    sessionId: string,
    seed: Seed,
    { owner, persisted }: { owner?: string | undefined; persisted?: PersistedAgent },
  ) {
    this.owner = owner;
    this.#store = store;
    this.#sessionId = sessionId;
    this.#seed = seed;
    this.#unsent = persisted ?? { commands: [] };
    this.#mustExist = Boolean(persisted?.wasRunning && !persisted.commands.some(({ type }) => type === 'prompt'));
    this.#spare = persisted?.subAgents && { journals: structuredClone(persisted.subAgents) };
  }

  /** Once it is read, this tells the session from any that had its id before a deletion. */
  get identity(): string {
    return `${this.#writer?.generation ?? ''} ${this.#sessionId}`;
  }

  /** The session before any journal is read. Without a store, that is the session. */
  initial(): Restored {
    return this.#store ? { session: EMPTY_SESSION, repairs: [] } : this.#begin([]);
  }

  async load(onFailure: (failure: Failure) => void): Promise<Restored> {
    if (!this.#store) return this.#begin([]);
    try {
      const opened = this.#opened ?? (await openJournal(this.#store, this.#sessionId, this.#parentCall));
      this.#opened = undefined;
      const { records } = opened;
      const listing = listingOf(records);
      const labels = this.#labelsFor(listing);
      const seed = records.length > 0 ? [] : this.#seed.entries;
      if (this.#mustExist && records.length + seed.length === 0) {
        this.#mustExist = false;
        throw new Error('the snapshot was taken during a run, but the store has no such session');
      }
      const restored = this.#begin(entriesIn(records), await this.#commandsBefore(this.#store, opened));
      const kept = { owner: this.owner ?? listing?.owner, ...(this.#parentCall && { subAgent: true as const }) };
      const checkpoints =
        this.#store.lastCheckpoint &&
        new Checkpoints(opened, records.length > 0 ? restored.session : EMPTY_SESSION, kept);
      const preamble: JournalEntry[] = [{ type: 'claimed', owner: crypto.randomUUID() }, ...labels, ...seed];
      this.#writer = new JournalWriter(this.#store, this.#sessionId, { ...opened, preamble, checkpoints }, onFailure);
      return restored;
    } catch (error) {
      throw new FailureError(storeFailure('The session could not be read', error));
    }
  }

  startFrom(opened: OpenedJournal): void {
    if (opened.sessionId !== this.#sessionId) throw new Error('startFrom was given the journal of another session.');
    if (this.#writer) throw new Error('Call startFrom before the actor starts.');
    this.#opened = opened;
  }

  write(entries: readonly JournalEntry[]): void {
    this.#latestPrompt = latestPrompt(entries) ?? this.#latestPrompt;
    this.#writer?.write(entries);
  }

  async flush(): Promise<void> {
    await this.#writer?.flush();
  }

  /** Claims the session if this actor has not yet, and sends again what a failed append held back. */
  claim(): Promise<void> {
    this.#writer?.claim();
    return this.flush();
  }

  /** A last try at what a failed append held back. */
  close(): Promise<void> {
    this.#writer?.retryIfFailed();
    return this.flush();
  }

  release(): void {
    if (this.#store && this.#writer) noteLastAppends(this.#store, this.#sessionId, this.flush());
  }

  /** A sub-agent's session is deleted with its parent's. */
  belongTo(parent: SessionJournal, toolUseId: string): void {
    this.#parentCall = parent.#writer && { journal: parent.#writer, toolUseId };
  }

  async wasDeleted(): Promise<boolean> {
    return (await this.#writer?.wasDeleted()) ?? false;
  }

  /** A session with no store can still be paused or restored, and its children must not start over. They are kept for one round. */
  storeForSubAgents(round: string): SessionStore {
    if (this.#store) return this.#store;
    if (this.#spare?.journals.round !== round) this.#spare = { journals: { round, appends: [] } };
    return (this.#spare.store ??= openSpare(this.#spare.journals));
  }

  /** All that a store may not have. */
  unstored(): {
    entries: JournalEntry[];
    unsent: Unsent;
    prompt?: string | undefined;
    subAgents: SpareJournals | undefined;
  } {
    return {
      entries: this.#writer?.unstored ?? this.#seed.entries,
      unsent: this.#unsent,
      prompt: this.#latestPrompt,
      subAgents: this.#spare?.journals,
    };
  }

  /** A host's snapshot can be older than the last checkpoint, and its commands stored before that. */
  async #commandsBefore(store: SessionStore, { from }: OpenedJournal): Promise<JournalEntry[]> {
    if (from === 0 || this.#unsent.commands.length === 0) return [];
    return pickFrom(store, this.#sessionId, (entry) => (asCommand(entry).length > 0 ? [entry] : []));
  }

  /** What this actor has to add to what is stored about the session. */
  #labelsFor(stored: Listing | undefined): JournalEntry[] {
    const { owner } = this;
    if (this.#parentCall && !stored) return [{ type: 'labelled', subAgent: true }];
    if (owner === undefined || owner === stored?.owner) return [];
    if (stored?.owner !== undefined) throw new Error('it belongs to another owner');
    return [{ type: 'labelled', owner }];
  }

  #begin(stored: readonly JournalEntry[], commands: readonly JournalEntry[] = []): Restored {
    const { entries, repairs } = stored.length > 0 ? { entries: stored, repairs: [] } : this.#seed;
    const restored = {
      session: applyEntries(EMPTY_SESSION, entries),
      repairs,
      inbox: toResend(this.#unsent, [...commands, ...stored]),
    };
    this.#seed = { entries: [], repairs: [] };
    this.#unsent = { commands: [] };
    this.#latestPrompt = latestPrompt(stored);
    return restored;
  }
}
