import { error } from '../contract/effect.ts';
import type { ResultReason } from '../contract/result-reason.ts';

/** Transitions that several states share. */

export const endAs = (params: ResultReason): { type: 'endAs'; params: ResultReason } => ({ type: 'endAs', params });

export const noteError = { type: 'noteError', params: error } as const;

export const fails = { target: '#releasing', actions: noteError } as const;

export const defers = { actions: 'defer' } as const;

export const refusesInvalid = { guard: 'isInvalid', actions: 'refuseCommand' } as const;

export const ignoresRepeated = { guard: 'isRepeated', actions: 'tellRepeated' } as const;

export const ignoresStale = { description: 'No such request is open', guard: 'answersNothing' } as const;

export const waitsForRewind = { guard: 'rewindWaits', ...defers } as const;

export const queuesPrompt = { actions: ['enqueuePrompt', 'releaseQueue'] } as const;

/** A summary or a probe has ended early, for a reason that ends the run. */
export const asideFails = [
  { guard: 'isStopping', target: '#finishing', actions: endAs('aborted_streaming') },
  { guard: { type: 'failedWith', params: 'store' }, target: '#releasing' },
] as const;

/** Tool names can be checked only once a factory has made the tools. A later `configure` waits behind them. */
export const waitsForTools = { guard: 'waitsForTools', ...defers } as const;

/** A turn has results to synthesise before it ends, so it is told to stop, and is waited for. */
export const stopsTurn = {
  'run.stop': { actions: 'abortTurn' },
  'store.failed': { actions: ['noteStoreFailure', 'abortTurn'] },
} as const;
