import type { WaitCause } from '../../../machines/contract/events.ts';
import type { Failure } from '../../../machines/contract/failure.ts';
import { isRateLimit, LONGEST_WAIT_MS } from '../../../machines/turn/recovery.ts';
import type { Client } from '../client.ts';
import { Pace } from './pace.ts';
import { type Prefix, Prefixes } from './prefixes.ts';
import { ReportedLimits } from './reported-limits.ts';
import type { Sent } from './sent.ts';

/** How long the line remembers a request. */
const MEMORY_MS = 30_000;
/** A waiter looks at the line at least this often. */
const LOOK_MS = 5_000;
/** One that has not looked for this long loses its place. Workers end a request's timers with it, and tell nobody. */
const ABSENT_MS = 2 * LOOK_MS;
/** This limit is on new schemas, and leaves the model's capacity as it is. */
const SCHEMA_LIMIT = 'schema_compilation_rate_limit_exceeded';

/** What a request needs of its model. */
export interface Claim {
  /** Tells sessions apart. */
  session: symbol;
  /** The lowest is served first. */
  rank: number;
  prefix: Prefix | undefined;
  /** An estimate of what the cache will not serve, beside `prefix`. */
  inputTokens: number;
}

/** How a request that has left tells the line what became of it. */
export interface Ticket {
  noteHeaders(headers: Headers): void;
  noteBegun(): void;
  noteReply(outputTokens: number): void;
  /** For one that the API did not take. Answers whether a rate limit refused it while other sessions compete for that limit. */
  noteFailure(failure: Failure): boolean;
  release(): void;
}

interface Waiter {
  claim: Claim;
  lookedAt: number;
  hasLeft: boolean;
  wake(): void;
}

/** What the sessions of one client know of one model's capacity, and those of them that wait for it. */
export class Line {
  readonly #limits = new ReportedLimits();
  readonly #pace = new Pace();
  readonly #prefixes = new Prefixes();
  readonly #log: Sent[] = [];
  /** By rank, then in order of arrival. */
  readonly #waiters: Waiter[] = [];
  #serial = 0;
  #open = 0;
  /** What `retry-after` asked for. A session that backs off for that long by itself is exempt. */
  #pause: { until: number; exempt?: symbol | undefined } = { until: 0 };
  #lastRefusal: { session: symbol; at: number } | undefined;

