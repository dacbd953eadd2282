const hex = (value: number, digits: number): string => value.toString(16).padStart(digits, '0');

/**
 * Charts are pure, so their ids are counted: the last 12 digits of the actor's one random UUID are replaced by a serial
 * number of the agent's and an index of the turn's.
 */
export const uuidAt = (seed: string, serial: number, index = 0): string =>
  seed.slice(0, 24) + hex(serial, 7) + hex(index, 5);
