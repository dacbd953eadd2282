/** An iterator that can also hand over what has already arrived, without a promise for each item. */
export interface Pollable<T> {
  /** The next item, if it is at hand. */
  poll(): T | undefined;
  /** Resolves when `poll` may have more. Gives nothing once only the iterator's `next` can go on. */
  arrival(): Promise<void> | undefined;
}

export const isPollable = <T>(iterator: AsyncIterator<T>): iterator is AsyncIterator<T> & Pollable<T> =>
  'poll' in iterator && 'arrival' in iterator;
