import { storedJournal } from '../environment/stored.ts';
import { EVERY_COMMAND } from './commands.ts';

const ended = (work, reason, more) => ({ stopReason: 'end_turn', ended: { work, reason, ...more } });

const completed = ended('done', 'completed', { output: 'json' });
const failed = ended('cancelled', 'error', { error: { kind: 'hook', message: 'hook' } });
const cancelled = { ended: { work: 'cancelled', reason: 'aborted_streaming' } };

const JOURNALS = {
  nothing: { isEmpty: true },
  'no reply': {},
  'a request': { calls: [{ name: 'ask', requested: true }] },
  'a lost background call': { calls: [{ name: 'scan', settled: true }] },
  'an answer to review': { stopReason: 'end_turn', proposed: true },
  'a handover': { ended: { work: 'open', reason: 'aborted_streaming' } },
  'a completed run': completed,
  'a failed run': failed,
  'a cancelled run': cancelled,
  'a prompt behind a completed run': { ...completed, waiting: true },
  'a prompt behind a limit': { ...ended('cancelled', 'stopped'), waiting: true },
  'a prompt behind a failure': { ...failed, waiting: true },
  'a prompt behind a cancel': { ...cancelled, waiting: true },
};

const restored = (name, stored, more) => ({
  name,
  stored,
  restore: { wasRunning: true },
  opening: [],
  explore: { loadSession: ['store fails'], recallOutput: ['throws'] },
  ...more,
});

/** An actor that a host has restored from a snapshot, which may be older than the journal. */
export const restores = [
  ...Object.entries(JOURNALS).flatMap(([what, stored]) => [
    restored(`restored while running, with ${what}`, stored),
    restored(`restored at rest, with ${what}`, stored, { restore: { wasRunning: false } }),
  ]),
  restored('restored with no store, from the journal in the snapshot', JOURNALS['a request'], {
    settings: { hasStore: false },
    restore: { wasRunning: true, journal: storedJournal(JOURNALS['a request']) },
    commands: ['respond'],
  }),
  restored('held work while a result is recalled', JOURNALS['a prompt behind a cancel'], {
    commands: ['continue', 'withdraw'],
  }),
  restored('every command while a result is recalled', completed, {
    explore: { recallOutput: ['throws'], 'after closeWait': ['fires'] },
    commands: EVERY_COMMAND,
  }),
  restored('a result that is never recalled, or not at once', completed, {
    explore: { recallOutput: ['throws'], 'after closeWait': ['fires'] },
    commands: ['prompt', 'withdraw', 'cancel', 'close'],
    detours: 2,
  }),
  restored(
    'restored behind a configure that makes the tools',
    { ...completed, unsent: [{ type: 'configure', model: 'tooled', tools: ['read'] }] },
    { settings: { hasToolsFactory: true } },
  ),
];
