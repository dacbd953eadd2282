import type { FileHandle } from 'node:fs/promises';

const CHUNK_BYTES = 64 * 1024;
const NEWLINE = 0x0a;
const TAB = 0x09;

/** The bytes between two separators. Every write starts with a tab, so one write never runs into the next. */
export interface Piece {
  bytes: Buffer;
  /** The offset after it and its separator. */
  end: number;
  endedBy: 'newline' | 'tab' | 'eof';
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
    for (const at of separators(chunk)) {
      const bytes = Buffer.concat([...parts, chunk.subarray(from, at)]);
      parts = [];
      from = at + 1;
      yield { bytes, end: offset + from, endedBy: chunk[at] === NEWLINE ? 'newline' : 'tab' };
    }
    parts.push(chunk.subarray(from));
    offset += chunk.length;
  }
  const bytes = Buffer.concat(parts);
  if (bytes.length > 0) yield { bytes, end: offset, endedBy: 'eof' };
}

function separators(chunk: Buffer): number[] {
  const found: number[] = [];
  for (const byte of [NEWLINE, TAB]) {
    for (let at = chunk.indexOf(byte); at >= 0; at = chunk.indexOf(byte, at + 1)) found.push(at);
  }
  return found.sort((a, b) => a - b);
}
