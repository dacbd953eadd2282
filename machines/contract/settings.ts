import type { ConfigureCommand } from './commands.ts';
import type { JournalEntry } from '../journal/entries.ts';
import type { Spend } from '../messages/usage.ts';

/**
 * The charts' handle on one actor's world. Effects use it to find the client, the tools and the store, which stay in
 * closures. None of these functions throws.
 */
export interface Port {
  /** Hands entries to the journal without waiting for the store. */
  write(entries: readonly JournalEntry[]): void;
  /** Adds `costUsd` where prices are in use and the model has one. */
  price(spend: Spend): Spend;
  random(): number;
}

/** A longer delay overflows `setTimeout`, which then fires at once. */
export const LONGEST_DELAY_MS = 2 ** 31 - 1;

/** The options that guards and delays read. */
export interface Settings {
  model: string;
  fallbackModels: readonly string[];
  maxTurns: number;
  maxCostUsd: number | undefined;
  maxRetries: number;
  retryDelayMs: number;
  maxRetryDelayMs: number;
  streamingFallback: boolean;
  background: boolean;
  retryServerWrites: boolean;
  maxConcurrency: number;
  cancelGraceMs: number;
  lingeringWriteWaitMs: number;
  hasPolicy: boolean;
  hasStore: boolean;
}

/** What `configure` has put in place of the agent's own system prompt and tools. */
export type Overrides = Pick<ConfigureCommand, 'system' | 'tools'>;

/** What every chart below the agent is given. */
export interface Scope {
  port: Port;
  settings: Settings;
  overrides: Overrides;
  runId: string;
}
