import { isMarkedImmutable } from './immutable.ts';

/** Items are joined in runs of this many, so that a long history is a few buffers and is not copied for each request. */
const RUN_LENGTH = 16;

/** The JSON of each item, with the comma that goes before it, and of each run, under its first item. */
interface JsonCache {
  items: WeakMap<object, Buffer>;
  runs: WeakMap<object, { items: readonly object[]; bytes: Buffer }>;
}

// Held weakly as a whole, or every idle session would keep its history twice. A full collection costs each active
// session one ordinary serialisation.
let heldCache: WeakRef<JsonCache> | undefined;

function currentCache(): JsonCache {
  let cache = heldCache?.deref();
  if (!cache) heldCache = new WeakRef((cache = { items: new WeakMap(), runs: new WeakMap() }));
  return cache;
}

function itemBytes(item: object, cache: JsonCache): Buffer {
  let bytes = cache.items.get(item);
  if (!bytes) cache.items.set(item, (bytes = Buffer.from(`,${JSON.stringify(item)}`)));
  return bytes;
}

function runBytes(first: object, items: readonly object[], cache: JsonCache): Buffer {
  const known = cache.runs.get(first);
  if (known?.items.every((item, at) => item === items[at])) return known.bytes;
  const bytes = Buffer.concat(items.map((item) => itemBytes(item, cache)));
  let start = 0;
  for (const item of items) {
    cache.items.set(item, bytes.subarray(start, (start += itemBytes(item, cache).length)));
  }
  cache.runs.set(first, { items, bytes });
  return bytes;
}

export function hasImmutableField(body: unknown): body is object {
  return typeof body === 'object' && body !== null && isPlain(body) && Object.values(body).some(isMarkedImmutable);
}

const isPlain = (body: object): boolean => Object.getPrototypeOf(body) === Object.prototype;

/** The bytes of `JSON.stringify(body)`, without serialising again the items of arrays marked immutable. */
export class JsonBody {
  readonly parts: Buffer[] = [];
  /** Small pieces, which are joined into one part. */
  #pieces: Buffer[] = [];

  constructor(body: object) {
    const cache = currentCache();
    let text = '{';
    let comma = '';
    for (const [key, value] of Object.entries(body)) {
      if (isMarkedImmutable(value)) {
        this.#pieces.push(Buffer.from(`${text}${comma}${JSON.stringify(key)}:[`));
        this.#addItems(value, cache);
        text = ']';
      } else {
        const json: string | undefined = JSON.stringify(value);
        if (json === undefined) continue;
        text += `${comma}${JSON.stringify(key)}:${json}`;
      }
      comma = ',';
    }
    this.#pieces.push(Buffer.from(`${text}}`));
    this.#joinPieces();
  }

  #addItems(items: readonly object[], cache: JsonCache): void {
    let at = 0;
    for (let item = items[0]; item; item = items[at]) {
      const isRun = at + RUN_LENGTH <= items.length;
      const bytes = isRun ? runBytes(item, items.slice(at, at + RUN_LENGTH), cache) : itemBytes(item, cache);
      if (isRun) this.#joinPieces();
      (isRun ? this.parts : this.#pieces).push(at === 0 ? bytes.subarray(1) : bytes);
      at += isRun ? RUN_LENGTH : 1;
    }
  }

  #joinPieces(): void {
    if (this.#pieces.length > 0) this.parts.push(Buffer.concat(this.#pieces.splice(0)));
  }
}
