/** How many objects and lists may lie inside one another. Copying, validating and storing all recurse. */
export const MAX_DEPTH = 128;

export const TOO_DEEP = `is nested more than ${MAX_DEPTH} levels deep`;

/** Never looks further down than the limit, so it is safe on any value. A cycle is too deep. */
export function isTooDeep(value: unknown, levels: number = MAX_DEPTH): boolean {
  if (typeof value !== 'object' || value === null || ArrayBuffer.isView(value)) return false;
  return levels === 0 || (Array.isArray(value) ? value : Object.values(value)).some((v) => isTooDeep(v, levels - 1));
}
