import { ConfigurationError } from '../../index.ts';
import { isRecord, type JsonSchema, refusedInputNames } from '../../integration.ts';

const LONGEST_NAME = 64;
const HASH_BYTES = 5;

/** With no `__` in a prefix and no `_` at its end, two servers' names cannot meet. */
export function checkPrefix(prefix: string | undefined): void {
  if (prefix === undefined || (prefix.length <= 32 && /^[a-z\d-]+(_[a-z\d-]+)*$/i.test(prefix))) return;
  throw new ConfigurationError(
    `prefix must be 1 to 32 letters, digits or "-", with single "_" between them, and ${JSON.stringify(prefix)} is not`,
  );
}

/**
 * Stored calls and the host's policies hold these names, so each depends on nothing but its own tool. One that has to be
 * changed ends in a hash of the original, which keeps `a.b` apart from `a/b` and `a_b`.
 */
export async function safeName(own: string, prefix: string | undefined): Promise<string> {
  const name = prefix === undefined ? own : `${prefix}__${own}`;
  const safe = name.replace(/[^\w-]/g, '_');
  if (safe === name && name !== '' && name.length <= LONGEST_NAME) return name;
  const digest = await crypto.subtle.digest('SHA-256', new TextEncoder().encode(own));
  const hash = Array.from(new Uint8Array(digest, 0, HASH_BYTES), (byte) => byte.toString(16).padStart(2, '0')).join('');
  return `${safe.slice(0, LONGEST_NAME - hash.length - 1)}_${hash}`;
}

const renameKeys = (record: object, names: ReadonlyMap<string, string>): Record<string, unknown> =>
  Object.fromEntries(Object.entries(record).map(([key, value]) => [names.get(key) ?? key, value]));

/** `defineTool` would refuse such names, and the host cannot change a server's. `restore` gives the server's names back. */
export async function withSafeInputNames(
  own: JsonSchema,
): Promise<{ schema: JsonSchema; restore: (input: unknown) => unknown }> {
  const { properties, required } = own;
  const unsafe = refusedInputNames(own);
  if (!isRecord(properties) || unsafe.length === 0) return { schema: own, restore: (input) => input };
  const pairs = await Promise.all(unsafe.map(async (key) => [key, await safeName(key, undefined)] as const));
  const [safe, original] = [new Map(pairs), new Map(pairs.map(([from, to]) => [to, from]))];
  return {
    schema: {
      ...own,
      properties: renameKeys(properties, safe),
      required: Array.isArray(required) ? required.map((key) => safe.get(key) ?? key) : required,
    },
    restore: (input) => (isRecord(input) ? renameKeys(input, original) : input),
  };
}
