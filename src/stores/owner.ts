/** An empty owner is mostly a missing one, which all such callers would share. */
export function checkOwner(owner: unknown, field: string): asserts owner is string {
  if (typeof owner !== 'string' || owner === '') throw new TypeError(`${field} must be a string that is not empty.`);
}
