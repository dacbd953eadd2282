import type { AgentEvent } from '../index.ts';

/** One line on a recovery, for the events that tell of one. */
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
    default:
      return undefined;
  }
}
