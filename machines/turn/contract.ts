import type { AgentEvent, ApiUsage, AssistantEvent, CacheLossCause, UserEvent } from '../contract/events.ts';
import type { Failure } from '../contract/failure.ts';
import type { ApprovalRequest, JournalEntry } from '../journal/entries.ts';
import type { Block, Container, Message, ResultContent, StreamEvent, ToolUseBlock } from '../messages/messages.ts';
import type { CancelCause } from '../messages/results.ts';
import type { Round } from '../journal/round.ts';
import type { RunInput } from '../contract/settings.ts';
import type { Phase } from '../contract/phase.ts';
import type { Signal } from '../contract/playbook.ts';
import type { Step } from '../contract/step.ts';
import type { AnswerEvent, CallInput, CallReport, Outcome, Traits } from '../tool-call/contract.ts';

export type Purpose = 'reply' | 'summary' | 'probe';

/** The input of the `model` actor. */
export interface ModelRequest extends RunInput {
  model: string;
  messages: readonly Message[];
  container: Container | undefined;
  purpose: Purpose;
  /** The latest prompt has had no reply yet. */
  isFirst: boolean;
  cachedMessages?: number | undefined;
  stream: boolean;
}

/** A reply in the making: what an abort or a failure still has to account for. */
export interface Draft {
  id: string;
  model: string;
  usage: ApiUsage;
  /** The text so far of a text block that has not closed. */
  text: string;
}

export interface ReplyEnd {
  /** Set when `usage` is a sum over server calls: about how large one of the prompts was. */
  innerPromptTokens?: number | undefined;
  /** The models that refused before another took the reply over. */
  handovers?: { from: string; category: string | null }[] | undefined;
  model: string;
  stopReason: string;
  usage: ApiUsage;
  stopDetails?: { explanation?: string | null; category?: string | null } | undefined;
  container?: Container | undefined;
  /** The API removed a last block that it had not finished. */
  droppedLastBlock?: boolean | undefined;
  usedMcpServers?: boolean | undefined;
}

/** What the `model` actor sends: blocks and live events, then `model.done` or `model.failed`. */
export type ModelEvent =
  | { type: 'model.live'; events: StreamEvent[]; draft: Draft; ttftMs?: number | undefined }
  | { type: 'model.block'; id: string; model: string; block: Block }
  | ({ type: 'model.done' } & ReplyEnd)
  | { type: 'model.cacheLost'; cause: CacheLossCause }
  // `isContested`: a rate limit refused it, for which other sessions compete.
  | { type: 'model.failed'; failure: Failure; isContested?: boolean | undefined };

/** A child's state does not show in its parent's snapshot, so the turn says which phase it enters. */
export type PhaseReport = { [P in Phase]: { type: `turn.${P}`; model: string; nextModel: string | undefined } }[Phase];

/** All that a turn announces or stores goes through this one event, so that nothing can overtake its tombstone. */
export interface TurnReport {
  type: 'turn.output';
  events: AgentEvent[];
  entries: JournalEntry[];
  signals?: Signal[] | undefined;
}

export interface TurnAsking {
  type: 'turn.asking';
  request: ApprovalRequest;
}

/** A call that is to go on in the background. */
export interface TurnDetached {
  type: 'turn.detached';
  call: Omit<CallInput, 'key'>;
}

export type TurnEvent =
  ModelEvent | CallReport | AnswerEvent | { type: 'capacity.granted' } | { type: 'abort'; cause: CancelCause };

export interface TurnInput extends RunInput {
  /** With `serial`, the source of this turn's uuids. */
  seed: string;
  serial: number;
  purpose: Purpose;
  /** The latest prompt has had no reply yet. */
  isFirst: boolean;
  messages: readonly Message[];
  /** For a summary that is to read the cache: how many of `messages` the last request sent. */
  cachedMessages?: number | undefined;
  container: Container | undefined;
  model: string;
  fallbackModels: readonly string[];
  /** What the run may still spend. */
  budgetUsd: number | undefined;
  /** A stored reply whose calls are open. With it, the turn makes no request. */
  round?: Round | undefined;
}

export interface LedgerCall {
  /** The id of the call's actor. */
  key: string;
  call: ToolUseBlock;
  /** Absent when an earlier actor announced the call. */
  use?: AssistantEvent;
  /** `open` is left for another actor. */
  status: 'validating' | 'queued' | 'active' | 'asking' | 'settled' | 'open';
  traits: Traits;
  needsReply?: boolean;
  outcome?: Outcome;
  answer?: UserEvent;
  announced?: boolean;
  recorded?: boolean;
  /** It is no part of the reply. It is tombstoned as soon as its answer's turn has come. */
  retracted?: boolean;
}

export interface ReusableRead {
  name: string;
  input: unknown;
  content: ResultContent;
}

export interface RecordedReply {
  stopReason: string;
  text: string;
  /** It has nothing that the history could keep, or says that it has calls and has none. */
  isEmpty?: boolean;
  /** How much of `text` came before the reply's last call or server result, if it has one. */
  leadLength?: number | undefined;
}

export interface TurnContext extends TurnInput {
  uuidsUsed: number;
  retries: number;
  /** How often in a row the model has had no capacity. */
  shortages: number;
  failure: Failure | undefined;
  delayMs: number;
  draft: Draft | undefined;
  /** The announced blocks of this attempt that still count. */
  blocks: readonly AssistantEvent[];
  calls: readonly LedgerCall[];
  reusable: readonly ReusableRead[];
  /** Set once the reply has been handed to the journal. */
  reply: RecordedReply | undefined;
  /** The tool whose call `max_tokens` cut. */
  cutCall: string | undefined;
  /** An abort found a whole reply with calls that had no result. */
  callsWereOpen: boolean;
}

export type TurnStep = Step<TurnContext>;

export interface TurnOutput extends Pick<TurnContext, 'reply' | 'cutCall' | 'callsWereOpen' | 'failure'> {
  hadCalls: boolean;
}
