import { dirname } from 'node:path';
import { FORMAT_VERSION, type JournalRecord, SessionConflictError } from '../store.ts';
import { anchored, readNear } from './anchors.ts';
import { syncDirectory } from './disk.ts';
import { headerLine, SEAL } from './format.ts';
import { type Cursor, type OpenFile, scan, stateOf } from './scan.ts';

/** What a store remembers of a file between calls. */
export interface Known {
  cursor: Cursor;
  /** The cursor holds while the file has this stamp. */
  stamp: string;
  /** This store has synced the file's name. Whoever created it may have died before doing so. */
  nameIsDurable: boolean;
}

export interface Append {
  sessionId: string;
  position: number;
  id: string;
  line: string;
  isCheckpoint: boolean;
}

/**
 * Compare-and-append without a lock. The kernel puts `O_APPEND` writes in one order, and the first line for a position
 * holds it, so each writer reads back to learn whether it won. Nothing is ever overwritten or cut off.
 */
export async function appendTo(file: OpenFile, append: Append, known: Known | undefined): Promise<Known> {
  const { sessionId, position, id } = append;
  let holder: string | undefined;
  const findHolder = (record: JournalRecord, at: number): void => {
    if (at === position) holder = record.id;
  };

  let state = await stateOf(file);
  let cursor =
    known?.stamp === state.stamp && known.cursor.length <= position
      ? known.cursor
      : await readNear(file, state.size, position, (start) => scan(file, start, state.size, findHolder));
  const sameJournal = known?.cursor.journal !== undefined && known.cursor.journal === cursor.journal;
  const recreated = position > 0 && known?.cursor.journal !== undefined && !sameJournal;
  if (recreated || position > cursor.length) throw new SessionConflictError(sessionId);

  if (position === cursor.length) {
    await writeOnce(file, cursor, state.size, append);
    state = await stateOf(file);
    cursor = await scan(file, cursor, state.size, findHolder);
  }
  if (holder !== id || state.deleted) throw new SessionConflictError(sessionId);

  // A retry syncs as well: the first try may have failed just here.
  await file.handle.datasync();
  if (!sameJournal || !known.nameIsDurable) await syncDirectory(dirname(file.path));
  return { cursor, stamp: state.stamp, nameIsDurable: true };
}

async function writeOnce(
  { handle, path }: OpenFile,
  cursor: Cursor,
  size: number,
  { sessionId, line, isCheckpoint }: Append,
): Promise<void> {
  // A file of an earlier format gets a second header, at which a reader of that format stops.
  const header = cursor.version === FORMAT_VERSION ? '' : headerLine(sessionId, cursor.journal);
  const lead = (cursor.unfinished ? SEAL : '') + header;
  const bytes = Buffer.from(lead + (isCheckpoint ? anchored(line, size + Buffer.byteLength(lead)) : line));
  const { bytesWritten } = await handle.write(bytes);
  if (bytesWritten < bytes.length) {
    throw new Error(
      `Only ${bytesWritten} of ${bytes.length} bytes were written to ${path}. The disk may be full. Earlier records are intact, and the append can be tried again.`,
    );
  }
}
