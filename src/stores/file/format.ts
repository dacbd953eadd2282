import { createHash, randomUUID } from 'node:crypto';
import { isRecord } from '../../../machines/messages/messages.ts';
import { checkRecord } from '../check-record.ts';
import { FORMAT_VERSION, type JournalRecord } from '../store.ts';
import type { Piece } from './pieces.ts';

export type Line =
  | { kind: 'blank' | 'torn' }
  | { kind: 'header'; version: number; sessionId: string; journal: string }
  | { kind: 'record'; position: number; record: JournalRecord };

/** JSON escapes lone surrogates, which UTF-8 would turn into one and the same character. */
export const hashOf = (sessionId: string): string =>
  createHash('sha256').update(JSON.stringify(sessionId)).digest('hex');

/** The hash keeps ids apart; the words before it are for whoever looks at the directory. */
export const fileNameOf = (sessionId: string): string =>
  `${sessionId.slice(0, 36).replace(/[^A-Za-z0-9]/g, '_')}_${hashOf(sessionId)}.jsonl`;

export const isJournalName = (name: string): boolean => /^\w*_[\da-f]{64}\.jsonl$/.test(name);

export const hashIn = (name: string): string => name.slice(name.lastIndexOf('_') + 1, -'.jsonl'.length);

/** JSON text holds no raw tab, so this mark shows where an unfinished write stopped, whoever writes next. */
const lineOf = (value: unknown): string => `\t${JSON.stringify(value)}\n`;

/** Ends an unfinished line, so that other JSON Lines readers find the next record on a line of its own. */
export const SEAL = '\t\n';

/** The first bytes of a file that are sure to reach into its header's random `journal`. */
export const HEAD_BYTES = 64;

export const headerLine = (sessionId: string, journal: string = randomUUID()): string =>
  lineOf({ agentchart: FORMAT_VERSION, journal, sessionId });

/** Throws for a record that would not load again, since one such line would make the whole journal unreadable. */
export function recordLine(position: number, { id, time, entries }: JournalRecord): string {
  const line = lineOf({ position, id, time, entries });
  checkRecord(JSON.parse(line));
  return line;
}

const utf8 = new TextDecoder('utf-8', { fatal: true });

const BLANK = Symbol();
const NOT_JSON = Symbol();

function valueOf(bytes: Buffer): unknown {
  try {
    const text = utf8.decode(bytes);
    return text.trim() === '' ? BLANK : JSON.parse(text);
  } catch {
    return NOT_JSON;
  }
}

/** Node sends the rest of a short write after it, and another writer's line can land between the two. */
const isRestOf = (torn: Piece, { bytes, end }: Piece): boolean =>
  torn.end < end - bytes.length - 1 && isRecord(valueOf(Buffer.concat([torn.bytes, bytes])));

/** Throws the reason if the piece is damaged. `torn` holds the torn pieces before it. */
export function parseLine(piece: Piece, torn: readonly Piece[]): Line {
  const value = valueOf(piece.bytes);
  if (value === BLANK) return { kind: 'blank' };
  if (value === NOT_JSON) {
    // The line end is a write's last byte, so what has one was written whole.
    if (piece.endedBy === '\t' || piece.endedBy === 'eof') return { kind: 'torn' };
    if (torn.some((start) => isRestOf(start, piece))) return { kind: 'blank' };
    throw new Error('it is not JSON in UTF-8');
  }
  if (!isRecord(value)) throw new Error('it is not a record');
  if ('agentchart' in value) return parseHeader(value);
  const { position } = value;
  if (typeof position !== 'number' || !Number.isInteger(position) || position < 0) {
    throw new Error('it is not a record: it has no position');
  }
  checkRecord(value);
  const { id, time, entries } = value;
  return { kind: 'record', position, record: { id, ...(time !== undefined && { time }), entries } };
}

function parseHeader({ agentchart: version, journal, sessionId }: Record<string, unknown>): Line {
  if (typeof version === 'number' && version > FORMAT_VERSION) {
    throw new Error(`it has format version ${version}, and this agentchart reads version ${FORMAT_VERSION}`);
  }
  if ((version !== 1 && version !== FORMAT_VERSION) || typeof journal !== 'string' || typeof sessionId !== 'string') {
    throw new Error('it is not a valid header');
  }
  return { kind: 'header', version, sessionId, journal };
}
