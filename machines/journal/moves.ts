import type { PlaybookMoveEvent } from '../contract/events.ts';
import type { Entry } from './entries.ts';

export function moveEvent(entry: Entry<'moved'>, runId: string): PlaybookMoveEvent {
  const { state, byWrite: _byWrite, command: _command, ...move } = entry;
  return { ...move, type: 'playbook_move', runId, to: state.value, context: state.context };
}
