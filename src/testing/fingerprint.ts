import { isRecord } from '../integration.ts';

/** Folds `next` into `hash`; order matters. These 32-bit hashes notice accidents and are not meant to resist forgery. */
export function mix(hash: number, next: number): number {
  const folded = Math.imul(hash ^ (hash >>> 15), 0x85ebca6b) + next + 0x9e3779b9;
  return Math.imul(folded ^ (folded >>> 13), 0xc2b2ae35) >>> 0;
}

function hashText(given: string): number {
  const text = given.toWellFormed();
  let hash = 0x811c9dc5;
  for (let i = 0; i < text.length; i++) hash = Math.imul(hash ^ text.charCodeAt(i), 0x01000193);
  return hash >>> 0;
}

/**
 * What the model reads of a value: key order, cache markers, null fields and replaced lone surrogates make no difference.
 * Inside a tool's input or schema (`verbatim`) every field is data, whatever its name.
 */
export function fingerprint(value: unknown, verbatim = false): number {
  if (typeof value === 'string') return hashText(value);
  if (Array.isArray(value)) return value.reduce<number>((hash, item) => mix(hash, fingerprint(item, verbatim)), 1);
  if (!isRecord(value)) return mix(2, hashText(String(value)));
  let sum = 3;
  for (const key in value) {
    const field = value[key];
    if (field === undefined || (!verbatim && (field === null || key === 'cache_control'))) continue;
    sum += mix(hashText(key), fingerprint(field, verbatim || key === 'input' || key === 'input_schema'));
  }
  return sum >>> 0;
}
