import type { AnyActorLogic, AnyActorScope } from 'xstate';

/** Actor logic that stands in for a function. A machine declares the `input` and `output` among its `types`. */
export interface HostLogic<TInput, TOutput> extends AnyActorLogic {
  getInitialSnapshot: (
    scope: AnyActorScope,
    input: TInput,
  ) => { status: 'done'; output: TOutput } | { status: 'active' | 'error' | 'stopped' };
}

/** The host's code at an open point of the loop: a function, or actor logic with the same input and output. */
export type Hook<TInput, TOutput> = ((input: TInput) => TOutput | Promise<TOutput>) | HostLogic<TInput, TOutput>;
