import type { BetaRunnableTool } from '@anthropic-ai/sdk/lib/tools/BetaRunnableTool';
import type { BetaRunnableToolset } from '@anthropic-ai/sdk/lib/tools/BetaRunnableToolset';
import type { BetaToolUnion } from '@anthropic-ai/sdk/resources/beta';
import type { Caller } from './host-code.ts';
import type { AnswerCommand } from '../../machines/contract/commands.ts';
import type { ApprovalAnswer, ApprovalRequest } from '../../machines/journal/entries.ts';
import type { ToolUseBlock } from '../../machines/messages/messages.ts';
import type { Resources } from '../../machines/contract/settings.ts';
import type { Spend } from '../../machines/messages/usage.ts';
import type { Effect, Traits } from '../../machines/tool-call/contract.ts';

/** A tool that does not declare the state can still add its own keys to it. */
type Update<TState> = unknown extends TState ? (state: Record<string, unknown>) => unknown : (state: TState) => TState;

export interface ToolContext<TContext = unknown, TState = unknown> {
  /** Aborted on a cancel, a timeout, a discarded attempt, or a stopped actor. Its `reason` says which. */
  signal: AbortSignal;
  /** Sends JSON to the host at once. The model never sees it. */
  progress(this: void, data: unknown): void;
  toolUseId: string;
  sessionId: string;
  context: TContext;
  /** The session's state when the call began. */
  state: TState;
  /** Updates apply in order, to the state of that moment, and are stored with a result that is no error, or not at all. */
  setState(this: void, update: Update<TState>): void;
}

export interface ToolBehaviour<TInput> {
  /** Default: `write`. */
  effect?: Effect | ((input: TInput) => Effect) | undefined;
  /** Lets a call that is no read run beside others. */
  concurrent?: boolean | undefined;
  /** An error cancels the other open calls of the same reply. */
  cancelsSiblings?: boolean | undefined;
  /** Default: the agent's `toolTimeoutMs`. */
  timeoutMs?: number | undefined;
  /** The same call is meant to be made again and again, so its repeats are not taken for a loop. */
  polls?: boolean | undefined;
  /** The model is shown this tool only once the API's tool search has found it. */
  defer?: boolean | undefined;
}

export interface Listing {
  /** All that the source has ever listed, each in its latest form. */
  tools: readonly Tool[];
  /** The names of those that it lists no more. */
  gone: ReadonlySet<string>;
}

/** Where a tool comes from, if that can add, change and withdraw tools while a session runs. */
export interface ToolSource {
  /** What the host was given. */
  readonly first: readonly Tool[];
  /** Unset until something changes, and replaced at each change. */
  readonly listing: Listing | undefined;
  /** Brings `listing` up to date. */
  refresh(): Promise<void>;
}

/** What the library's own tools, such as sub-agents, get beside the `ToolContext`. */
export interface CallLink extends Caller {
  call: ToolUseBlock;
  resources: Resources;
  /** For a host's tool: what the host answered. */
  response: ApprovalAnswer | undefined;
  /** Counts towards the run's usage and budget. */
  spend(spend: Spend): void;
  /** Puts a request to this session's host. `check` rejects an answer that does not fit. */
  ask(request: ApprovalRequest, check: (command: AnswerCommand) => Promise<void>): Promise<ApprovalAnswer>;
}

export interface UnknownCall {
  name: string;
  input: unknown;
}

/** A tool that the loop runs. `defineTool` makes one. */
export interface Tool<TContext = unknown, TState = unknown, TCall extends UnknownCall = UnknownCall, TOutput = unknown>
  extends ToolBehaviour<unknown> {
  /** For the compiler only. It is never set. */
  readonly '~types'?: { call: TCall; output: TOutput; needs: (state: TState) => void };
  readonly name: string;
  /** Set for a browser or computer toolset: the `toolset_name` of its calls. */
  readonly family?: string | undefined;
  /** What the API is told. */
  readonly definition: BetaToolUnion;
  readonly source?: ToolSource | undefined;
  readonly answeredBy?: Traits['answeredBy'];
  /** For a host's tool: rejects an output that does not fit its schema. */
  readonly parseOutput?: ((output: unknown) => Promise<unknown>) | undefined;
  readonly parse: (input: unknown) => Promise<unknown>;
  readonly run: (input: unknown, context: ToolContext<TContext>, link: CallLink) => unknown;
  readonly close?: (() => unknown) | undefined;
}

/** A tool from `defineTool`, one of the SDK's runnable tools or toolsets, or the definition of a server tool. */
export type AnyTool<TContext = unknown> =
  | Tool<TContext, never>
  | (BetaRunnableTool & ToolBehaviour<never>)
  | (BetaRunnableToolset & Omit<ToolBehaviour<never>, 'effect' | 'concurrent' | 'defer'>)
  | BetaToolUnion;
