/** Whether `next` changes a field. If it does not, what holds `before` can stay the same object. */
export function differs<T extends object>(next: Partial<T>, before: T): boolean {
  for (const key in next) if (next[key] !== before[key]) return true;
  return false;
}
