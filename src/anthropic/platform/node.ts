import type { Anthropic, ClientOptions } from '@anthropic-ai/sdk';
import { LeanClient } from '../transport/lean-client.ts';

/** Runs `task` once everything that has already arrived has been read: a tick waits for the microtasks to drain. */
export function afterPendingReads(task: () => void): void {
  process.nextTick(task);
}

export function platformClient(options: ClientOptions): Anthropic {
  return new LeanClient(options);
}
