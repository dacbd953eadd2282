import type { ApprovalAnswer, ApprovalRequest, JournalEntry } from './entries.ts';
import type { ToolResultBlock, ToolUseBlock } from '../messages/messages.ts';

export interface StoredCall {
  call: ToolUseBlock;
  /** Set once a call that is no read has been recorded as started. */
  started?: 'idempotent' | 'write' | undefined;
  settled?: { uuid: string; result: ToolResultBlock };
}

export interface StoredApproval {
  request: ApprovalRequest;
  answer?: ApprovalAnswer;
}

/** The calls of the last reply, for as long as one of them has no result. */
export interface Round {
  calls: readonly StoredCall[];
  approvals: readonly StoredApproval[];
}

export type RoundEntry = Extract<JournalEntry, { type: 'asked' | 'answered' | 'started' | 'unstarted' | 'settled' }>;

const changeCall = (round: Round, id: string, change: Partial<StoredCall>): Round => ({
  ...round,
  calls: round.calls.map((stored) => (stored.call.id === id ? { ...stored, ...change } : stored)),
});

/** A call can need an approval and then its output, so the kind is part of what names a request. */
export type RequestKey = Pick<ApprovalRequest, 'toolUseId' | 'kind'>;

export const isSameRequest = (a: RequestKey, b: RequestKey): boolean =>
  a.toolUseId === b.toolUseId && a.kind === b.kind;

export const approvalOf = (round: Round | undefined, key: RequestKey): StoredApproval | undefined =>
  round?.approvals.find(({ request }) => isSameRequest(request, key));

export function applyToRound(round: Round, entry: RoundEntry): Round {
  switch (entry.type) {
    case 'asked':
      if (approvalOf(round, entry.request)) return round;
      return { ...round, approvals: [...round.approvals, { request: entry.request }] };
    case 'answered':
      return {
        ...round,
        approvals: round.approvals.map((approval) =>
          isSameRequest(approval.request, entry) ? { ...approval, answer: entry.answer } : approval,
        ),
      };
    case 'started':
      return changeCall(round, entry.toolUseId, { started: entry.effect });
    case 'unstarted':
      return changeCall(round, entry.toolUseId, { started: undefined });
    case 'settled':
      return changeCall(round, entry.result.tool_use_id, { settled: { uuid: entry.uuid, result: entry.result } });
  }
}

export const editIn = (answer: ApprovalAnswer | undefined): { input: unknown } | undefined =>
  answer?.approved && answer.input !== undefined ? { input: answer.input } : undefined;

/** The call of this session that waits for the answer. */
export const waitingCallId = (request: ApprovalRequest): string => request.parentToolUseId ?? request.toolUseId;

export function openRequests(round: Round | undefined): ApprovalRequest[] {
  const isOpen = (id: string): boolean | undefined =>
    round?.calls.some(({ call, settled }) => call.id === id && !settled);
  return (round?.approvals ?? [])
    .filter(({ request, answer }) => !answer && isOpen(waitingCallId(request)))
    .map(({ request }) => request);
}

/** Results are announced in call order, so those from the first open call on have not been announced yet. */
export const unannouncedCalls = (round: Round): StoredCall[] =>
  round.calls.slice(round.calls.findIndex(({ settled }) => !settled));
