import { isMarkedImmutable } from './immutable.ts';

type JsonCache = WeakMap<object, Buffer>;

// Held weakly as a whole, or every idle session would keep its history twice. A full collection costs each active
// session one ordinary serialisation.
let heldCache: WeakRef<JsonCache> | undefined;

function currentCache(): JsonCache {
  let cache = heldCache?.deref();
  if (!cache) heldCache = new WeakRef((cache = new WeakMap()));
  return cache;
}

/** The item's JSON with the comma that goes before it. */
function itemBytes(item: object, cache: JsonCache): Buffer {
  let bytes = cache.get(item);
  if (!bytes) cache.set(item, (bytes = Buffer.from(`,${JSON.stringify(item)}`)));
  return bytes;
}

export function hasImmutableField(body: unknown): body is object {
  return typeof body === 'object' && body !== null && isPlain(body) && Object.values(body).some(isMarkedImmutable);
}

const isPlain = (body: object): boolean => Object.getPrototypeOf(body) === Object.prototype;

/** The bytes of `JSON.stringify(body)`, without serialising again the items of arrays marked immutable. */
export function encodeJsonBody(body: object): Buffer<ArrayBuffer> {
  const cache = currentCache();
  const parts: Buffer[] = [];
  let text = '{';
  let comma = '';
  for (const [key, value] of Object.entries(body)) {
    if (isMarkedImmutable(value)) {
      parts.push(Buffer.from(`${text}${comma}${JSON.stringify(key)}:[`));
      value.forEach((item, index) => {
        const bytes = itemBytes(item, cache);
        parts.push(index === 0 ? bytes.subarray(1) : bytes);
      });
      text = ']';
    } else {
      const json: string | undefined = JSON.stringify(value);
      if (json === undefined) continue;
      text += `${comma}${JSON.stringify(key)}:${json}`;
    }
    comma = ',';
  }
  parts.push(Buffer.from(`${text}}`));
  return Buffer.concat(parts);
}
