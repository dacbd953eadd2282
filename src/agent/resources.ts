import type { AnyActorRef } from 'xstate';
import type { Fate } from '../../machines/contract/fate.ts';
import type { Restored, SessionEvent } from '../../machines/agent/contract.ts';
import type { AgentEvent, WaitCause } from '../../machines/contract/events.ts';
import { whyBarred } from '../../machines/agent/admission.ts';
import { standingOf } from '../../machines/agent/playbook.ts';
import type { Bar, Listing, PlaybookRules } from '../../machines/contract/playbook.ts';
import type { ToolUseBlock } from '../../machines/messages/messages.ts';
import { describeError, FailureError } from '../../machines/contract/failure.ts';
import type { JournalEntry } from '../../machines/journal/entries.ts';
import type { Demand, Overrides, Resources } from '../../machines/contract/settings.ts';
import type { Session } from '../../machines/journal/session.ts';
import { NO_USAGE, type Spend } from '../../machines/messages/usage.ts';
import { toSpec } from '../anthropic/models.ts';
import { type PriceList, priceList } from '../anthropic/prices.ts';
import { importHistory } from '../history/import.ts';
import type { AgentSnapshot } from './create-agent.ts';
import { toToolset } from '../tools/toolset.ts';
import { stateOf } from '../../machines/agent/hooks.ts';
import { AnswerChecks } from './answer-checks.ts';
import { check, paramsRule } from './check-options.ts';
import { toState } from '../tools/state.ts';
import type { PersistedAgent } from './persistence.ts';
import { type Seed, SessionJournal } from './session-journal.ts';
import type { AgentConfig } from './config.ts';
import { configurationFailure, Factories, type RequestConfig } from './factories.ts';
import { Followers } from './followers.ts';
import { Gate } from './gate.ts';
import { LateWrites } from './late-writes.ts';
import type { SessionFacts } from './options.ts';
import { Trace } from './trace.ts';
import { Traffic } from './traffic.ts';

const DEFAULT_MAX_REQUESTS = 2_000;

/** The whole of the resources that a chart's context or an effect's input holds. */
export function resourcesOf({ resources }: { resources: Resources }): SessionResources {
  if (resources instanceof SessionResources) return resources;
  throw new TypeError('This actor was not made from the result of createAgent().');
}

function seedFrom(messages: unknown, model: string): Seed {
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
  readonly traffic: Traffic;
  readonly lateWrites: LateWrites;
  readonly answerChecks: AnswerChecks = new AnswerChecks(this);
  #stopHearing: (() => void) | undefined;
  readonly journal: SessionJournal;
  readonly trace: Trace = new Trace((entries) => this.journal.write(entries));
  /** For a sub-agent: the session whose call runs it. */
  #parent: SessionResources | undefined;
  #requests = 0;
  /** Sends an event to the agent, while it is alive. */
  send: ((event: SessionEvent) => void) | undefined;
  #prices: PriceList | undefined;

  constructor(
    config: AgentConfig,
    actor: AnyActorRef,
    facts: SessionFacts,
    start: { owner?: string | undefined; messages?: unknown; persisted?: PersistedAgent },
  ) {
    this.#config = config;
    this.#actor = actor;
    this.#facts = facts;
    this.#factories = new Factories(config, facts);
    const { messages, persisted } = start;
    const seed = persisted ? { entries: persisted.journal, repairs: [] } : seedFrom(messages, config.options.model);
    this.journal = new SessionJournal(config.options.store, facts.sessionId, seed, start);
    this.lateWrites = new LateWrites(config.options.store, this.journal);
    this.traffic = new Traffic((overrides) => this.requestConfig(overrides), config.options.cache);
    this.followers = new Followers(actor);
  }

  get config(): AgentConfig {
    return this.#config;
  }

  get facts(): SessionFacts {
    return this.#facts;
  }

  get actor(): AnyActorRef {
    return this.#actor;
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

  write(entries: readonly JournalEntry[], events: readonly AgentEvent[]): void {
    this.trace.take(entries, events);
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

  reasonToWait(demand: Demand): WaitCause | undefined {
    return this.traffic.reasonToWait(demand);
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

  refreshTools(overrides: Overrides): Promise<void> {
    return this.#factories.refreshTools(overrides);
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

  get playbook(): PlaybookRules | undefined {
    return this.#config.options.playbook?.rules;
  }

  whyBarred(call: ToolUseBlock, listing: Listing): Bar | undefined {
    return whyBarred(this.snapshot.context, call, listing);
  }

  /** Nothing goes on under a playbook that has thrown, or that lacks the session's state. */
  checkPlaybook(): void {
    const { context } = this.snapshot;
    const message = standingOf(context)?.problem;
    const failure = context.run.fault ?? (message && ({ kind: 'playbook', message } as const));
    if (failure) throw new FailureError(failure);
  }

  tell(uuid: string, fate: Fate): void {
    this.followers.tell(uuid, fate);
  }

  requestConfig(overrides: Overrides): RequestConfig {
    return this.#factories.requestConfig(overrides);
  }

  load(): Promise<Restored> {
    return this.journal.load((failure) => this.send?.({ type: 'store.failed', failure }));
  }

  /** Makes this the session of a sub-agent, which counts towards its parent's requests and is deleted with it. Call it before the actor starts. */
  belongTo(parent: SessionResources, toolUseId: string): void {
    this.#parent = parent;
    this.traffic.belongTo(parent.traffic);
    this.journal.belongTo(parent.journal, toolUseId);
  }

  /** The claim comes first, so that an actor that has lost the session runs none of the host's code. */
  async startRun({ used, lastError }: Session): Promise<void> {
    // Of what an earlier actor asked for the same work, the journal has the rounds.
    this.#requests = used.turns;
    if (lastError?.kind === 'write_still_running') this.lateWrites.stopWaiting();
    await this.journal.claim();
    this.#stopHearing ??= this.lateWrites.listen((report) =>
      this.send?.({ type: 'write.ended', ...report({ state: this.state }) }),
    );
    await this.#factories.make();
    const { maxCostUsd, prices } = this.config.options;
    if (maxCostUsd !== undefined || prices) this.#prices ??= priceList(prices);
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

  async close(): Promise<void> {
    await this.answerChecks.settled;
    await this.journal.close().finally(() => this.#factories.close());
  }

  /** The actor has ended, by `close` or by being stopped. */
  release(): void {
    this.send = undefined;
    this.#stopHearing?.();
    this.journal.release();
    void this.#factories.close();
  }
}
