import { acceptedAfter, type Sent } from './sent.ts';

const MINUTE_MS = 60_000;
/** The weight of the latest reply in the average size of one. */
const LATEST_REPLY = 0.2;

/** The API's buckets, and what a request takes from each. */
const COSTS: Record<string, (input: number, output: number) => number> = {
  requests: () => 1,
  'input-tokens': (input) => input,
  'output-tokens': (_, output) => output,
  tokens: (input, output) => input + output,
};

const BUCKETS = /* @__PURE__ */ Object.entries(COSTS).map(([name, cost]) => ({
  cost,
  limit: `anthropic-ratelimit-${name}-limit`,
  remaining: `anthropic-ratelimit-${name}-remaining`,
  reset: `anthropic-ratelimit-${name}-reset`,
}));

interface Level {
  bucket: (typeof BUCKETS)[number];
  /** For a minute. */
  limit: number;
  remaining: number;
}

/** The limits as the headers of the latest request gave them, less what has been sent since. */
export class ReportedLimits {
  #report: { sent: Sent; levels: Level[]; headers: Headers } | undefined;
  #outputTokens = 0;

  noteHeaders(sent: Sent, headers: Headers): void {
    if (this.#report && this.#report.sent.serial > sent.serial) return;
    const levels: Level[] = [];
    for (const bucket of BUCKETS) {
      const limit = Number(headers.get(bucket.limit));
      const remaining = Number.parseFloat(headers.get(bucket.remaining) ?? '');
      // A gateway may write -1 for what it does not count.
      if (limit >= 1 && limit < Infinity && remaining >= 0) levels.push({ bucket, limit, remaining });
    }
    if (levels.length > 0) this.#report = { sent, levels, headers };
  }

  noteReply(outputTokens: number): void {
    this.#outputTokens += (outputTokens - this.#outputTokens) * (this.#outputTokens ? LATEST_REPLY : 1);
  }

  /** How long it is until every bucket has room for a request. */
  delayMs(inputTokens: number, log: readonly Sent[], now: number): number {
    if (!this.#report) return 0;
    const { sent, levels, headers } = this.#report;
    const since = acceptedAfter(log, ({ serial }) => serial <= sent.serial);
    const idleUntil = since[0]?.at ?? now;
    let delay = 0;
    for (const { bucket, limit, remaining } of levels) {
      const perMs = limit / MINUTE_MS;
      const costOf = (input: number): number => Math.min(limit, bucket.cost(input, this.#outputTokens));
      const taken = since.reduce((sum, other) => sum + costOf(other.inputTokens), 0);
      const level = Math.min(limit, remaining + (idleUntil - sent.at) * perMs);
      const refillMs = (costOf(inputTokens) + taken - level) / perMs - (now - idleUntil);
      if (refillMs <= 0) continue;
      // The bucket is full by then, so one request may go and find out more.
      const fullInMs = since.length > 0 ? Number.NaN : Date.parse(headers.get(bucket.reset) ?? '') - Date.now();
      delay = Math.max(delay, fullInMs < refillMs ? fullInMs : refillMs);
    }
    // Only a request brings newer headers, and no bucket takes longer than a minute to fill.
    return Math.min(delay, (since.at(-1) ?? sent).at + MINUTE_MS - now);
  }
}
