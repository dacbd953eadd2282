import type { Block } from '../../../machines/messages/messages.ts';
import { isLoaded, type Prompt } from '../cache-markers.ts';
import type { Sent } from './sent.ts';

/** The longest that requests wait for another to write their prefix. */
export const CACHE_WAIT_MS = 5_000;

/** A start of a request that other sessions may share, where it is cached and large enough to wait for. */
export interface Prefix {
  key: string;
  tokens: number;
  lifeMs: number;
}

/** A hash, so that the prompts of ended sessions are not kept. A collision costs one needless wait, or one write. */
export function keyOfPrefix({ tools, system }: Omit<Prompt, 'messages'>, blocks: readonly Block[]): string {
  const texts = [JSON.stringify([tools.filter(isLoaded), blocks]), ...system.map(({ text }) => text)];
  let hash = 0;
  for (const text of texts)
    for (let at = 0; at < text.length; at++) hash = (Math.imul(hash, 31) + text.charCodeAt(at)) | 0;
  return String(hash);
}

interface Entry {
  warmUntil: number;
  /** The request that writes it, and when the others stop waiting for that. */
  writer?: Sent | undefined;
  waitUntil: number;
}

/** Which prefixes the cache has, and which are being written. An entry is readable once its reply has begun. */
export class Prefixes {
  /** In order of use. */
  readonly #entries = new Map<string, Entry>();

  isWarm({ key }: Prefix, now: number): boolean {
    return now < (this.#entries.get(key)?.warmUntil ?? 0);
  }

  delayMs({ key }: Prefix, now: number): number {
    const entry = this.#entries.get(key);
    return entry?.writer ? entry.waitUntil - now : 0;
  }

  noteSent(prefix: Prefix, sent: Sent): void {
    const { writer, waitUntil = 0 } = this.#entries.get(prefix.key) ?? {};
    if (writer || this.isWarm(prefix, sent.at)) return;
    // One that takes over from a failed writer gets only the rest of its time.
    const entry = { warmUntil: 0, writer: sent, waitUntil: waitUntil > sent.at ? waitUntil : sent.at + CACHE_WAIT_MS };
    this.#set(prefix, entry, sent.at);
  }

  noteBegun(prefix: Prefix, now: number): void {
    this.#set(prefix, { warmUntil: now + prefix.lifeMs, waitUntil: 0 }, now);
  }

  noteEnded({ key }: Prefix, sent: Sent): void {
    const entry = this.#entries.get(key);
    if (entry?.writer === sent) entry.writer = undefined;
  }

  #set({ key }: Prefix, entry: Entry, now: number): void {
    this.#entries.delete(key);
    for (const [oldest, { warmUntil, waitUntil }] of this.#entries) {
      if (now < Math.max(warmUntil, waitUntil)) break;
      this.#entries.delete(oldest);
    }
    this.#entries.set(key, entry);
  }
}
