import type { PlaybookMoveEvent } from '../contract/events.ts';
import type { Entry, JournalEntry } from './entries.ts';

export function moveEvent(entry: Entry<'moved'>, runId: string): PlaybookMoveEvent {
  const { state, byWrite: _byWrite, command: _command, ...move } = entry;
  return { ...move, type: 'playbook_move', runId, to: state.value, context: state.context };
}

/** A rewind takes a playbook back no further than this. */
export const lastMoveByWrite = (entries: readonly JournalEntry[]): Entry<'moved'> | undefined =>
  entries.findLast((entry): entry is Entry<'moved'> => entry.type === 'moved' && entry.byWrite === true);
