import type { Phase } from '../contract/phase.ts';

/** What several states of the turn share. */

export const report = (params: Phase): { type: 'report'; params: Phase } => ({ type: 'report', params });

/** Results go out in call order. A call that was taken out of the reply is tombstoned once its own has gone. */
export const publish = ['publishResults', 'buryRetractedCalls'] as const;

export const relaysReports = {
  'call.entry': { actions: 'relayEntry' },
  'call.progress': { actions: 'relayProgress' },
} as const;
