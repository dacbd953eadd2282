import type { AnyStateNode } from 'xstate';

/** The name of a guard, an action or an actor, without its params, which may hold the host's data. */
export function nameOf(named: unknown): string {
  if (typeof named === 'string') return named;
  if (typeof named !== 'function' && (typeof named !== 'object' || named === null)) return 'inline';
  if ('type' in named && typeof named.type === 'string') return named.type;
  return (typeof named === 'function' && named.name) || 'inline';
}

/** Such as `turn.attempt.model.streaming`. A node's `id` would not do, since a chart may set it to anything. */
export const stateKey = ({ machine, path }: AnyStateNode): string => [machine.id, ...path].join('.');

export const edgeKey = (source: AnyStateNode, target: AnyStateNode): string =>
  `${stateKey(source)}:${stateKey(target)}`;
