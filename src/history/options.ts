import type { BetaToolUnion } from '@anthropic-ai/sdk/resources/beta';
import type { Message } from '../../machines/messages/messages.ts';
import type { ModelSpec } from '../anthropic/models.ts';

export interface StepInfo<TContext = unknown> {
  /** How large the messages should end up, as `estimate` counts. */
  targetTokens: number;
  estimate(this: void, messages: readonly Message[]): number;
  /** The latest request. A step that drops or changes it is ignored. */
  request: readonly Message[];
  context: TContext;
  signal: AbortSignal;
}

/** Gets a copy of the history and returns a smaller one, which is repaired before it is used. */
export type HistoryStep<TContext = unknown> = (
  messages: Message[],
  info: StepInfo<TContext>,
) => Message[] | Promise<Message[]>;

export interface CompactionOptions<TContext = unknown> {
  /** The size at which compaction starts: tokens, or up to 1 a share of the window. Default: the window less a reserve. */
  threshold?: number | undefined;
  /** Default: the current model. */
  summaryModel?: string | ModelSpec | undefined;
  /** What the summary should keep, in place of the built-in list. */
  instructions?: string | undefined;
  /** Default: 25,000, or 15% of a smaller window. */
  maxResultTokens?: number | undefined;
  /** For all results of one reply. Default: 100,000, or 20% of a smaller window. */
  maxRoundTokens?: number | undefined;
  /** Marks a round (a prompt, or a reply with its results) for `snip` to cut. */
  isObsolete?: ((round: readonly Message[], context: TContext) => boolean) | undefined;
  /** Unlike the other steps, it gets only the messages that have not been sent yet, before every request. */
  budget?: HistoryStep<TContext> | false | undefined;
  snip?: HistoryStep<TContext> | false | undefined;
  microcompact?: HistoryStep<TContext> | false | undefined;
  collapse?: HistoryStep<TContext> | false | undefined;
  /** `false` also turns off the last resort of dropping old messages. */
  autocompact?: HistoryStep<TContext> | false | undefined;
}

/** What the pipeline knows about one session and its current model. */
export interface ContextWorld {
  options: CompactionOptions;
  /** The estimated tokens of the system prompt and the tools. */
  overhead: number;
  tools: readonly BetaToolUnion[];
  maxTokens: number;
  windowOf(model: string): number;
  /** Whether a summary by `model` can read the session's last request from the cache. */
  cacheServes(model: string): boolean;
  isRead(toolName: string): boolean;
  context: unknown;
  signal: AbortSignal;
}
