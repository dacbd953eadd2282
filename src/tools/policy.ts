import { isRecord, type ResultContent } from '../../machines/messages/messages.ts';
import type { Effect, Verdict } from '../../machines/tool-call/contract.ts';

export interface ToolCallInfo<TContext = unknown> {
  name: string;
  /** `browser` or `computer`, if `name` is that of a toolset's member. Another tool may have the same `name`. */
  toolsetName?: string;
  /** The validated input, as the tool gets it. */
  input: unknown;
  effect: Effect;
  toolUseId: string;
  sessionId: string;
  context: TContext;
  state: unknown;
  signal: AbortSignal;
}

export type Decision = Verdict['decision'] | Verdict;

export type CanUseTool<TContext = unknown> = (call: ToolCallInfo<TContext>) => Decision | Promise<Decision>;

export interface ToolOutcome {
  content: ResultContent;
  isError: boolean;
}

type Change = { content?: unknown; isError?: boolean } | undefined;

/** Returns what to use in place of the outcome's fields, or nothing to keep them. */
export type AfterToolUse<TContext = unknown> = (call: ToolCallInfo<TContext> & ToolOutcome) => Change | Promise<Change>;

/** Only a clear `allow` or `ask` counts as one. */
export function toVerdict(answer: unknown): Verdict {
  const { decision, message } = isRecord(answer) ? answer : { decision: answer, message: undefined };
  if (decision !== 'allow' && decision !== 'ask' && decision !== 'deny') {
    return { decision: 'deny', message: 'The permission check gave no answer of allow, deny or ask.' };
  }
  return { decision, message: typeof message === 'string' ? message.toWellFormed() : undefined };
}
