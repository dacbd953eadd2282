import type { BetaToolUnion, MessageCreateParamsBase } from '@anthropic-ai/sdk/resources/beta/messages/messages';
import type { Delivery } from '../journal/entries.ts';
import type { Block, SystemPrompt } from '../messages/messages.ts';
import type { PlaybookInput } from './playbook.ts';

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

/** What `beforeTurn` may set for one request, and `configure` from then on. */
export interface TurnSettings {
  model?: string | undefined;
  /** Laid over the agent's own. */
  params?: RequestParams | undefined;
  /** The names of the tools that are offered. */
  tools?: readonly string[] | undefined;
  /** Adds to `system`, in place of earlier `instructions`. */
  instructions?: string | undefined;
}

/** Any request parameter that the loop does not set itself. */
export type RequestParams = Omit<
  MessageCreateParamsBase,
  'model' | 'messages' | 'system' | 'tools' | 'max_tokens' | 'stream'
>;

export interface ConfigureCommand extends Omit<TurnSettings, 'tools'> {
  type: 'configure';
  /** Tells an actor that is restored from a snapshot whether the journal has this command. One is made if there is none. */
  uuid?: string | undefined;
  system?: SystemPrompt;
  /** Tools, or the names of tools that the agent has. */
  tools?: readonly (string | BetaToolUnion | { run: unknown })[];
}

export type AnswerCommand =
  | { type: 'approve'; toolUseId: string; input?: unknown }
  | { type: 'deny'; toolUseId: string; message?: string | undefined }
  | { type: 'respond'; toolUseId: string; output: unknown; error?: undefined }
  | { type: 'respond'; toolUseId: string; error: string; output?: undefined };

export interface PlaybookCommand<TEvent = PlaybookInput> {
  type: 'playbook';
  event: TEvent;
  uuid?: string | undefined;
}

export interface RewindCommand {
  type: 'rewind';
  /** The `uuid` of a prompt's `user` event. That prompt goes, with all that followed it. */
  before: string;
  uuid?: string | undefined;
}

export type AgentCommand<THostEvent = PlaybookInput> =
  | PromptCommand
  | PlaybookCommand<THostEvent>
  | RewindCommand
  | ConfigureCommand
  | AnswerCommand
  | { type: 'abort'; reason?: AbortReason }
  | { type: 'withdraw'; uuid: string }
  | { type: 'note'; content: string; uuid?: string | undefined }
  | { type: 'continue' }
  | { type: 'compact' }
  | { type: 'close' };
