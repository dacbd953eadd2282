import { isRecord, type ResultContent } from '../../machines/messages/messages.ts';
import type { Effect, Verdict } from '../../machines/tool-call/contract.ts';
import type { UnknownCall } from './tool.ts';

export interface ToolCallInfo<TContext = unknown, TState = unknown> {
  name: string;
  /** `browser` or `computer`, if `name` is that of a toolset's member. Another tool may have the same `name`. */
  toolsetName?: string;
  /** The validated input, as the tool gets it. */
  input: unknown;
  effect: Effect;
  toolUseId: string;
  sessionId: string;
  context: TContext;
  state: TState;
  signal: AbortSignal;
}

export type Decision = Verdict['decision'] | Verdict;

/** With the calls of an agent's tools as `TCall`, a test of `name` narrows `input`. */
export type CallInfo<TContext, TState, TCall> = TCall extends UnknownCall
  ? Omit<ToolCallInfo<TContext, TState>, keyof UnknownCall> & TCall
  : never;

export type CanUseTool<TContext = unknown, TState = unknown, TCall = UnknownCall> = (
  call: CallInfo<TContext, TState, TCall>,
) => Decision | Promise<Decision>;

export interface ToolOutcome {
  content: ResultContent;
  isError: boolean;
}

type Change = { content?: unknown; isError?: boolean } | undefined;

/** Returns what to use in place of the outcome's fields, or nothing to keep them. */
export type AfterToolUse<TContext = unknown, TState = unknown, TCall = UnknownCall> = (
  call: CallInfo<TContext, TState, TCall> & ToolOutcome,
) => Change | Promise<Change>;

/** Only a clear `allow` or `ask` counts as one. */
export function toVerdict(answer: unknown): Verdict {
  const { decision, message, assignee }: Record<string, unknown> = isRecord(answer) ? answer : { decision: answer };
  if (decision !== 'allow' && decision !== 'ask' && decision !== 'deny') {
    return { decision: 'deny', message: 'The permission check gave no answer of allow, deny or ask.' };
  }
  // Left out, it would hand the request to the person whom it was to be kept from.
  if (assignee !== undefined && !(typeof assignee === 'string' && assignee)) {
    return { decision: 'deny', message: 'The permission check gave an assignee that is no name.' };
  }
  return { decision, message: typeof message === 'string' ? message.toWellFormed() : undefined, assignee };
}
