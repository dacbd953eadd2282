import { Anthropic, type ClientOptions } from '@anthropic-ai/sdk';

/** Runs `task` once everything that has already arrived has been read. */
export function afterPendingReads(task: () => void): void {
  setTimeout(task);
}

export function platformClient(options: ClientOptions): Anthropic {
  return new Anthropic(options);
}
