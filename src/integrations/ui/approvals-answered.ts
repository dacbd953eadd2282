import { isRecord } from '../../integration.ts';

interface Shown {
  metadata?: unknown;
  parts: readonly { type: string; toolCallId?: unknown; state?: unknown }[];
}

const ANSWERED: Record<string, unknown[]> = {
  approval: ['approval-responded'],
  output: ['output-available', 'output-error'],
};

function isAnswered({ metadata, parts }: Shown): boolean {
  const waiting: unknown[] = isRecord(metadata) && Array.isArray(metadata.waiting) ? metadata.waiting : [];
  const own = waiting.filter(isRecord).filter((wait) => wait.for !== 'assignee');
  const hasAnswer = (wait: Record<string, unknown>): boolean =>
    parts.some(
      ({ toolCallId, state }) => toolCallId === wait.toolCallId && ANSWERED[String(wait.for)]?.includes(state),
    );
  return own.length > 0 && own.every(hasAnswer);
}

/**
 * For `useChat`'s `sendAutomaticallyWhen`: the visitor has given every approval and output that the reply waits for. The
 * AI SDK's own tests also wait for the step's other calls, which never end while they wait behind the one that asks.
 */
export function approvalsAnswered({ messages }: { messages: readonly Shown[] }): boolean {
  const last = messages.at(-1);
  return last !== undefined && isAnswered(last);
}
