/** The name of a guard, an action or an actor, without its params, which may hold the host's data. */
export function nameOf(named: unknown): string {
  if (typeof named === 'string') return named;
  if (typeof named !== 'function' && (typeof named !== 'object' || named === null)) return 'inline';
  if ('type' in named && typeof named.type === 'string') return named.type;
  return (typeof named === 'function' && named.name) || 'inline';
}
