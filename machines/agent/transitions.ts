import { error } from '../contract/effect.ts';

/** Transitions that several states share. */

export const fails = { target: '#finishing', actions: { type: 'releaseError', params: error } } as const;

export const refusesInvalid = { guard: 'isInvalid', actions: 'refuseCommand' } as const;

export const ignoresRepeated = { guard: 'isRepeated' } as const;

/** A turn has results to synthesise before it ends, so it is told to stop, and is waited for. */
export const stopsTurn = {
  abort: { actions: ['noteStop', 'abortTurn'] },
  close: { actions: ['noteStop', 'abortTurn'] },
  prompt: [
    refusesInvalid,
    ignoresRepeated,
    { guard: 'interrupts', actions: ['enqueuePrompt', 'noteStop', 'abortTurn'] },
    { actions: 'enqueuePrompt' },
  ],
  'store.failed': { actions: ['noteStoreFailure', 'abortTurn'] },
} as const;
