import type { Plan } from '../../machines/agent/contract.ts';
import type { Usage } from '../../machines/messages/usage.ts';
import type { Message, SystemPrompt } from '../../machines/messages/messages.ts';
import type { CacheTtl } from '../anthropic/cache-markers.ts';
import type { Client } from '../anthropic/client.ts';
import type { ModelSpec, RequestParams } from '../anthropic/models.ts';
import type { Prices } from '../anthropic/prices.ts';
import type { CompactionOptions } from '../history/options.ts';
import type { Playbook } from '../playbook/playbook.ts';
import type { PlaybookTypes } from '../playbook/types.ts';
import type { SessionStore } from '../stores/store.ts';
import type { Hook } from '../tools/hook.ts';
import type { CallOf, StateOf } from '../tools/infer-tools.ts';
import type { InferSchema } from '../tools/infer-schema.ts';
import type { AfterToolUse, CallInfo, Decision } from '../tools/policy.ts';
import type { AnyTool } from '../tools/tool.ts';

export interface SessionFacts<TContext = unknown> {
  sessionId: string;
  context: TContext;
}

/** A value for all sessions, or a function that makes it once for each actor, when its first run starts. */
export type PerSession<T, TContext> = T | ((session: SessionFacts<TContext>) => T | Promise<T>);

interface HookInput<TContext, TState> extends SessionFacts<TContext> {
  /** The history as the model is sent it. */
  messages: readonly Message[];
  state: TState;
  /** Aborted with the run. */
  signal: AbortSignal;
}

export interface TurnInfo<TContext = unknown, TState = unknown> extends HookInput<TContext, TState> {
  /** The number of the turn that is about to begin, from 1. */
  turnCount: number;
  /** What the run has used so far. */
  usage: Usage;
}

export interface AnswerInfo<TContext = unknown, TState = unknown, TOutput = unknown>
  extends HookInput<TContext, TState> {
  text: string;
  /** With the option `output`: the answer, which has passed that schema. */
  output: TOutput;
  /** From 1. */
  attempt: number;
}

/** Sends an answer back to the model. */
export interface Retry {
  /** What to tell the model. */
  retry: string;
  /** Takes the answer out of the history, and tombstones it. */
  retract?: boolean | undefined;
}

export type OutputOf<TSchema> = TSchema extends object ? InferSchema<TSchema> : unknown;

export interface AgentOptions<
  TContext = unknown,
  TOutputSchema = unknown,
  TState = unknown,
  TTools = unknown,
  TPlaybook extends PlaybookTypes = PlaybookTypes,
> {
  model: string;
  /** Takes over, for the rest of the run, from a model that stays overloaded or rate limited. */
  fallbackModel?: string | ModelSpec | readonly (string | ModelSpec)[] | undefined;
  system?: PerSession<SystemPrompt, TContext> | undefined;
  tools?: PerSession<TTools & readonly AnyTool<TContext>[], TContext> | undefined;
  /** Default: `createClient()`. */
  client?: PerSession<Client, TContext> | undefined;
  /** Other request parameters, such as `thinking` or `betas`. They are sent as they are. */
  params?: RequestParams | undefined;
  /** Default: the session lives in its actor, and is freed with it. */
  store?: SessionStore | undefined;
  /** A Standard Schema or JSON Schema for the final answer, which then comes as the result's `output`. */
  output?: TOutputSchema | undefined;

  /** A statechart of what the agent may do when, from `definePlaybook`. */
  playbook?: Playbook<TPlaybook> | undefined;
  /** The session's own JSON, to begin with. Tools change it with `setState`. */
  state?: TState | undefined;
  /** Makes the `context` of an actor whose input has none, as one that is restored from a host's snapshot has not. */
  context?: ((session: { sessionId: string }) => TContext | Promise<TContext>) | undefined;
  /** Runs once a turn, before its request. */
  beforeTurn?: Hook<TurnInfo<TContext, NoInfer<StateOf<TState, TTools>>>, Plan | undefined | void> | undefined;
  /** Runs when the model would finish. Nothing accepts the answer. */
  reviewAnswer?:
    | Hook<
        AnswerInfo<TContext, NoInfer<StateOf<TState, TTools>>, NoInfer<OutputOf<TOutputSchema>>>,
        Retry | undefined | void
      >
    | undefined;
  /** How often an answer may be sent back, by `reviewAnswer` or by the `output` schema. Default: 3. */
  maxReviews?: number | undefined;

  /** For one reply. Default: 32,000. */
  maxTokens?: number | undefined;
  /** For one run. Default: 1,000. */
  maxTurns?: number | undefined;
  /** For one run, with its retries, summaries and sub-agents. Default: 2,000. */
  maxRequests?: number | undefined;
  /** For one run. No request starts once it is reached. Default: none. */
  maxCostUsd?: number | undefined;
  /** By model, in place of the built-in prices. Even `{}` turns on `costUsd` in usage. */
  prices?: Prices | undefined;

  /** For one turn. Default: 10. */
  maxRetries?: number | undefined;
  /** The first backoff, which doubles with each retry. Default: 500. */
  retryDelayMs?: number | undefined;
  /** Default: 8,000. */
  maxRetryDelayMs?: number | undefined;
  /** How long a request waits in line for room under a rate limit. Default: 600,000. */
  maxCapacityWaitMs?: number | undefined;
  /** Ask again without streaming when a stream breaks. Default: true. */
  streamingFallback?: boolean | undefined;
  /** `background` fails at once on overload, so that it adds no load, and is served last under a rate limit. Default: `foreground`. */
  priority?: 'foreground' | 'background' | undefined;
  /** Repeat a request with `mcp_servers` even though a server may have acted on it. Default: false. */
  retryServerWrites?: boolean | undefined;

  /** Default: every call is allowed. */
  canUseTool?: Hook<CallInfo<TContext, NoInfer<StateOf<TState, TTools>>, CallOf<TTools>>, Decision> | undefined;
  afterToolUse?: AfterToolUse<TContext, NoInfer<StateOf<TState, TTools>>, CallOf<TTools>> | undefined;
  /** Calls that run at once. Default: 10. */
  maxConcurrency?: number | undefined;
  /** Default: 600,000. */
  toolTimeoutMs?: number | undefined;
  /** How long a cancelled tool has to report its real outcome. Default: 2,000. */
  cancelGraceMs?: number | undefined;
  /** How long `close` waits for a store that does not answer. Default: 4,000. */
  closeWaitMs?: number | undefined;
  /** How long an exclusive call waits for a write that could not be stopped. Default: 30,000. */
  lingeringWriteWaitMs?: number | undefined;

  /** In tokens. Default: the model's own, or 200,000 for an unknown one. An overflow error corrects it. */
  contextWindow?: number | undefined;
  compaction?: CompactionOptions<TContext> | undefined;
  /** How long the prompt cache lives, or `false` for no markers but the host's. Default: `5m`. */
  cache?: CacheTtl | false | undefined;
}
