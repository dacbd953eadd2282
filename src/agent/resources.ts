import type { Restored, StoreFailed } from '../../machines/agent/contract.ts';
import { FailureError } from '../../machines/contract/failure.ts';
import type { JournalEntry } from '../../machines/journal/entries.ts';
import type { Port } from '../../machines/contract/settings.ts';
import { applyEntries, EMPTY_SESSION } from '../../machines/journal/session.ts';
import { NO_USAGE } from '../../machines/messages/usage.ts';
import type { TurnReport } from '../../machines/turn/contract.ts';
import { toSpec } from '../anthropic/models.ts';
import { loadPriceList, type PriceList } from '../anthropic/prices.ts';
import { readMessages } from '../history/read-messages.ts';
import { repairHistory } from '../history/repair.ts';
import { withoutThinking } from '../history/rounds.ts';
import { lastAppends, noteLastAppends } from '../stores/handover.ts';
import { JournalWriter, storeFailure } from '../stores/journal-writer.ts';
import type { Blueprint } from './config.ts';
import { configurationFailure, Equipment } from './factories.ts';
import { Gate } from './gate.ts';
import type { SessionFacts } from './options.ts';

const runtimes = new WeakMap<Port, Runtime>();

export function runtimeOf(port: Port): Runtime {
  const runtime = runtimes.get(port);
  if (!runtime) throw new TypeError('This actor was not made from the result of createAgent().');
  return runtime;
}

function seedFrom(messages: unknown): { entries: JournalEntry[]; repairs: string[] } {
  const { messages: repaired, changes } = repairHistory(readMessages(messages ?? []));
  const seeded = changes.length > 0 ? withoutThinking(repaired) : repaired;
  return { entries: seeded.length > 0 ? [{ type: 'seeded', messages: seeded }] : [], repairs: changes };
}

/** All of one actor that is not plain data. The charts hold only its port. */
export class Runtime {
  readonly blueprint: Blueprint;
  readonly facts: SessionFacts;
  readonly equipment: Equipment;
  readonly gate = new Gate();
  /** Writes that were given up on and have not ended. */
  readonly lingering = new Set<Promise<unknown>>();
  /** Sends an event to the agent, while it is alive. */
  send: ((event: StoreFailed | TurnReport) => void) | undefined;
  #seed: ReturnType<typeof seedFrom>;
  #journal: JournalWriter | undefined;
  #prices: PriceList | undefined;

  readonly port: Port = {
    write: (entries) => this.#journal?.write(entries),
    price: (spend) => {
      const costUsd = this.#prices?.(spend);
      return costUsd === undefined ? spend : { ...spend, costUsd };
    },
    random: Math.random,
  };

  constructor(blueprint: Blueprint, facts: SessionFacts, messages: unknown) {
    this.blueprint = blueprint;
    this.facts = facts;
    this.equipment = new Equipment(blueprint, facts);
    this.#seed = seedFrom(messages);
    runtimes.set(this.port, this);
  }

  /** The session before any journal is read. Without a store, that is the session. */
  initial(): Restored {
    return this.blueprint.options.store ? { session: EMPTY_SESSION, repairs: [] } : this.#takeSeed();
  }

  async load(): Promise<Restored> {
    const { store } = this.blueprint.options;
    const { sessionId } = this.facts;
    if (!store) return this.#takeSeed();
    try {
      await lastAppends(store, sessionId);
      const records = await store.load(sessionId);
      const stored = applyEntries(
        EMPTY_SESSION,
        records.flatMap(({ entries }) => entries),
      );
      if (records.length > 0) this.#seed = seedFrom([]);
      const preamble: JournalEntry[] = [{ type: 'claimed', owner: crypto.randomUUID() }, ...this.#seed.entries];
      const start = { position: records.length, preamble };
      this.#journal = new JournalWriter(store, sessionId, start, (failure) =>
        this.send?.({ type: 'store.failed', failure }),
      );
      return records.length > 0 ? { session: stored, repairs: [] } : this.#takeSeed();
    } catch (error) {
      throw new FailureError(storeFailure('The session could not be read', error));
    }
  }

  /** The claim comes first, so that an actor that has lost the session runs none of the host's code. */
  async startRun(): Promise<void> {
    this.#journal?.claim();
    await this.flush();
    await this.equipment.make();
    const { maxCostUsd, prices } = this.blueprint.options;
    if (maxCostUsd !== undefined || prices) this.#prices ??= await loadPriceList(prices);
  }

  /** Under a cap, every model that the run may ask needs a price before the first request. */
  checkPrices(model: string): void {
    const { settings, options } = this.blueprint;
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
    this.#journal?.retryIfFailed();
    await this.flush().finally(() => this.equipment.close());
  }

  /** The actor has ended, by `close` or by being stopped. */
  release(): void {
    const { store } = this.blueprint.options;
    this.send = undefined;
    if (store && this.#journal) noteLastAppends(store, this.facts.sessionId, this.flush());
    void this.equipment.close();
  }

  #takeSeed(): Restored {
    const { entries, repairs } = this.#seed;
    this.#seed = { entries: [], repairs: [] };
    return { session: applyEntries(EMPTY_SESSION, entries), repairs };
  }
}
