import type { AnyMachineSnapshot, BuiltinActionResolution, MachineContext, UnknownAction } from 'xstate';

/** What an action does: `context` takes the place of the chart's, and then `actions` run in order. */
export interface Plan<TContext> {
  context: TContext;
  actions: UnknownAction[];
}

function differs<T extends object>(next: T, before: T): boolean {
  for (const key in next) if (next[key] !== before[key]) return true;
  return false;
}

function unresolved(): never {
  throw new Error('This version of xstate does not resolve actions as 5.33 does, which agentchart needs.');
}

/**
 * An action that works as `enqueueActions` does, and through the same `resolve` hook of XState 5. That creator assigns
 * closures to properties, which V8 allocates as long-lived, so all that a step touched would outlive the young
 * generation. Its `assign` would also work out the unchanged state value again.
 */
export function planned<TArgs extends { context: MachineContext }, TParams>(
  plan: (args: TArgs, params: TParams) => Plan<TArgs['context']>,
): (args: TArgs, params: TParams) => void {
  const resolve = (_: unknown, snapshot: AnyMachineSnapshot, args: TArgs, params: TParams): BuiltinActionResolution => {
    const { context, actions } = plan(args, params);
    return [differs(context, args.context) ? { ...snapshot, context } : snapshot, undefined, actions];
  };
  return Object.assign(unresolved.bind(undefined), { type: 'agentchart.planned', resolve });
}
