import type { FileHandle } from 'node:fs/promises';
import { basename } from 'node:path';
import type { JournalRecord } from '../store.ts';
import { ignoring } from './disk.ts';
import { fileNameOf, HEAD_BYTES, type Line, parseLine } from './format.ts';
import { type Piece, readBytes, readPieces } from './pieces.ts';

/** A journal file that is damaged, or that a newer version wrote. */
export class JournalFileError extends Error {
  override readonly name = 'JournalFileError';
  readonly file: string;
  readonly line: number;

  constructor(file: string, line: number, reason: string) {
    super(
      `Cannot read ${file}, line ${line}: ${reason}. The file was left as it is. Repair or restore it, or upgrade agentchart if a newer version wrote it.`,
    );
    this.file = file;
    this.line = line;
  }
}

/** For `catch`: one file that cannot be read must not hide the others from a list. */
export const skipUnreadable = (error: Error): undefined =>
  error instanceof JournalFileError ? undefined : ignoring('ENOENT', 'EACCES', 'EPERM', 'ELOOP', 'EISDIR')(error);

export interface OpenFile {
  path: string;
  handle: FileHandle;
}

/** What has been read of a file: enough to go on without reading it again. */
export interface Cursor {
  offset: number;
  line: number;
  /** The number of records. */
  length: number;
  /** From the first header. A session that is deleted and made again gets another. */
  journal?: string;
  /** From the last header. */
  version?: number;
  /** The file does not end in a newline. */
  unfinished: boolean;
}

export const START: Cursor = { offset: 0, line: 1, length: 0, unfinished: false };

export interface FileState {
  size: number;
  mtimeMs: number;
  deleted: boolean;
  /** The first bytes, which tell a journal from a deleted one of the same name. */
  head: string;
  /** Differs once anyone has written to the file or replaced it. */
  stamp: string;
}

export async function stateOf({ handle }: OpenFile): Promise<FileState> {
  // Inode numbers are reused and file times are coarse, so the head is needed to tell a file from its successor.
  const [{ ino, size, ctimeMs, mtimeMs, nlink }, bytes] = await Promise.all([
    handle.stat(),
    readBytes(handle, 0, HEAD_BYTES),
  ]);
  const head = bytes.toString('latin1');
  return { size, mtimeMs, deleted: nlink === 0, head, stamp: [ino, size, ctimeMs, head].join() };
}

/** Reads on to `size`, and gives `visit` the first record for each position. The later ones lost a race. It stops before the position `to`. */
export async function scan(
  file: OpenFile,
  from: Cursor,
  size: number,
  visit: (record: JournalRecord, position: number) => void,
  to = Infinity,
): Promise<Cursor> {
  const cursor = { ...from };
  const torn: Piece[] = [];
  for await (const piece of readPieces(file.handle, from.offset, size)) {
    if (cursor.length >= to) break;
    const line = readLine(file.path, cursor, piece, torn);
    if (line.kind === 'torn') torn.push(piece);
    if (line.kind === 'header')
      Object.assign(cursor, { journal: cursor.journal ?? line.journal, version: line.version });
    if (line.kind === 'record' && line.position === cursor.length) visit(line.record, cursor.length++);
    cursor.unfinished = piece.endedBy !== '\n';
    if (piece.endedBy === '\n') cursor.line++;
    // What looks torn at the end may be a write in progress, so it is read again next time.
    if (piece.endedBy !== 'eof' || line.kind === 'record' || line.kind === 'header') cursor.offset = piece.end;
  }
  return cursor;
}

/** Reads no further than the header. */
export async function headerIn(file: OpenFile, size: number): Promise<Extract<Line, { kind: 'header' }> | undefined> {
  for await (const piece of readPieces(file.handle, 0, size)) {
    const line = readLine(file.path, START, piece, []);
    if (line.kind === 'header') return line;
  }
  return undefined;
}

function readLine(path: string, cursor: Cursor, piece: Piece, torn: readonly Piece[]): Line {
  try {
    const line = parseLine(piece, torn);
    if (line.kind === 'header' && fileNameOf(line.sessionId) !== basename(path)) {
      throw new Error(`it is the header of another session, whose file is ${fileNameOf(line.sessionId)}`);
    }
    if (line.kind !== 'record') return line;
    if (cursor.journal === undefined) throw new Error('the header before it is missing');
    if (line.position > cursor.length) {
      throw new Error(`it holds record ${line.position}, but record ${cursor.length} is missing`);
    }
    return line;
  } catch (error) {
    throw new JournalFileError(path, cursor.line, error instanceof Error ? error.message : String(error));
  }
}
