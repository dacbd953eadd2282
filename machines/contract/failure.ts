export type FailureKind =
  // The turn retries these.
  | 'broken_stream'
  | 'timeout'
  | 'overloaded'
  | 'unavailable'
  // The agent withholds these and mends their cause.
  | 'max_tokens'
  | 'prompt_too_long'
  | 'request_too_large'
  | 'media_refused'
  | 'stale_thinking'
  | 'empty_reply'
  | 'rejected'
  // These end the run.
  | 'refusal'
  | 'unexpected_stop'
  | 'outcome_unknown'
  | 'write_still_running'
  | 'repeating'
  | 'over_budget'
  | 'over_requests'
  | 'earlier_run'
  | 'invalid_prompt'
  | 'invalid_answer'
  | 'invalid_output'
  | 'rejected_answer'
  | 'hook'
  | 'playbook'
  | 'configuration'
  | 'store'
  | 'internal';

/** What went wrong, as plain JSON. */
export interface Failure {
  kind: FailureKind;
  message: string;
  status?: number;
  /** The API's error type, such as `rate_limit_error`. */
  type?: string;
  /** The API's error code, a refusal's category, or `conflict` for a session that another actor took over. */
  code?: string;
  requestId?: string;
  /** For an invalid answer: the request, which is still open. */
  toolUseId?: string;
  retryAfterMs?: number;
  /** The request named MCP servers and may have reached the model, so a server may have acted on it. */
  serverMayHaveWritten?: true;
  /** For an overflow: the size of the prompt and the model's window, when the API told them. */
  tokens?: number;
  window?: number;
  /** For a refused block: where it is, such as `messages.2.content.0`. */
  paths?: string[];
}

/** Lets an effect reject with a failure that reaches the host unchanged. */
export class FailureError extends Error {
  readonly failure: Failure;

  constructor(failure: Failure) {
    super(failure.message);
    this.failure = failure;
  }
}

/** Host code can throw anything, including values that cannot be turned into a string. */
export function describeError(error: unknown): string {
  try {
    const text = error instanceof Error ? error.message : typeof error === 'string' ? error : JSON.stringify(error);
    return text?.trim() ? text.toWellFormed() : 'no reason was given';
  } catch {
    return 'no reason was given';
  }
}

export const toFailure = (error: unknown): Failure =>
  error instanceof FailureError ? error.failure : { kind: 'internal', message: describeError(error) };
