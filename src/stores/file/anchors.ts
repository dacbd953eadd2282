import { FORMAT_VERSION } from '../store.ts';
import { readBytes, readPieces } from './pieces.ts';
import { type Cursor, headerIn, JournalFileError, type OpenFile, START } from './scan.ts';

/**
 * A checkpoint's line says at which offset its writer expected it. If it is there, nothing came between the writer's
 * reading and its write. So it holds its position, and a reader can begin there.
 */
interface Anchor {
  offset: number;
  position: number;
}

/** With the format in it, no reader begins behind the header of a format that it does not know. */
const MARK = `\t{"format":${FORMAT_VERSION},"offset":`;
const FIELDS = /^(\d+),"position":(\d+),/;
const HEAD_BYTES = 96;
const CHUNK_BYTES = 256 * 1024;

export const anchored = (line: string, offset: number): string => `${MARK}${offset},${line.slice('\t{'.length)}`;

async function isWhole({ handle }: OpenFile, offset: number, size: number): Promise<boolean> {
  const { value } = await readPieces(handle, offset + 1, size).next();
  return value?.endedBy === '\n';
}

/** The last anchor whose position is at most `latest`. */
export async function lastAnchor(file: OpenFile, size: number, latest: number): Promise<Anchor | undefined> {
  for (let end = size; end > 0; end -= CHUNK_BYTES) {
    const start = Math.max(0, end - CHUNK_BYTES);
    const chunk = await readBytes(file.handle, start, Math.min(size, end + HEAD_BYTES) - start);
    for (let at = end - start; at > 0; ) {
      at = chunk.lastIndexOf('\t', at - 1);
      const head = at < 0 ? '' : chunk.toString('latin1', at, at + HEAD_BYTES);
      const [, offset, position] = (head.startsWith(MARK) && FIELDS.exec(head.slice(MARK.length))) || [];
      const anchor = { offset: Number(offset), position: Number(position) };
      if (anchor.offset === start + at && anchor.position <= latest && (await isWhole(file, anchor.offset, size)))
        return anchor;
    }
  }
  return undefined;
}

/** Calls `read` with the latest start from which it will pass `position`. */
export async function readNear<T>(
  file: OpenFile,
  size: number,
  position: number,
  read: (start: Cursor) => Promise<T>,
): Promise<T> {
  const anchor = position > 0 ? await lastAnchor(file, size, position) : undefined;
  const header = anchor && (await headerIn(file, size));
  if (!anchor || !header) return read(START);
  const { offset, position: length } = anchor;
  try {
    return await read({ ...START, offset, length, journal: header.journal, version: FORMAT_VERSION });
  } catch (error) {
    if (!(error instanceof JournalFileError)) throw error;
    // Only a reading from the start can name the line.
    return read(START);
  }
}
