import { acceptedAfter, type Sent } from './sent.ts';

const SECOND_MS = 1_000;
/** In requests a second. */
const SLOWEST = 0.5;
/** The pace begins a little below the rate that was accepted. */
const START_SHARE = 0.95;
/** It then grows with the cube of the seconds: slowly near the limit that was met, and fast once that has lifted. */
const GROWTH = 0.002;
/** A slow pace grows as this one would. */
const LEAST_GROWING_RATE = 5;
/** A pace that has held nothing back for this long is dropped. */
const UNUSED_MS = 5_000;

/** The refusals of requests that were on their way together. */
interface Shortage {
  /** When the first of them left, and when its refusal came. */
  sentAt: number;
  noticedAt: number;
  /** The rate is measured from here. */
  from: number;
  perSecond: number;
}

/**
 * The rate that the API takes, learnt from 429s alone. Its bucket is empty at each, so what it accepted between two of
 * them is what it refilled. That is this process's share, so several processes on one key settle too.
 */
export class Pace {
  #shortage: Shortage | undefined;
  #nextAt = 0;

  noteRefusal(sent: Sent, log: readonly Sent[], now: number): void {
    const last = this.#current(now);
    const { sentAt, noticedAt, from } =
      last && sent.at <= last.noticedAt
        ? last
        : { sentAt: sent.at, noticedAt: now, from: Math.max(last?.sentAt ?? sent.at - SECOND_MS, log[0]?.at ?? 0) };
    const seconds = Math.max(1, (sentAt - from) / SECOND_MS);
    const perSecond = Math.max(SLOWEST, acceptedAfter(log, ({ at }) => at < from).length / seconds);
    this.#shortage = { sentAt, noticedAt, from, perSecond };
    this.#nextAt = now + SECOND_MS / perSecond;
  }

  noteSent(now: number): void {
    const shortage = this.#current(now);
    if (!shortage) return;
    const { perSecond, noticedAt } = shortage;
    const growth = GROWTH * ((now - noticedAt) / SECOND_MS) ** 3 * Math.max(perSecond, LEAST_GROWING_RATE);
    // Up to a second's worth may go at once, after a pause.
    this.#nextAt = Math.max(this.#nextAt, now - SECOND_MS) + SECOND_MS / (perSecond * START_SHARE + growth);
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
