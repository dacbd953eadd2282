import type { AnyActorRef } from 'xstate';
import type { Fate } from '../../machines/contract/fate.ts';
import type { Restored, SessionEvent } from '../../machines/agent/contract.ts';
import { describeError, FailureError } from '../../machines/contract/failure.ts';
import type { JournalEntry } from '../../machines/journal/entries.ts';
import type { Overrides, Resources } from '../../machines/contract/settings.ts';
import { applyEntries, EMPTY_SESSION, type Session } from '../../machines/journal/session.ts';
import { NO_USAGE, type Spend } from '../../machines/messages/usage.ts';
import { toSpec } from '../anthropic/models.ts';
import { loadPriceList, type PriceList } from '../anthropic/prices.ts';
import { importHistory } from '../history/import.ts';
import { noteLastAppends } from '../stores/handover.ts';
import { JournalWriter, storeFailure } from '../stores/journal-writer.ts';
import { openJournal, type ParentCall } from '../stores/open-journal.ts';
import type { AgentSnapshot } from './create-agent.ts';
import { toToolset } from '../tools/toolset.ts';
import { stateOf } from '../../machines/agent/hooks.ts';
import { AnswerChecks } from './answer-checks.ts';
import { check, paramsRule } from './check-options.ts';
import type { AgentCommand } from '../../machines/contract/commands.ts';
import { toState } from '../tools/state.ts';
import { type PersistedAgent, toResend } from './persistence.ts';
import type { AgentConfig } from './config.ts';
import { configurationFailure, Factories, type RequestConfig } from './factories.ts';
import { Followers } from './followers.ts';
import { Gate } from './gate.ts';
import { LateWrites } from './late-writes.ts';
import type { SessionFacts } from './options.ts';

const DEFAULT_MAX_REQUESTS = 2_000;

/** The whole of the resources that a chart's context or an effect's input holds. */
export function resourcesOf({ resources }: { resources: Resources }): SessionResources {
  if (resources instanceof SessionResources) return resources;
  throw new TypeError('This actor was not made from the result of createAgent().');
}

function seedFrom(messages: unknown, model: string): { entries: JournalEntry[]; repairs: string[] } {
  const { messages: seeded, changes } = importHistory(messages ?? [], model);
  return { entries: seeded.length > 0 ? [{ type: 'seeded', messages: seeded }] : [], repairs: changes };
}

/** All of one actor that is not plain data. Snapshots hold it, so whatever can lead to a key is in a private field. */
export class SessionResources implements Resources {
  readonly #config: AgentConfig;
  readonly #facts: SessionFacts;
  readonly #actor: AnyActorRef;
  readonly #factories: Factories;
  readonly followers: Followers;
  readonly gate = new Gate();
  readonly lateWrites: LateWrites;
  readonly answerChecks: AnswerChecks = new AnswerChecks(this);
  #stopHearing: (() => void) | undefined;
  /** What a restored host had sent, until the journal has shown how much of it is stored. */
  unsent: readonly AgentCommand[];
  /** For a sub-agent: the session whose call runs it. */
  #parent: SessionResources | undefined;
  #requests = 0;
  /** Sends an event to the agent, while it is alive. */
  send: ((event: SessionEvent) => void) | undefined;
  #seed: ReturnType<typeof seedFrom>;
  #journal: JournalWriter | undefined;
  #parentCall: ParentCall | undefined;
  #prices: PriceList | undefined;

  constructor(
    config: AgentConfig,
    actor: AnyActorRef,
    facts: SessionFacts,
    start: { messages?: unknown; persisted?: PersistedAgent },
  ) {
    this.#config = config;
    this.#actor = actor;
    this.#facts = facts;
    this.#factories = new Factories(config, facts);
    const { messages, persisted } = start;
    this.#seed = persisted
      ? { entries: persisted.journal ?? [], repairs: [] }
      : seedFrom(messages, config.options.model);
    this.unsent = persisted?.commands ?? [];
    this.lateWrites = new LateWrites(config.options.store, facts.sessionId);
    this.followers = new Followers(actor);
  }

  get config(): AgentConfig {
    return this.#config;
  }

  get facts(): SessionFacts {
    return this.#facts;
  }

  get snapshot(): AgentSnapshot {
    return this.#actor.getSnapshot();
  }

  toJSON(): string {
    return 'SessionResources';
  }

  /** `util.inspect` can be told to call getters. */
  [Symbol.for('nodejs.util.inspect.custom')](): string {
    return this.toJSON();
  }

  write(entries: readonly JournalEntry[]): void {
    this.#journal?.write(entries);
  }

  price(spend: Spend): Spend {
    const costUsd = this.#prices?.(spend);
    return costUsd === undefined ? spend : { ...spend, costUsd };
  }

  random(): number {
    return Math.random();
  }

