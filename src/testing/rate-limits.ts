import { faults } from './faults.ts';
import type { RawResponse } from './script.ts';

/** For each model. A limit that is left out does not apply. */
export interface RateLimits {
  requestsPerMinute?: number;
  /** What the cache serves does not count. */
  inputTokensPerMinute?: number;
  outputTokensPerMinute?: number;
  /** How many seconds' worth of a limit may be used at once. Default: 60. */
  burstSeconds?: number;
  /** What responses tell of the limits. Gateways and clouds send `retry-after` alone, or nothing. Default: `all`. */
  headers?: 'all' | 'retry-after' | 'none';
}

const MINUTE_MS = 60_000;
const TOLD: unknown[] = ['all', 'retry-after', 'none'];

class Bucket {
  readonly #name: string;
  readonly #limit: number;
  readonly #capacity: number;
  #fullAt = 0;

  constructor(name: string, limit: number, burstSeconds: number) {
    this.#name = name;
    this.#limit = limit;
    this.#capacity = Math.max(1, (limit * burstSeconds) / 60);
  }

  /** A request that is larger than the bucket passes when that is full, and leaves it in debt. */
  waitMs(cost: number): number {
    return this.#msFor(Math.min(cost, this.#capacity) - this.#level);
  }

  take(cost: number): void {
    this.#fullAt = Math.max(this.#fullAt, Date.now()) + this.#msFor(cost);
  }

  get headers(): Record<string, string> {
    return {
      [`anthropic-ratelimit-${this.#name}-limit`]: String(this.#limit),
      [`anthropic-ratelimit-${this.#name}-remaining`]: String(Math.max(0, Math.floor(this.#level))),
      [`anthropic-ratelimit-${this.#name}-reset`]: new Date(Math.max(this.#fullAt, Date.now())).toISOString(),
    };
  }

  get #level(): number {
    return this.#capacity - (Math.max(0, this.#fullAt - Date.now()) * this.#limit) / MINUTE_MS;
  }

  #msFor(amount: number): number {
    return (amount * MINUTE_MS) / this.#limit;
  }
}

/** The token buckets of one model. */
export class Limiter {
  readonly #requests: Bucket | undefined;
  readonly #input: Bucket | undefined;
  readonly #output: Bucket | undefined;
  readonly #tells: RateLimits['headers'];

  constructor(limits: RateLimits) {
    const { burstSeconds = 60, headers = 'all' } = limits;
    const bucket = (name: string, limit: number | undefined): Bucket | undefined =>
      limit === undefined ? undefined : new Bucket(name, limit, burstSeconds);
    this.#requests = bucket('requests', limits.requestsPerMinute);
    this.#input = bucket('input-tokens', limits.inputTokensPerMinute);
    this.#output = bucket('output-tokens', limits.outputTokensPerMinute);
    this.#tells = headers;
  }

  /** Counts a request, or gives the 429 that refuses it. */
  admit(inputTokens: number): RawResponse | undefined {
    const waitMs = Math.max(
      this.#requests?.waitMs(1) ?? 0,
      this.#input?.waitMs(inputTokens) ?? 0,
      this.#output?.waitMs(1) ?? 0,
    );
    if (waitMs > 0) {
      const retryAfter = this.#tells !== 'none' && { 'retry-after': String(Math.ceil(waitMs / 1000)) };
      return faults.status(429, 'rate_limit_error', 'Rate limited', { headers: { ...this.headers, ...retryAfter } });
    }
    this.#requests?.take(1);
    this.#input?.take(inputTokens);
    return undefined;
  }

  noteOutput(tokens: number): void {
    this.#output?.take(tokens);
  }

  get headers(): Record<string, string> {
    return this.#tells === 'all'
      ? { ...this.#requests?.headers, ...this.#input?.headers, ...this.#output?.headers }
      : {};
  }
}

const AMOUNTS = ['requestsPerMinute', 'inputTokensPerMinute', 'outputTokensPerMinute', 'burstSeconds'];

export function checkRateLimits({ headers = 'all', ...amounts }: RateLimits): void {
  if (!TOLD.includes(headers)) throw new TypeError(`rateLimits.headers must be one of ${TOLD.join(', ')}.`);
  for (const [name, amount] of Object.entries(amounts)) {
    if (!AMOUNTS.includes(name))
      throw new TypeError(`rateLimits.${name} is not one of ${AMOUNTS.join(', ')}, headers.`);
    if (amount !== undefined && !(Number.isFinite(amount) && amount > 0))
      throw new TypeError(`rateLimits.${name} must be a number above 0.`);
  }
}
