import type { WaitCause } from '../../machines/contract/events.ts';
import type { Demand, Overrides } from '../../machines/contract/settings.ts';
import { blocksOf, type Message } from '../../machines/messages/messages.ts';
import type { ModelRequest } from '../../machines/turn/contract.ts';
import { type CacheKey, cacheKeyOf, cacheLoss, type EditCause } from '../anthropic/cache-loss.ts';
import type { CacheTtl, Prompt } from '../anthropic/cache-markers.ts';
import type { ModelCall } from '../anthropic/call-model.ts';
import { type Claim, type Line, lineFor } from '../anthropic/capacity/line.ts';
import { CACHE_WAIT_MS, keyOfPrefix, type Prefix } from '../anthropic/capacity/prefixes.ts';
import { goesInHistory } from '../anthropic/direction.ts';
import { indexOf } from '../anthropic/history-index.ts';
import type { Spot } from '../anthropic/marker-spots.ts';
import { estimate, tokensFrom } from '../history/estimate.ts';
import type { RequestConfig } from './factories.ts';

const CACHE_LIFE_MS = { '5m': 300_000, '1h': 3_600_000 };
/** Every model caches a prefix of this size, and a smaller one is not worth a wait. */
const LARGE_PREFIX_TOKENS = 4_096;

/** The tools and the system prompt, and the messages up to the host's first marker if those are the greater part. */
function sharedPrefix(
  config: RequestConfig,
  messages: readonly Message[],
  spot: Spot | undefined,
  lifeMs: number,
): Prefix | undefined {
  const [at = 0, item = -1] = spot?.place ?? [];
  const marked = [...blocksOf(messages.slice(0, at)), ...(messages[at]?.content.slice(0, item + 1) ?? [])];
  const size = estimate(marked);
  const [blocks, tokens] = size > config.overhead ? [marked, config.overhead + size] : [[], config.overhead];
  return tokens < LARGE_PREFIX_TOKENS ? undefined : { key: keyOfPrefix(config, blocks), tokens, lifeMs };
}

/** One session's requests as the cache and the rate limits see them. */
export class Traffic {
  readonly #session = Symbol('session');
  readonly #configFor: (overrides: Overrides) => RequestConfig;
  /** 0 if the loop sets no markers. */
  readonly #lifeMs: number;
  #parent: Traffic | undefined;
  #isBackground = false;
  #shared: { config: RequestConfig; spot: Spot | undefined; prefix: Prefix | undefined } | undefined;
  /** The last request of the conversation. */
  #last: { key: CacheKey; at: number } | undefined;
  /** The last one that the API took, and so has written to the cache. */
  #served: { model: string; at: number } | undefined;
  #edit: EditCause | undefined;

  constructor(configFor: (overrides: Overrides) => RequestConfig, cache: CacheTtl | false = '5m') {
    this.#configFor = configFor;
    this.#lifeMs = cache ? CACHE_LIFE_MS[cache] : 0;
  }

  /** A sub-agent's work is part of a run that has started, and in the background if that run is. */
  belongTo(parent: Traffic): void {
    this.#parent = parent;
  }

  reasonToWait(demand: Demand): WaitCause | undefined {
    return this.#lineFor(demand).reasonToWait(this.#claimFor(demand));
  }

  join(demand: Demand, go: () => void): () => void {
    return this.#lineFor(demand).join(this.#claimFor(demand), go);
  }

  /** Counts a request that leaves now. */
  send(
    request: ModelRequest,
    { tools, system }: Omit<Prompt, 'messages'>,
    params: ModelCall['params'],
  ): Pick<ModelCall, 'ticket' | 'cacheLoss'> {
    const ticket = this.#lineFor(request).send(this.#claimFor(request));
    const { purpose, messages, cachedMessages } = request;
    if (purpose === 'probe' || this.#lifeMs === 0 || cachedMessages) return { ticket, cacheLoss: undefined };
    const key = cacheKeyOf({ tools, system, messages }, params);
    const last = this.#cached();
    const loss = last && cacheLoss(last, key, purpose === 'summary' ? 'compaction' : this.#edit);
    // A new actor knows no last request, but does know what it has done to the history since.
    const cause = this.#last || this.#edit !== 'compaction' ? loss : this.#edit;
    if (purpose !== 'reply') return { ticket, cacheLoss: cause };
    [this.#last, this.#edit] = [{ key, at: performance.now() }, undefined];
    const noteBegun = (): void => {
      this.#served = { model: request.model, at: performance.now() };
      ticket.noteBegun();
    };
    return { ticket: { ...ticket, noteBegun }, cacheLoss: cause };
  }

  /** A repair that follows a compaction is the lesser cause. */
  noteEdit(cause: EditCause): void {
    if (this.#edit !== 'compaction') this.#edit = cause;
  }

  /** An earlier actor may have made the last request just now. */
  mayBeCached(model: string): boolean {
    return !this.#last || this.#cached()?.model === model;
  }

  /** A new actor's first request counts on the cache. If that is refused, it counts whole. */
  #isWarm(model: string): boolean {
    if (this.#lifeMs === 0 || this.#edit) return false;
    return !this.#last || (this.#served?.model === model && performance.now() < this.#served.at + this.#lifeMs);
  }

  #cached(): CacheKey | undefined {
    return this.#last && performance.now() < this.#last.at + this.#lifeMs ? this.#last.key : undefined;
  }

  #lineFor({ settings, model }: Demand): Line {
    return lineFor(this.#configFor(settings.overrides).client, model);
  }

  #claimFor(demand: Demand): Claim {
    const { settings, model, messages, isFirst } = demand;
    const config = this.#configFor(settings.overrides);
    const prefix = this.#prefixOf(config, demand);
    const lastReply = this.#isWarm(model) ? messages.findLastIndex(({ role }) => role === 'assistant') : -1;
    this.#isBackground = settings.background || (this.#parent !== undefined && this.#parent.#isBackground);
    return {
      session: this.#session,
      rank: (this.#isBackground ? 2 : 0) + (isFirst && !this.#parent ? 1 : 0),
      prefix,
      inputTokens:
        lastReply >= 0
          ? tokensFrom(messages, lastReply)
          : Math.max(0, config.overhead + tokensFrom(messages, 0) - (prefix?.tokens ?? 0)),
    };
  }

  #prefixOf(config: RequestConfig, { settings, model, messages }: Demand): Prefix | undefined {
    const { direction, maxCapacityWaitMs } = settings;
    // A wait that only saves money must never fail a run.
    if (!this.#lifeMs || maxCapacityWaitMs <= CACHE_WAIT_MS) return undefined;
    const [spot] = indexOf(messages).spots;
    if (this.#shared?.config !== config || this.#shared.spot !== spot)
      this.#shared = { config, spot, prefix: sharedPrefix(config, messages, spot, this.#lifeMs) };
    const { prefix } = this.#shared;
    if (!prefix || !direction || goesInHistory(direction, model)) return prefix;
    return { ...prefix, key: prefix.key + JSON.stringify([direction.tools, direction.instructions]) };
  }
}
