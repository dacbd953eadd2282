import type { Delivery } from '../journal/entries.ts';
import type { Block, SystemPrompt } from '../messages/messages.ts';

export type AbortReason = 'user-cancel' | 'interrupt' | 'background';

/** Any reason but the two special ones means a cancel. */
export const abortReason = (reason: unknown): AbortReason =>
  reason === 'interrupt' || reason === 'background' ? reason : 'user-cancel';

export type PromptContent = string | readonly Block[];

export interface PromptCommand {
  type: 'prompt';
  content: PromptContent;
  delivery?: Delivery | undefined;
  /** A prompt whose id this session has seen is ignored. */
  id?: string | undefined;
  /** The `uuid` of its `user` event, and the `runId` of a run that it starts. Generated when absent. */
  uuid?: string | undefined;
}

export interface ConfigureCommand {
  type: 'configure';
  model?: string;
  system?: SystemPrompt;
  /** Tools, or the names of tools that the agent has. */
  tools?: readonly (string | object)[];
}

export type AnswerCommand =
  | { type: 'approve'; toolUseId: string; input?: unknown }
  | { type: 'deny'; toolUseId: string; message?: string | undefined };

export type AgentCommand =
  | PromptCommand
  | ConfigureCommand
  | AnswerCommand
  | { type: 'abort'; reason?: AbortReason }
  | { type: 'withdraw'; uuid: string }
  | { type: 'continue' }
  | { type: 'compact' }
  | { type: 'close' };
