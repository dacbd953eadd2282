import type { FileHandle } from 'node:fs/promises';

const CHUNK_BYTES = 64 * 1024;
const SEPARATORS = ['\n', '\r', '\t'] as const;

type Separator = (typeof SEPARATORS)[number];

/** The bytes between two separators. Every write starts with a tab, so one write never runs into the next. */
export interface Piece {
  bytes: Buffer;
  /** The offset after it and its separator. */
  end: number;
  endedBy: Separator | 'eof';
}

export async function readBytes(handle: FileHandle, start: number, length: number): Promise<Buffer> {
  const { buffer, bytesRead } = await handle.read(Buffer.allocUnsafe(length), 0, length, start);
  return buffer.subarray(0, bytesRead);
}

/** Splits `[start, end)` of a file, holding one piece at a time. */
export async function* readPieces(handle: FileHandle, start: number, end: number): AsyncGenerator<Piece> {
  let parts: Buffer[] = [];
  let offset = start;
  while (offset < end) {
    const chunk = await readBytes(handle, offset, Math.min(CHUNK_BYTES, end - offset));
    if (chunk.length === 0) break;
    let from = 0;
    for (const [at, endedBy] of separators(chunk)) {
      const bytes = Buffer.concat([...parts, chunk.subarray(from, at)]);
      parts = [];
      from = at + 1;
      yield { bytes, end: offset + from, endedBy };
    }
    parts.push(chunk.subarray(from));
    offset += chunk.length;
  }
  const bytes = Buffer.concat(parts);
  if (bytes.length > 0) yield { bytes, end: offset, endedBy: 'eof' };
}

function separators(chunk: Buffer): [at: number, Separator][] {
  const found: [number, Separator][] = [];
  for (const byte of SEPARATORS) {
    for (let at = chunk.indexOf(byte); at >= 0; at = chunk.indexOf(byte, at + 1)) found.push([at, byte]);
  }
  return found.sort(([a], [b]) => a - b);
}