  hasRequestsLeft(): boolean {
    return (
      this.#requests < (this.config.options.maxRequests ?? DEFAULT_MAX_REQUESTS) &&
      (this.#parent?.hasRequestsLeft() ?? true)
    );
  }

  countRequest(): void {
    this.#requests += 1;
    this.#parent?.countRequest();
  }

  knowsTools(): boolean {
    return this.#factories.toolset !== undefined;
  }

  problemWithTools(tools: readonly unknown[]): string | undefined {
    try {
      return void toToolset(tools, this.#factories.toolset);
    } catch (error) {
      return describeError(error).replace(/\.$/, '');
    }
  }

  makeTools(): Promise<void> {
    return this.#factories.make();
  }

  problemWithParams(params: unknown): string | undefined {
    if (params === undefined) return undefined;
    try {
      check(paramsRule, params, 'params');
      // These settings are stored, and snapshots show them.
      return JSON.stringify(params).includes('"authorization_token":')
        ? 'a token belongs in the params of createAgent, which are not stored'
        : undefined;
    } catch (error) {
      return describeError(error).replace(/\.$/, '');
    }
  }

  /** Frozen, so that host code can change it only through `setState`. */
  get state(): unknown {
    const state = stateOf(this.snapshot.context);
    return Object.isFrozen(state) ? state : toState(state);
  }

  /** The entries that the store may not have. */
  get unstored(): JournalEntry[] {
    return this.#journal?.unstored ?? this.#seed.entries;
  }

  tell(uuid: string, fate: Fate): void {
    this.followers.tell(uuid, fate);
  }

  requestConfig(overrides: Overrides): RequestConfig {
    return this.#factories.requestConfig(overrides);
  }

  /** The session before any journal is read. Without a store, that is the session. */
  initial(): Restored {
    return this.config.options.store ? { session: EMPTY_SESSION, repairs: [] } : this.#takeSeed();
  }

  async load(): Promise<Restored> {
    const { store } = this.config.options;
    const { sessionId } = this.facts;
    if (!store) return this.#takeSeed();
    try {
      const { records, generation } = await openJournal(store, sessionId, this.#parentCall);
      const entries = records.flatMap((record) => record.entries);
      const stored = applyEntries(EMPTY_SESSION, entries);
      if (records.length > 0) this.#seed = { entries: [], repairs: [] };
      const preamble: JournalEntry[] = [{ type: 'claimed', owner: crypto.randomUUID() }, ...this.#seed.entries];
      const start = { records, generation, preamble };
      this.#journal = new JournalWriter(store, sessionId, start, (failure) =>
        this.send?.({ type: 'store.failed', failure }),
      );
      return records.length > 0 ? { session: stored, repairs: [], inbox: this.#takeUnsent(entries) } : this.#takeSeed();
    } catch (error) {
      throw new FailureError(storeFailure('The session could not be read', error));
    }
  }

  /** Makes this the session of a sub-agent, which counts towards its parent's requests and is deleted with it. Call it before the actor starts. */
  belongTo(parent: SessionResources, toolUseId: string): void {
    this.#parent = parent;
    this.#parentCall = parent.#journal && { journal: parent.#journal, toolUseId };
  }

  async wasDeleted(): Promise<boolean> {
    return (await this.#journal?.wasDeleted()) ?? false;
  }

  /** The claim comes first, so that an actor that has lost the session runs none of the host's code. */
  async startRun({ used, lastError }: Session): Promise<void> {
    // Of what an earlier actor asked for the same work, the journal has the rounds.
    this.#requests = used.turns;
    if (lastError?.kind === 'write_still_running') this.lateWrites.stopWaiting();
    this.#journal?.claim();
    await this.flush();
    this.#stopHearing ??= this.lateWrites.listen((report) =>
      this.send?.({ type: 'write.ended', ...report({ state: this.state }) }),
    );
    await this.#factories.make();
    const { maxCostUsd, prices } = this.config.options;
    if (maxCostUsd !== undefined || prices) this.#prices ??= await loadPriceList(prices);
  }

  /** Under a cap, every model that the run may ask needs a price before the first request. */
  checkPrices(model: string): void {
    const { settings, options } = this.config;
    if (settings.maxCostUsd === undefined) return;
    const models = [model, ...settings.fallbackModels, toSpec(options.compaction?.summaryModel ?? model).model];
    const unpriced = models.find((name) => this.#prices?.({ ...NO_USAGE, model: name }) === undefined);
    if (unpriced)
      throw configurationFailure(`maxCostUsd is set, but "${unpriced}" has no known price. Add it to prices.`);
  }

  async flush(): Promise<void> {
    await this.#journal?.flush();
  }

  /** A last try at what a failed append held back. */
  async close(): Promise<void> {
    await this.answerChecks.settled;
    this.#journal?.retryIfFailed();
    await this.flush().finally(() => this.#factories.close());
  }

  /** The actor has ended, by `close` or by being stopped. */
  release(): void {
    const { store } = this.config.options;
    this.send = undefined;
    this.#stopHearing?.();
    if (store && this.#journal) noteLastAppends(store, this.facts.sessionId, this.flush());
    void this.#factories.close();
  }

  #takeSeed(): Restored {
    const { entries, repairs } = this.#seed;
    this.#seed = { entries: [], repairs: [] };
    return { session: applyEntries(EMPTY_SESSION, entries), repairs, inbox: this.#takeUnsent([]) };
  }

  #takeUnsent(stored: readonly JournalEntry[]): Restored['inbox'] {
    const inbox = toResend(this.unsent, stored);
    this.unsent = [];
    return inbox;
  }
}
