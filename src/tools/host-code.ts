import { type AnyActorLogic, type AnyActorRef, createActor } from 'xstate';

/** The actor of the effect that calls the host's code. */
export interface Caller {
  /** The parent of a child that it starts, such as a sub-agent. */
  self: AnyActorRef;
  stopChild(this: void, child: AnyActorRef): void;
}

export const isLogic = (value: unknown): value is AnyActorLogic =>
  typeof value === 'object' && value !== null && 'getInitialSnapshot' in value && 'transition' in value;

interface LogicRun {
  id: string;
  input: unknown;
  signal: AbortSignal;
  /** Sees the actor before it starts. */
  watch?(this: void, actor: AnyActorRef): void;
}

/** Runs a host's actor logic as a child of `caller`, so that an inspector shows it there. An abort stops it. */
export function runLogic(
  logic: AnyActorLogic,
  { id, input, signal, watch }: LogicRun,
  caller: Caller,
): Promise<unknown> {
  signal.throwIfAborted();
  const actor = createActor(logic, { id, input, parent: caller.self });
  const { promise, resolve, reject } = Promise.withResolvers();
  const stop = (): void => {
    reject(signal.reason);
    caller.stopChild(actor);
  };
  signal.addEventListener('abort', stop);
  watch?.(actor);
  actor.subscribe({ complete: () => resolve(actor.getSnapshot().output), error: reject });
  actor.start();
  return promise.finally(() => signal.removeEventListener('abort', stop));
}

/** Calls a hook that is a function or actor logic, with the same input and output. */
export function callHook<TInput extends { signal: AbortSignal }>(
  id: string,
  hook: ((input: TInput) => unknown) | AnyActorLogic | undefined,
  input: TInput,
  caller: Caller,
): unknown {
  return isLogic(hook) ? runLogic(hook, { id, input, signal: input.signal }, caller) : hook?.(input);
}
