import { MAX_DEPTH, TOO_DEEP } from '../../machines/messages/depth.ts';

/** Bytes as such. Other typed arrays hold numbers. */
export function bytesOf(value: unknown): Uint8Array | undefined {
  if (value instanceof Uint8Array) return value;
  if (value instanceof DataView) return new Uint8Array(value.buffer, value.byteOffset, value.byteLength);
  return value instanceof ArrayBuffer ? new Uint8Array(value) : undefined;
}

/** The text that the bytes spell, if they are UTF-8 with no control characters but those of a terminal. */
export function textIn(bytes: Uint8Array): string | undefined {
  if (bytes.some((byte) => byte < 7 || (byte > 13 && byte < 27))) return undefined;
  try {
    return new TextDecoder('utf-8', { fatal: true }).decode(bytes);
  } catch {
    return undefined;
  }
}

const methodOf = (value: object, key: PropertyKey): unknown => {
  const method: unknown = Reflect.get(value, key);
  return typeof method === 'function' ? method : undefined;
};

/** The same data as a built-in's in a form that JSON keeps, or the value itself. */
function simpler(value: object): unknown {
  const bytes = bytesOf(value);
  if (bytes) return textIn(bytes) ?? { base64: bytes.toBase64() };
  if (value instanceof Map || value instanceof Headers || value instanceof URLSearchParams) {
    const pairs: [unknown, unknown][] = [...value];
    const names = new Set(pairs.map(([key]) => key).filter((key) => typeof key === 'string'));
    return names.size === pairs.length ? Object.fromEntries(pairs) : pairs;
  }
  if (value instanceof Set || ArrayBuffer.isView(value)) return Array.from<unknown>(Object(value));
  if (value instanceof RegExp || (value instanceof Date && Number.isNaN(value.getTime()))) return String(value);
  if (value instanceof String || value instanceof Number || value instanceof Boolean) return value.valueOf();
  if (!(value instanceof Error)) return value;
  // The objects on an error often hold a whole request, keys included.
  const { name, message, cause } = value;
  return {
    name,
    message,
    ...Object.fromEntries(Object.entries(value).filter(([, field]) => typeof field !== 'object')),
    cause: cause instanceof Error ? cause : undefined,
    errors: value instanceof AggregateError ? value.errors : undefined,
  };
}

/** A class of its own makes an object more than a record, whichever realm it is from. */
const isInstance = (value: object): boolean =>
  Object.getPrototypeOf(Object.getPrototypeOf(value) ?? Object.prototype) !== null;

/** Reading these takes time or uses them up, and might never end. */
const mustBeRead = (value: object): boolean =>
  value instanceof Blob ||
  value instanceof Response ||
  Boolean(methodOf(value, 'next') && methodOf(value, Symbol.iterator)) ||
  ['then', 'pipe', Symbol.asyncIterator].some((key) => methodOf(value, key));

class Conversion {
  readonly #path: (string | number)[] = [];
  readonly #above = new Set<object>();

  of(value: unknown, isOwnForm = false): unknown {
    if (typeof value === 'string') return value.toWellFormed();
    if (typeof value === 'number') return Number.isFinite(value) ? value : String(value);
    if (typeof value === 'bigint' || typeof value === 'symbol') return value.toString();
    if (typeof value === 'function') throw this.#refusal('is a function');
    if (typeof value !== 'object' || value === null) return value;
    if (this.#above.has(value)) throw this.#refusal('contains itself');
    if (this.#path.length >= MAX_DEPTH) throw new Error(`it ${TOO_DEEP}`);
    this.#above.add(value);
    const plain = this.#ofObject(value, isOwnForm);
    this.#above.delete(value);
    return plain;
  }

  #ofObject(value: object, isOwnForm: boolean): unknown {
    const toJson = isOwnForm ? undefined : methodOf(value, 'toJSON');
    let form = isInstance(value) ? simpler(value) : value;
    if (form === value && typeof toJson === 'function') form = toJson.call(value);
    if (form !== value) return this.of(form, true);
    if (Array.isArray(value)) return Array.from(value, (item, at) => this.#at(at, item) ?? null);

    const kind = (): string => `${value.constructor?.name || Object.prototype.toString.call(value).slice(8, -1)}`;
    if (mustBeRead(value)) throw this.#refusal(`is an unread ${kind()}. The tool must read it and return the data`);
    const own = Object.entries(value);
    const fields = own.filter(([, field]) => typeof field !== 'function');
    if (fields.length === 0 && (own.length > 0 || isInstance(value)))
      throw this.#refusal(`is an instance of ${kind()} with no public data`);
    return Object.fromEntries(
      fields
        .filter(([, field]) => field !== undefined)
        .map(([key, field]) => [key.toWellFormed(), this.#at(key, field)]),
    );
  }

  #at(key: string | number, value: unknown): unknown {
    this.#path.push(key);
    const plain = this.of(value);
    this.#path.pop();
    return plain;
  }

  #refusal(problem: string): Error {
    return new Error(`${this.#path.join('.') || 'it'} ${problem}`);
  }
}

/** A copy that JSON carries whole. Throws, and names the place, where JSON would lose data in silence. */
export const toPlainData = (value: unknown): unknown => new Conversion().of(value);