  reasonToWait(claim: Claim): WaitCause | undefined {
    const now = performance.now();
    if (this.#cacheDelayMs(claim, now) > 0) return 'cache_write';
    const next = this.#next(now);
    return (next && next.claim.rank <= claim.rank) || this.#limitDelayMs(claim, now) > 0 ? 'rate_limit' : undefined;
  }

  /** Calls `go`, which must send at once, when the claim's turn has come. Returns the way to leave before that. */
  join(claim: Claim, go: () => void): () => void {
    const waiter = { claim, lookedAt: 0, hasLeft: false, wake() {} };
    this.#keepPlace(waiter, performance.now());
    void this.#wait(waiter, go);
    return () => this.#leave(waiter);
  }

  /** Counts a request that leaves now. */
  send(claim: Claim): Ticket {
    const { prefix } = claim;
    const at = performance.now();
    const sent: Sent = { at, serial: ++this.#serial, inputTokens: this.#inputTokens(claim, at), wasRefused: false };
    while ((this.#log[0]?.at ?? at) < at - MEMORY_MS) this.#log.shift();
    this.#log.push(sent);
    this.#open += 1;
    this.#pace.noteSent(at);
    if (prefix) this.#prefixes.noteSent(prefix, sent);
    return {
      noteHeaders: (headers) => this.#limits.noteHeaders(sent, headers),
      noteBegun: () => {
        if (prefix) this.#prefixes.noteBegun(prefix, performance.now());
        this.#wakeNext();
      },
      noteReply: (outputTokens) => this.#limits.noteReply(outputTokens),
      noteFailure: (failure) => {
        sent.wasRefused = true;
        return isRateLimit(failure) && failure.code !== SCHEMA_LIMIT && this.#noteRefusal(claim, sent, failure);
      },
      release: () => {
        this.#open -= 1;
        if (prefix) this.#prefixes.noteEnded(prefix, sent);
        this.#wakeNext();
      },
    };
  }

  /** A session on its own backs off, and sets no pace. */
  #noteRefusal({ session }: Claim, sent: Sent, { kind, retryAfterMs = 0 }: Failure): boolean {
    // Nobody waits for a spend limit to lift, or for longer than a retry would.
    if (kind !== 'unavailable' || retryAfterMs > LONGEST_WAIT_MS) return false;
    const now = performance.now();
    const last = this.#lastRefusal;
    const followsAnother = last !== undefined && last.session !== session && now < last.at + MEMORY_MS;
    const isContested = this.#open > 1 || this.#waiters.length > 0 || followsAnother;
    this.#lastRefusal = { session, at: now };
    const until = now + retryAfterMs;
    if (until > this.#pause.until) this.#pause = { until, exempt: isContested ? undefined : session };
    if (isContested) this.#pace.noteRefusal(sent, this.#log, now);
    this.#pace.notePause(this.#pause.until);
    return isContested;
  }

  #inputTokens({ prefix, inputTokens }: Claim, now: number): number {
    return inputTokens + (prefix && !this.#prefixes.isWarm(prefix, now) ? prefix.tokens : 0);
  }

  #cacheDelayMs({ prefix }: Claim, now: number): number {
    return prefix ? this.#prefixes.delayMs(prefix, now) : 0;
  }

  #limitDelayMs(claim: Claim, now: number): number {
    const reported = this.#limits.delayMs(this.#inputTokens(claim, now), this.#log, now);
    const paused = this.#pause.exempt === claim.session ? 0 : this.#pause.until - now;
    return Math.max(paused, this.#pace.delayMs(now), reported);
  }

  /** One that waits for the cache lets others pass. One that waits for a limit does not, or a large one would starve. */
  #next(now: number): Waiter | undefined {
    while ((this.#waiters[0]?.lookedAt ?? now) < now - ABSENT_MS) this.#waiters.shift();
    return this.#waiters.find(({ claim }) => this.#cacheDelayMs(claim, now) <= 0);
  }

  #wakeNext(): void {
    if (this.#waiters.length > 0) this.#next(performance.now())?.wake();
  }

  /** One that lost its place while the whole process stood still takes a new one. */
  #keepPlace(waiter: Waiter, now: number): void {
    waiter.lookedAt = now;
    if (this.#waiters.includes(waiter)) return;
    const before = this.#waiters.findLastIndex(({ claim }) => claim.rank <= waiter.claim.rank);
    this.#waiters.splice(before + 1, 0, waiter);
  }

  #leave(waiter: Waiter): void {
    waiter.hasLeft = true;
    const at = this.#waiters.indexOf(waiter);
    if (at >= 0) this.#waiters.splice(at, 1);
    waiter.wake();
    this.#wakeNext();
  }

  /** Each waiter has its own timer and promise, so that its request leaves in its own async context and no other session's. */
  async #wait(waiter: Waiter, go: () => void): Promise<void> {
    await Promise.resolve();
    while (!waiter.hasLeft) {
      const now = performance.now();
      this.#keepPlace(waiter, now);
      const forCache = this.#cacheDelayMs(waiter.claim, now);
      const delay =
        forCache > 0 ? forCache : this.#next(now) === waiter ? this.#limitDelayMs(waiter.claim, now) : Infinity;
      if (delay <= 0) {
        this.#leave(waiter);
        return go();
      }
      if (forCache > 0) this.#wakeNext();
      const { promise, resolve } = Promise.withResolvers<void>();
      const timer = setTimeout(resolve, Math.ceil(Math.min(delay, LOOK_MS)));
      waiter.wake = resolve;
      await promise;
      clearTimeout(timer);
    }
  }
}

const lines = new WeakMap<Client, Map<string, Line>>();

function linesOf(client: Client): Map<string, Line> {
  const known = lines.get(client) ?? new Map<string, Line>();
  lines.set(client, known);
  return known;
}

export function lineFor(client: Client, model: string): Line {
  const known = linesOf(client);
  const line = known.get(model) ?? new Line();
  known.set(model, line);
  return line;
}

/** For a new client of the same account as `other`. */
export function shareLines(client: Client, other: Client): void {
  lines.set(client, linesOf(other));
}
