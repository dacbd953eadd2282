import type { ConfigureCommand, RequestParams } from './commands.ts';
import type { AgentEvent, WaitCause } from './events.ts';
import type { Bar, Listing, PlaybookRules } from './playbook.ts';
import type { Fate } from './fate.ts';
import type { Direction, JournalEntry } from '../journal/entries.ts';
import type { Message, ToolUseBlock } from '../messages/messages.ts';
import type { Spend } from '../messages/usage.ts';

/** What decides whether a request has to wait. */
export interface Demand {
  settings: Settings;
  model: string;
  messages: readonly Message[];
  /** The latest prompt has had no reply yet. */
  isFirst: boolean;
}

/** What the charts may use of a session's resources. The client, the tools and the store stay hidden. None of these throws. */
export interface Resources {
  /** Hands entries to the journal without waiting for the store. Of the step's events, it keeps those that no entry tells of. */
  write(entries: readonly JournalEntry[], events: readonly AgentEvent[]): void;
  /** Adds `costUsd` where prices are in use and the model has one. */
  price(spend: Spend): Spend;
  random(): number;
  /** Whether this run, and those above a sub-agent's, may make another request. */
  hasRequestsLeft(): boolean;
  countRequest(): void;
  reasonToWait(demand: Demand): WaitCause | undefined;
  /** False until a `tools` factory has run. */
  knowsTools(): boolean;
  problemWithParams(params: unknown): string | undefined;
  problemWithTools(tools: readonly unknown[]): string | undefined;
  readonly playbook: PlaybookRules | undefined;
  /** Why a call may not start at this moment. */
  whyBarred(call: ToolUseBlock, listing: Listing): Bar | undefined;
  tell(uuid: string, fate: Fate): void;
}

/** A longer delay overflows `setTimeout`, which then fires at once. */
export const LONGEST_DELAY_MS = 2 ** 31 - 1;

/** The options that guards and delays read, as plain data. */
export interface Settings {
  model: string;
  fallbackModels: readonly string[];
  maxTurns: number;
  maxCostUsd: number | undefined;
  maxRetries: number;
  retryDelayMs: number;
  maxRetryDelayMs: number;
  maxCapacityWaitMs: number;
  streamingFallback: boolean;
  background: boolean;
  retryServerWrites: boolean;
  maxConcurrency: number;
  cancelGraceMs: number;
  closeWaitMs: number;
  lingeringWriteWaitMs: number;
  hasPolicy: boolean;
  hasStore: boolean;
  maxReviews: number;
  hasBeforeTurn: boolean;
  hasReviewer: boolean;
  hasOutput: boolean;
  initialState: unknown;
  overrides: Overrides;
  /** Set for a turn, where the session or `beforeTurn` has them. */
  direction?: Direction | undefined;
  params?: RequestParams | undefined;
}

/** What `configure` has put in place of the agent's own system prompt and tools. */
export type Overrides = Pick<ConfigureCommand, 'system' | 'tools'>;

/** What each chart and effect of a run is given. */
export interface RunInput {
  resources: Resources;
  settings: Settings;
  runId: string;
}
