import { acceptedAfter, type Sent } from './sent.ts';

const SECOND_MS = 1_000;
/** In requests a second. */
const SLOWEST = 0.5;
/** The pace begins a little below the rate that was accepted. */
const START_SHARE = 0.9;
/** It then grows with the cube of the seconds: slowly near the limit that was met, and fast once that has lifted. */
const GROWTH = 0.001;
/** It also gains this much each second, which evens out the shares of processes. */
const STEADY_GAIN = 0.3;
/** A pace that has held nothing back for this long is dropped. */
const UNUSED_MS = 5_000;

/** The refusals of requests that were on their way together. */
interface Shortage {
  /** When the first of them came. */
  noticedAt: number;
  /** The rate is measured from here. */
  from: number;
  least: number;
  perSecond: number;
}

/** A second can be unlucky, so one measure may at most halve the pace. */
const shortageAfter = (
  last: Shortage | undefined,
  sent: Sent,
  log: readonly Sent[],
  now: number,
): Omit<Shortage, 'perSecond'> => ({
  noticedAt: now,
  from: (log.find(({ at }) => at >= sent.at - SECOND_MS) ?? sent).at,
  least: Math.max(SLOWEST, (last?.perSecond ?? 0) / 2),
});

/**
 * The rate that the API takes, learnt from 429s alone: what it accepted in the second before the last one. That is this
 * process's share, so several processes on one key settle too.
 */
export class Pace {
  #shortage: Shortage | undefined;
  #nextAt = 0;

  noteRefusal(sent: Sent, log: readonly Sent[], now: number): void {
    const last = this.#current(now);
    const { noticedAt, from, least } = last && sent.at <= last.noticedAt ? last : shortageAfter(last, sent, log, now);
    const seconds = Math.max(1, (noticedAt - from) / SECOND_MS);
    const perSecond = Math.max(least, acceptedAfter(log, ({ at }) => at < from).length / seconds);
    this.#shortage = { noticedAt, from, least, perSecond };
    this.#nextAt = now + SECOND_MS / perSecond;
  }

  noteSent(now: number): void {
    const shortage = this.#current(now);
    if (!shortage) return;
    const { perSecond, noticedAt } = shortage;
    const seconds = (now - noticedAt) / SECOND_MS;
    const rate = perSecond * (START_SHARE + GROWTH * seconds ** 3) + STEADY_GAIN * seconds;
    // Up to a second's worth may go at once, after a pause.
    this.#nextAt = Math.max(this.#nextAt, now - SECOND_MS) + SECOND_MS / rate;
  }

  /** A wait that the API asks for does not count as disuse. */
  notePause(until: number): void {
    this.#nextAt = Math.max(this.#nextAt, until - SECOND_MS);
  }

  delayMs(now: number): number {
    return this.#shortage ? this.#nextAt - now : 0;
  }

  #current(now: number): Shortage | undefined {
    if (now > this.#nextAt + UNUSED_MS) this.#shortage = undefined;
    return this.#shortage;
  }
}
