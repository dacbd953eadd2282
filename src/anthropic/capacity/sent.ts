/** A request that has left. Times are those of `performance.now()`. */
export interface Sent {
  readonly at: number;
  /** The order of leaving, which a coarse clock does not give. */
  readonly serial: number;
  /** An estimate of what the cache will not serve. */
  readonly inputTokens: number;
  wasRefused: boolean;
}

/** The requests of `log` after the last one that `isEarlier`, if they have not been refused. */
export const acceptedAfter = (log: readonly Sent[], isEarlier: (sent: Sent) => boolean): Sent[] =>
  log.slice(log.findLastIndex(isEarlier) + 1).filter(({ wasRefused }) => !wasRefused);
