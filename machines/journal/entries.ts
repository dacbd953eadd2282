import type { PlaybookCommand } from '../contract/commands.ts';
import type { Failure } from '../contract/failure.ts';
import type { AdmittedCall, Move, PlaybookState } from '../contract/playbook.ts';
import type { ResultReason } from '../contract/result-reason.ts';
import type { Block, Container, Message, SystemPrompt, ToolResultBlock } from '../messages/messages.ts';
import type { Spend } from '../messages/usage.ts';
import type { Mail } from './mail.ts';
import type { Mark } from './marks.ts';
import type { Session } from './session.ts';

export type Delivery = 'queue' | 'steer' | 'interrupt';

export interface QueuedPrompt {
  /** The `uuid` that its `user` event will have. */
  uuid: string;
  id?: string;
  content: Block[];
  delivery: Delivery;
}

/** What a call asks of the host: an approval or, with `kind`, its output. */
export interface ApprovalRequest {
  kind?: 'tool';
  toolUseId: string;
  name: string;
  /** `browser` or `computer`, if `name` is that of a toolset's member. */
  toolsetName?: string;
  input: unknown;
  /** The policy's reason for asking. */
  message?: string;
  /** Whom the policy asks, if not the person in the conversation. */
  assignee?: string;
  /** For a sub-agent's call: the call of this session that runs the sub-agent. */
  parentToolUseId?: string;
}

export type ApprovalAnswer =
  { approved: true; input?: unknown; output?: unknown } | { approved: false; message?: string };

export interface SessionConfig {
  model?: string;
  system?: SystemPrompt;
  /** Tools are code, so only their names are stored. */
  tools?: string[];
  params?: object;
  instructions?: string;
}

/** The tools and instructions that hold, where they are not the agent's own. */
export interface Direction {
  tools?: string[];
  /** The tools that `beforeTurn` chose, of which a playbook may offer fewer. */
  planned?: string[];
  instructions?: string;
  /** By system messages, or by the request's own fields. `refused` is the latter for good: the API took no such message. */
  via: 'history' | 'request' | 'refused';
  /** It follows the history in the next request, and joins it with the reply. */
  message?: Message;
}

/** A deliberate change of the history. */
export interface HistoryEdit {
  /** The new history: each part is a new message, or a range `[from, to)` of the old history that stays. */
  parts: (Message | [from: number, to: number])[];
  /** Where the latest request is in the new history. */
  request: number[];
  /** The size of the new history. Absent when only unsent messages changed, so the reported size still holds. */
  tokens?: number;
  /** Tools that stay removed, although the system message that removed them has gone. */
  removedTools?: string[];
}

/** Whether `continue` has anything to go on with. */
export type Work = 'open' | 'cancelled' | 'done';

/** Version 2 of the stored format. A session is the fold of its entries; `docs/reference/journal-format.md` describes them. */
export type JournalEntry =
  | { type: 'claimed'; owner: string }
  | { type: 'labelled'; owner?: string | undefined; title?: string | undefined; subAgent?: true }
  | { type: 'seeded'; messages: Message[] }
  | {
      type: 'checkpoint';
      session: Partial<Session>;
      /** Set if it only restates the records before it: where the checkpoint before it is, or 0. */
      previous?: number;
      /** The uuid of the last prompt that began a run. */
      prompt?: string | undefined;
    }
  | { type: 'configured'; uuid?: string; config: SessionConfig; keepsPrefix?: true }
  | { type: 'directed'; direction: Direction }
  | { type: 'queued'; prompt: QueuedPrompt }
  | { type: 'withdrawn'; uuid: string }
  | { type: 'delivered'; uuid: string; steered?: true }
  | { type: 'noted'; uuid: string; text: string }
  | { type: 'posted'; mail: Mail; state?: unknown }
  | { type: 'relayed'; uuid: string }
  | {
      type: 'replied';
      id?: string;
      /** One for each block. */
      uuids: string[];
      content: Block[];
      model: string;
      /** The API's stop reason, or `aborted`. */
      stopReason: string;
      /** The reported size of the conversation, this reply included. */
      tokens?: number;
      container?: Container;
    }
  | { type: 'spent'; spend: Spend }
  | { type: 'traced'; marks: Mark[] }
  | { type: 'asked'; request: ApprovalRequest }
  | { type: 'answered'; toolUseId: string; kind?: 'tool'; answer: ApprovalAnswer }
  | { type: 'started'; toolUseId: string; effect: 'idempotent' | 'write' }
  | { type: 'unstarted'; toolUseId: string }
  | { type: 'settled'; uuid: string; result: ToolResultBlock; state?: unknown; background?: true }
  | { type: 'admitted'; call: AdmittedCall }
  | { type: 'concluded'; toolUseId: string }
  | ({ type: 'moved'; from: PlaybookState['value']; byWrite?: true; command?: PlaybookCommand } & Move)
  | {
      type: 'rewound';
      uuid?: string | undefined;
      before: string;
      /** The history as it was then. */
      parts: HistoryEdit['parts'];
      session: Partial<Session>;
      /** The ids of the prompts that are gone, which can be used again. */
      freedIds: string[];
    }
  | { type: 'edited'; edit: HistoryEdit }
  | { type: 'overflowed'; model: string; window?: number; tokens?: number }
  | { type: 'proposed'; text: string; answerFrom: number }
  | { type: 'returned'; retracted: string[] }
  | { type: 'ended'; work: Work; reason?: ResultReason; error?: Failure; output?: unknown };

export type Entry<TType> = Extract<JournalEntry, { type: TType }>;
