import type { AbortReason, AgentCommand, AnswerCommand, TurnSettings } from '../contract/commands.ts';
import type { FollowCommand } from '../contract/fate.ts';
import type { Step } from '../contract/step.ts';
import type { CompactionStepName, CompactionTrigger, ResultReason } from '../contract/events.ts';
import type { Failure } from '../contract/failure.ts';
import type { LateOutcome } from '../journal/mail.ts';
import type { CallReport } from '../tool-call/contract.ts';
import type { Direction, HistoryEdit } from '../journal/entries.ts';
import type { Message } from '../messages/messages.ts';
import type { Resources, RunInput, Settings } from '../contract/settings.ts';
import type { Session } from '../journal/session.ts';
import type { Usage } from '../messages/usage.ts';
import type { PhaseReport, TurnAsking, TurnDetached, TurnOutput, TurnReport } from '../turn/contract.ts';

export interface StoreFailed {
  type: 'store.failed';
  failure: Failure;
}

/** A command that may have to wait. */
export type Deferred = AgentCommand | FollowCommand | Restore | AnswerAccepted;

/** The first event of an actor that a host has restored from its snapshot. */
export interface Restore {
  type: 'restore';
  wasRunning: boolean;
}

/** An answer that fits an open request, and its schema. */
export interface AnswerAccepted {
  type: 'answer.accepted';
  command: AnswerCommand;
}

export interface LateEnd {
  type: 'write.ended';
  outcome: LateOutcome;
  state?: unknown;
}

/** What the `holdSession` actor is sent, and what it sends. */
export type AnswerCheck = { type: 'check'; command: AnswerCommand };
export type SessionEvent =
  StoreFailed | LateEnd | AnswerAccepted | { type: 'answer.refused'; command: AnswerCommand; problem: string };

/** What the regions of a run tell each other. */
type RunEvent =
  { type: 'run.stop'; cause: AbortReason } | { type: 'run.failed' } | { type: 'run.ended' } | { type: 'run.queued' };

/** Carries the deferred commands that have yet to be replayed. */
type ReplayEvent = { type: 'replay.wait'; rest: Deferred[] } | { type: 'replay.next'; rest: Deferred[] };

export type AgentChartEvent =
  Deferred | ReplayEvent | TurnReport | PhaseReport | TurnAsking | TurnDetached | CallReport | SessionEvent | RunEvent;

/** A session, and what was repaired in the messages that it was seeded with. */
export interface Restored {
  session: Session;
  repairs: string[];
  /** What a restored actor is to take first. */
  inbox?: readonly Deferred[] | undefined;
}

export interface AgentChartInput extends Restored {
  resources: Resources;
  settings: Settings;
  sessionId: string;
  /** A random UUID, the source of all ids of this actor. */
  seed: string;
}

/** The input of the effects that look at the history. */
export interface HistoryInput extends RunInput {
  session: Session;
  model: string;
  /** The tools and instructions that the next reply is to have. */
  wish?: (Pick<TurnSettings, 'tools' | 'instructions'> & { planned: TurnSettings['tools'] }) | undefined;
}

export interface PlanInput extends RunInput {
  messages: readonly Message[];
  turnCount: number;
  usage: Usage;
}

/** What `beforeTurn` may answer. */
export interface Plan extends TurnSettings {
  /** Text for the model, which is sent when it has changed or compaction has removed it. */
  reminder?: string | undefined;
  /** Ends the run as `stopped`, for this reason. */
  stop?: string | undefined;
}

export interface ReviewInput extends RunInput {
  messages: readonly Message[];
  text: string;
  /** The part of `text` after what the model wrote between calls. */
  answer: string;
  output: unknown;
  attempt: number;
}

export interface ParsedOutput {
  /** The schema's own value, and the JSON that it came from. */
  output?: unknown;
  json?: unknown;
}

export interface Review {
  retry: string;
  retract?: boolean;
  /** The output schema sent the answer back. */
  isInvalid?: boolean;
}

export interface Measure {
  tokens: number;
  window: number;
  /** Compaction starts above `threshold`, and goes on down to `target`. */
  threshold: number;
  target: number;
  /** The system prompt, the tools and the latest request, which no edit may shorten, do not fit on their own. */
  cannotFit: boolean;
  /** The part of `tokens` that is an estimate of prompts that have not been sent. */
  newPromptTokens: number;
}

