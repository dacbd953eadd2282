export type ResultReason =
  | 'completed'
  | 'aborted_streaming'
  | 'aborted_tools'
  | 'max_turns'
  | 'stopped'
  | 'max_budget'
  | 'max_requests'
  | 'max_output_tokens'
  | 'prompt_too_long'
  | 'refusal'
  | 'error';

export const isFailure = (reason: ResultReason): boolean =>
  reason === 'error' || reason === 'refusal' || reason === 'prompt_too_long' || reason === 'max_output_tokens';
