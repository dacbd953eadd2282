/** Each `assign` builds a new snapshot, which is worth avoiding when an action has changed no field. */
export function differs<T extends object>(next: Partial<T>, before: T): boolean {
  for (const key in next) if (next[key] !== before[key]) return true;
  return false;
}
