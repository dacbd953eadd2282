import { isTooDeep, TOO_DEEP } from '../../machines/messages/depth.ts';
import { isRecord, wellFormed } from '../../machines/messages/messages.ts';

/** A method, since the tool decides what type the state has. */
export type StateUpdate = { update(state: unknown): unknown }['update'];

const isPlain = (value: unknown): boolean =>
  value === null ||
  typeof value === 'string' ||
  typeof value === 'boolean' ||
  Number.isFinite(value) ||
  Array.isArray(value) ||
  (isRecord(value) && [Object.prototype, null].includes(Object.getPrototypeOf(value)));

const kindOf = (value: unknown): string =>
  value === undefined || typeof value === 'number' ? String(value) : `a ${Object(value).constructor?.name}`;

/** A frozen copy, which is the same once it has been stored and read. It throws for what JSON would change. */
export function toState(value: unknown): unknown {
  if (isTooDeep(value)) throw new TypeError(`it holds a cycle, or ${TOO_DEEP}`);
  const json = JSON.stringify(value, function (this: Record<string, unknown>, key: string, inner: unknown) {
    const own = this[key];
    if (isPlain(own) || (own === undefined && key !== '' && !Array.isArray(this))) return inner;
    throw new TypeError(`${key ? `"${key}"` : 'it'} is ${kindOf(own)}, which is not JSON`);
  });
  return JSON.parse(json, (_, inner) => Object.freeze(typeof inner === 'string' ? wellFormed(inner) : inner));
}

/** An update may change the state that it is given in place, as long as it returns it. */
export const applyUpdates = (state: unknown, updates: readonly StateUpdate[]): unknown =>
  updates.reduce((current, update) => toState(update(structuredClone(current))), state);
