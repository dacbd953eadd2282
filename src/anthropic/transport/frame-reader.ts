import { readDeltaRun } from './delta-run.ts';

const LINE_FEED = 10;
const CARRIAGE_RETURN = 13;
const EVENT = 'event: ';
const DATA = 'data: ';
const DELTA = 'event: content_block_delta';

/** No whole frame is left. */
export const NEEDS_BYTES = Symbol('needs bytes');
/** The next frame is an error, or is not in the usual form. It stays unread. */
export const UNUSUAL = Symbol('unusual');

/** Reads server-sent events in the one form that the API writes: an `event` line, a `data` line and a blank line. */
export class FrameReader {
  /** Whole lines, read up to `#position`. */
  #text = '';
  #position = 0;
  /** The bytes after the last line feed, which may end inside a character. */
  #tail: Buffer[] = [];
  #sawCarriageReturn = false;

  readonly #joinsDeltas: boolean;

  constructor(joinsDeltas: boolean) {
    this.#joinsDeltas = joinsDeltas;
  }

  add(bytes: Buffer): void {
    this.#sawCarriageReturn ||= bytes.includes(CARRIAGE_RETURN);
    const end = bytes[bytes.length - 1] === LINE_FEED ? bytes.length : bytes.lastIndexOf(LINE_FEED) + 1;
    if (end > 0) {
      const lines =
        this.#tail.length === 0
          ? bytes.toString('utf8', 0, end)
          : Buffer.concat([...this.#tail.splice(0), bytes.subarray(0, end)]).toString();
      this.#text = this.#text.slice(this.#position) + lines;
      this.#position = 0;
    }
    if (end < bytes.length) this.#tail.push(bytes.subarray(end));
  }

  /** The parsed data of the next event that is not a ping, `NEEDS_BYTES` or `UNUSUAL`. */
  read(): unknown {
    if (this.#sawCarriageReturn) return UNUSUAL;
    const text = this.#text;
    while (this.#position < text.length) {
      const start = this.#position;
      if (!text.startsWith(EVENT, start)) return UNUSUAL;
      const dataStart = text.indexOf('\n', start) + 1;
      if (dataStart === text.length) break;
      if (!text.startsWith(DATA, dataStart)) return UNUSUAL;
      const blank = text.indexOf('\n', dataStart) + 1;
      if (blank === text.length) break;
      const name = text.slice(start + EVENT.length, dataStart - 1);
      if (text.charCodeAt(blank) !== LINE_FEED || name === 'error') return UNUSUAL;

      const run = this.#joinsDeltas && text.startsWith(DELTA, blank + 1) ? readDeltaRun(text, start) : undefined;
      const event = name === 'ping' ? undefined : parse(run?.json ?? text.slice(dataStart + DATA.length, blank - 1));
      if (event !== UNUSUAL) this.#position = run?.end ?? blank + 1;
      if (event !== undefined) return event;
    }
    return NEEDS_BYTES;
  }

  unread(): Buffer {
    return Buffer.concat([Buffer.from(this.#text.slice(this.#position)), ...this.#tail]);
  }
}

function parse(json: string): unknown {
  try {
    return JSON.parse(json);
  } catch {
    return UNUSUAL;
  }
}
