import { constants } from 'node:os';
import type { ResultEvent, ResultReason } from '../index.ts';

export const EXIT = { completed: 0, failed: 1, usage: 2, limit: 3, refusal: 4 } as const;

/** What a shell reports for a process that the signal ended. */
export const exitCodeOfSignal = (signal: NodeJS.Signals): number => 128 + constants.signals[signal];

/** The command was not given what it needs, and has sent nothing. */
export class UsageError extends Error {}

/** For `catch`: the error is the user's to mend. */
export const asUsageError =
  (what?: string) =>
  (error: Error): never => {
    throw new UsageError(what ? `${what}: ${error.message}` : error.message);
  };

const ENDINGS: Record<ResultReason, { code: number; words: string }> = {
  completed: { code: EXIT.completed, words: '' },
  aborted_streaming: { code: exitCodeOfSignal('SIGINT'), words: 'Interrupted' },
  aborted_tools: { code: exitCodeOfSignal('SIGINT'), words: 'Interrupted' },
  max_requests: { code: EXIT.limit, words: 'Stopped at the limit of requests' },
  stopped: { code: EXIT.limit, words: 'Stopped before a turn' },
  max_turns: { code: EXIT.limit, words: 'Stopped at the limit of turns' },
  max_budget: { code: EXIT.limit, words: 'Stopped at the limit of cost' },
  max_output_tokens: { code: EXIT.limit, words: 'The reply was too long' },
  prompt_too_long: { code: EXIT.limit, words: 'The conversation does not fit the model' },
  refusal: { code: EXIT.refusal, words: 'The model refused' },
  error: { code: EXIT.failed, words: 'The run failed' },
};

export function endingOf({ reason, error, stop }: Pick<ResultEvent, 'reason' | 'error' | 'stop'>): {
  code: number;
  words: string;
} {
  const { code, words } = ENDINGS[reason];
  const why = error?.message ?? stop;
  return { code, words: why === undefined ? words : `${words}: ${why}` };
}

const STOP_SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP'] as const;

/** Only the first signal is caught, so a second one ends a process that is slow to stop. */
export function onStopSignal(stop: (signal: NodeJS.Signals) => void): void {
  const listener = (signal: NodeJS.Signals): void => {
    for (const name of STOP_SIGNALS) process.off(name, listener);
    stop(signal);
  };
  for (const name of STOP_SIGNALS) process.on(name, listener);
}
