import { isToolUse, type Message, type ResultContent, userText } from '../messages/messages.ts';

/** What a call came to after the model had been given a result for it: one in the background, or a write that would not stop. */
export interface LateOutcome {
  toolUseId: string;
  name: string;
  content: ResultContent;
  isError: boolean;
  /** The model has been told that the outcome is unknown, and may be about to repeat the write. */
  wasGivenUp?: true;
}

/** Something that the model is to be told before a later request. */
export type Mail = {
  uuid: string;
  /** A rewind posted it. The next one works out anew what there is to tell. */
  byRewind?: true;
} & ({ note: string } | { outcome: LateOutcome });

const OUTCOME_CALL = 'late_outcome';

/** A call has only one result, so a late outcome answers a call that the loop makes. It is still a tool's text, not the user's. */
export function messagesOf(mail: Mail): Message[] {
  if ('note' in mail) return [userText(`[Note, not from the user] ${mail.note}`)];
  const { toolUseId, name, content, isError } = mail.outcome;
  const id = `${OUTCOME_CALL}_${mail.uuid.replaceAll('-', '')}`;
  return [
    {
      role: 'assistant',
      content: [{ type: 'tool_use', id, name: OUTCOME_CALL, input: { tool: name, tool_use_id: toolUseId } }],
    },
    { role: 'user', content: [{ type: 'tool_result', tool_use_id: id, content, ...(isError && { is_error: true }) }] },
  ];
}

/** The model wrote it. */
export const isReply = ({ role, content: [first] }: Message): boolean =>
  role === 'assistant' && !(first && isToolUse(first) && first.id.startsWith(OUTCOME_CALL));
