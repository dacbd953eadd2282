import type { Failure } from '../contract/failure.ts';
import type { AdmittedCall, PlaybookState } from '../contract/playbook.ts';
import type { AnswerBlock } from './answer.ts';
import { isReply, type Mail } from './mail.ts';
import type { Direction, QueuedPrompt, SessionConfig, Work } from './entries.ts';
import { blocksOf, type Container, isToolResult, type Message, openServerCalls } from '../messages/messages.ts';
import type { ResultReason } from '../contract/result-reason.ts';
import type { Round } from './round.ts';
import { NO_USAGE, type Usage } from '../messages/usage.ts';

/** All that outlives an actor. A running agent and a resumed one get it from the same fold. */
export interface Session {
  /** What the model is sent. While `round` is set, the last message is the reply whose calls are open. */
  messages: Message[];
  round: Round | undefined;
  /** Indexes of the latest request and of the prompts that steered it. No edit may drop or reword them. */
  request: number[];
  queue: QueuedPrompt[];
  promptIds: string[];
  /** The ids of the prompts that the latest run took. */
  latestPromptIds: string[];
  config: SessionConfig;
  direction: Direction | undefined;
  /** The session's own JSON, once a tool has changed it. */
  state: unknown;
  /** Where the playbook is, once it has moved, and the call that moved it last. */
  playbook: PlaybookState | undefined;
  movedBy: string | undefined;
  admitted: AdmittedCall[];
  mail: Mail[];
  /** The calls that run in the background, and have no outcome yet. */
  background: { toolUseId: string; name: string }[];
  /** The text that the model has written since its last results or prompt, with the thinking that led to it. */
  answer: AnswerBlock[];
  /** An answer that has yet to pass its review. */
  proposal: { text: string; answerFrom: number } | undefined;
  /** `configure` changed the prefix that the thinking in `messages` is bound to. */
  staleThinking: boolean;
  /** Why the last reply ended, for as long as nothing follows it but its results. */
  stopReason: string | undefined;
  /** The last known size, and how many messages it covers. */
  size: { tokens: number; messages: number } | undefined;
  reportedTokens: number;
  /** Windows learned from overflow errors, by model. */
  windows: Record<string, number>;
  /** Tools that were removed by system messages which the API has refused since. */
  removedTools?: string[];
  container: Container | undefined;
  usage: Usage;
  work: Work;
  lastReason: ResultReason;
  lastError: Failure | undefined;
  /** The JSON of the last run's output. */
  lastOutput: unknown;
  /** The newest prompt ids whose runs did not complete or gave an output, for a repeat of one to report. */
  endings: { id: string; reason: ResultReason; output?: unknown }[];
  /** What the work in hand has used of its limits, which a crash or a handover must not reset. */
  used: { turns: number; costUsd: number; reviews: number };
}

export const NOTHING_USED: Session['used'] = { turns: 0, costUsd: 0, reviews: 0 };

export const EMPTY_SESSION: Session = {
  messages: [],
  round: undefined,
  request: [],
  queue: [],
  promptIds: [],
  latestPromptIds: [],
  config: {},
  direction: undefined,
  state: undefined,
  playbook: undefined,
  movedBy: undefined,
  admitted: [],
  mail: [],
  background: [],
  answer: [],
  proposal: undefined,
  lastOutput: undefined,
  staleThinking: false,
  stopReason: undefined,
  size: undefined,
  windows: {},
  container: undefined,
  usage: NO_USAGE,
  work: 'done',
  lastReason: 'completed',
  lastError: undefined,
  endings: [],
  reportedTokens: 0,
  used: NOTHING_USED,
};

/** What a rewind takes back, beside the history. Settings, usage and what is known of models stay. */
export const REWOUND_FIELDS = [
  'request',
  'latestPromptIds',
  'direction',
  'state',
  'answer',
  'staleThinking',
  'stopReason',
  'size',
  'reportedTokens',
  'removedTools',
  'container',
  'work',
  'lastReason',
  'lastError',
  'lastOutput',
] as const satisfies (keyof Session)[];

export const isPrompt = (message: Message): boolean => message.role === 'user' && !message.content.some(isToolResult);

export const messagesToSend = ({ messages, direction }: Session): Message[] =>
  direction?.message ? [...messages, direction.message] : messages;

/** The model has yet to reply to the latest request. */
export const hasNoReply = ({ messages, request }: Session): boolean =>
  messages.findLastIndex(isReply) < (request[0] ?? 0);

/** While a server call is open, the API takes nothing but results from the user. */
export const awaitsServerResult = (messages: readonly Message[]): boolean =>
  openServerCalls(blocksOf(messages.slice(messages.findLastIndex(isPrompt) + 1))).size > 0;

/** The model stopped short, and is asked to go on by a user message: current models accept no prefill. */
export const replyWasCut = ({ stopReason, messages }: Session): boolean =>
  stopReason === 'max_tokens' || (stopReason === 'aborted' && messages.at(-1)?.role === 'assistant');

export const isPause = (stopReason: string | undefined): boolean =>
  stopReason === 'pause_turn' || stopReason === 'compaction';

export function hasUnfinishedWork(session: Session): boolean {
  const last = session.messages.findLast(({ role }) => role !== 'system');
  if (session.round) return true;
  if (session.work === 'done' || !last) return false;
  if (session.proposal || session.background.length > 0 || session.mail.some((mail) => 'outcome' in mail)) return true;
  return last.role !== 'assistant' || replyWasCut(session) || isPause(session.stopReason);
}
