export type ResultReason =
  | 'completed'
  | 'aborted_streaming'
  | 'aborted_tools'
  | 'max_turns'
  | 'max_budget'
  | 'max_output_tokens'
  | 'prompt_too_long'
  | 'refusal'
  | 'error';
