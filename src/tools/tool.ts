import type { BetaRunnableTool } from '@anthropic-ai/sdk/lib/tools/BetaRunnableTool';
import type { BetaRunnableToolset } from '@anthropic-ai/sdk/lib/tools/BetaRunnableToolset';
import type { BetaToolUnion } from '@anthropic-ai/sdk/resources/beta';
import type { AnyActorRef } from 'xstate';
import type { ApprovalAnswer, ApprovalRequest } from '../../machines/journal/entries.ts';
import type { ToolUseBlock } from '../../machines/messages/messages.ts';
import type { Resources } from '../../machines/contract/settings.ts';
import type { Spend } from '../../machines/messages/usage.ts';
import type { Effect } from '../../machines/tool-call/contract.ts';

export interface ToolContext<TContext = unknown> {
  /** Aborted on a cancel, a timeout, a discarded attempt, or a stopped actor. Its `reason` says which. */
  signal: AbortSignal;
  /** Sends JSON to the host at once. The model never sees it. */
  progress(this: void, data: unknown): void;
  toolUseId: string;
  sessionId: string;
  context: TContext;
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
}

/** What the library's own tools, such as sub-agents, get beside the `ToolContext`. */
export interface CallLink {
  call: ToolUseBlock;
  resources: Resources;
  /** The actor that runs this call. */
  self: AnyActorRef;
  stopChild(this: void, child: AnyActorRef): void;
  /** Counts towards the run's usage and budget. */
  spend(spend: Spend): void;
  /** Puts a request to this session's host. */
  ask(request: ApprovalRequest): Promise<ApprovalAnswer>;
}

/** A tool that the loop runs. `defineTool` makes one. */
export interface Tool<TContext = unknown> extends ToolBehaviour<unknown> {
  readonly name: string;
  /** Set for a browser or computer toolset: the `toolset_name` of its calls. */
  readonly family?: string | undefined;
  /** What the API is told. */
  readonly definition: BetaToolUnion;
  readonly parse: (input: unknown) => Promise<unknown>;
  readonly run: (input: unknown, context: ToolContext<TContext>, link: CallLink) => unknown;
  readonly close?: (() => unknown) | undefined;
}

/** A tool from `defineTool`, one of the SDK's runnable tools or toolsets, or the definition of a server tool. */
export type AnyTool<TContext = unknown> =
  | Tool<TContext>
  | (BetaRunnableTool & ToolBehaviour<never>)
  | (BetaRunnableToolset & Omit<ToolBehaviour<never>, 'effect' | 'concurrent'>)
  | BetaToolUnion;
