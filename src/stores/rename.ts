import { openJournal } from './open-journal.ts';
import { isConflict, newRecord, type SessionStore, UnknownSessionError } from './store.ts';

const LONGEST_TITLE = 200;

/** Sets the title that `listSessions` gives. An actor that has the session goes on undisturbed. */
export async function renameSession(store: SessionStore, sessionId: string, title: string): Promise<void> {
  const text = typeof title === 'string' ? title.trim() : '';
  if (text === '' || text.length > LONGEST_TITLE) {
    throw new TypeError(`title must be a string of 1 to ${LONGEST_TITLE} characters, not all of them spaces.`);
  }
  const record = newRecord([{ type: 'labelled', title: text }]);
  const { generation, from, records } = await openJournal(store, sessionId);
  let position = from;
  // After a conflict, a journal that has not grown was deleted.
  for (let passed = records.length; passed > 0; passed = (await store.load(sessionId, position)).length) {
    position += passed;
    try {
      return await store.append(sessionId, position, record, generation);
    } catch (error) {
      if (!isConflict(error)) throw error;
    }
  }
  throw new UnknownSessionError(sessionId, 'rename');
}
