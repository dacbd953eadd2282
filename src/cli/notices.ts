import type { AgentEvent } from '../index.ts';
import { nameOfValue, resultText } from '../integration.ts';

const OUTCOME_LENGTH = 200;

/** One line on a recovery, a wait, a playbook's move or a late outcome, for the events that tell of one. */
export function noticeOf(event: AgentEvent): string | undefined {
  switch (event.type) {
    case 'retry':
      return `Trying again in ${(event.delayMs / 1000).toFixed(1)} s: ${event.error.message}`;
    case 'fallback':
      return event.kind === 'model'
        ? `Switching from ${event.from} to ${event.to}: ${event.error.message}`
        : 'The stream broke. Asking again without streaming';
    case 'compaction':
      return event.error
        ? `Could not shorten the history (${event.step}): ${event.error}`
        : `Shortened the history from ${event.tokensBefore} to ${event.tokensAfter} tokens (${event.step})`;
    case 'capacity_wait':
      return event.cause === 'rate_limit' ? `Waiting for room under the rate limit of ${event.model}` : undefined;
    case 'playbook_move': {
      const [from, to] = [nameOfValue(event.from), nameOfValue(event.to)];
      return from === to ? undefined : `Playbook: ${from} → ${to}, on ${event.event ?? event.cause}`;
    }
    case 'late_outcome': {
      const [line = ''] = resultText(event.content).trim().slice(0, OUTCOME_LENGTH).toWellFormed().split('\n');
      return `An earlier ${event.name} call has ${event.isError ? 'failed' : 'ended'}: ${line || '(no output)'}`;
    }
    default:
      return undefined;
  }
}