export interface Shrinkage {
  step: CompactionStepName;
  tokensBefore: number;
  tokensAfter: number;
  error?: string | undefined;
}

/** What an effect wants changed in the history, and what to tell the host about it. */
export interface Revision {
  direction?: Direction | undefined;
  edit?: HistoryEdit | undefined;
  shrinkage?: Shrinkage | undefined;
  repairs?: string[] | undefined;
}

export interface Preparation extends Revision {
  measure: Measure;
  /** How many times in a row the last rounds have come, unchanged. */
  repeats?: number;
}

export interface SummaryPlan {
  model: string;
  messages: Message[];
  /** How many of `messages` the last request sent, if the cache is to serve them. */
  cachedMessages?: number;
  /** The summary stands in for the history before this index. */
  keepFrom: number;
  /** There is more to summarise than the writer can read at once. */
  isPartial?: boolean;
}

export interface Compaction {
  trigger: CompactionTrigger;
  target: number;
  /** The history before the first step, which is the one that the cache has. */
  uncut?: readonly Message[];
  gained: boolean;
  /** The request had too many bytes, which says little about its tokens. */
  overBytes?: boolean;
  /** How often the summary request itself did not fit. */
  overflows: number;
  plan?: SummaryPlan | undefined;
  summary?: string | undefined;
}

export interface CompactionInput extends HistoryInput {
  step: Exclude<CompactionStepName, 'budget'>;
  compaction: Compaction;
}

export interface CompactionOutput extends Revision {
  /** The summary to ask for next. A history that is too long for its writer takes several. */
  plan?: SummaryPlan | undefined;
  /** The edit saves so many bytes that the request is worth trying again, whatever its tokens. */
  savesBytes?: boolean;
}

export interface MendInput extends HistoryInput {
  failure: Failure | undefined;
  verdicts: Diagnosis['verdicts'];
}

/** What to do next about a refused request. The `edit` of a probe is never stored, and that of a retry once it is accepted. */
export interface Mend extends Revision {
  next: 'probe' | 'retry' | 'compact' | 'fail';
  /** The history to try. */
  messages?: Message[];
  /** For `compact`: a size that fits. */
  window?: number;
}

export interface Diagnosis {
  /** Why the request was first refused. */
  failure: Failure;
  /** What `configure` had set by then. The verdicts hold for no other settings. */
  config: Session['config'];
  /** For each history that has been tried, why it was refused, or nothing if it was accepted. */
  verdicts: readonly (Failure | undefined)[];
  trial?: Mend;
}

export type Recovery = 'continue' | 'compact' | 'repair';

export interface Run {
  id: string;
  task: 'converse' | 'compact';
  turnCount: number;
  usage: Usage;
  text: string;
  /** Where the final answer begins in `text`: after what the model wrote between calls. */
  answerFrom: number;
  /** The fallback that has taken over from the model `from`. */
  fallback?: { from: string; model: string } | undefined;
  /** A model that used tokens under a cap and has no price. */
  unpriced?: string | undefined;
  measure: Measure;
  compaction: Compaction;
  last?: TurnOutput | undefined;
  diagnosis?: Diagnosis | undefined;
  pauses: number;
  /** The session when a new request first overflowed, in case that request is what cannot fit. */
  beforeOverflow?: (Pick<Session, 'messages' | 'request'> & { tokens: number }) | undefined;
  /** Tries since the last reply that needed none. */
  recoveries: Partial<Record<Recovery, number>>;
  /** Withheld until `reason` releases it. */
  failure?: Failure | undefined;
  /** The playbook has thrown, so no further call or request starts. */
  fault?: Failure | undefined;
  reason: ResultReason;
  /** What `beforeTurn` answered for this turn, once it has. */
  plan?: Plan | undefined;
  review?: Review | undefined;
  parsed?: ParsedOutput | undefined;
}

export interface AgentContext extends AgentChartInput {
  serial: number;
  /** The ids of the children that run calls in the background. */
  background: readonly string[];
  /** The ids of open requests for which an answer has gone to be checked. */
  checked: readonly string[];
  /** Commands that came too early. */
  inbox: readonly Deferred[];
  /** The size that the last compaction ended with. */
  compactedAt: number;
  /** The current run, or the last one. */
  run: Run;
}

export type AgentStep = Step<AgentContext>;

export interface AgentOutput {
  /** Set if the session could not be stored before the actor closed. */
  error?: Failure;
}
