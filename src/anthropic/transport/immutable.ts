const marked = new WeakSet<object>();

/**
 * Promises that no item of `items` will ever change, at any depth. When the array is a top-level field of a request
 * (`messages`, `tools`), a client from `createClient` reuses each item's JSON in later requests.
 */
export function markImmutable<Items extends readonly object[]>(items: Items): Items {
  marked.add(items);
  return items;
}

export function isMarkedImmutable(value: unknown): value is readonly object[] {
  return Array.isArray(value) && marked.has(value);
}
