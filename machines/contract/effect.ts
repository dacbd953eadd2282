import {
  type CallbackActorLogic,
  type EventObject,
  fromCallback,
  fromPromise,
  type NonReducibleUnknown,
  type PromiseActorLogic,
} from 'xstate';
import type { Resources } from './settings.ts';

const notProvided = (name: string): Error => new Error(`The "${name}" actor has no implementation. Use createAgent().`);

/** A typed placeholder for an effect with one answer. `createAgent` provides the real one. */
export const promiseEffect = <TOutput, TInput extends NonReducibleUnknown>(
  name: string,
): PromiseActorLogic<TOutput, TInput> => fromPromise<TOutput, TInput>(() => Promise.reject(notProvided(name)));

/** A typed placeholder for an effect that sends and receives events. */
export const callbackEffect = <TEvent extends EventObject, TInput>(name: string): CallbackActorLogic<TEvent, TInput> =>
  fromCallback<TEvent, TInput>(() => {
    throw notProvided(name);
  });

/** These two hand an effect's answer to a guard or an action as its params. */
export const output = <T>({ event }: { event: { output: T } }): T => event.output;
export const error = ({ event }: { event: { error: unknown } }): unknown => event.error;

/** The input of an effect that needs nothing else. */
export const resources = ({ context }: { context: { resources: Resources } }): Resources => context.resources;
