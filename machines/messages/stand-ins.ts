import { MAX_DEPTH, TOO_DEEP } from './depth.ts';

/*
 * What a call's input holds in place of a value that could not be kept. A stand-in is part of the stored reply, so the
 * call is refused by whichever actor comes to it.
 */

export const inexactNumber = (source: string): string => `[inexact number ${source}]`;

const INEXACT_NUMBER = /^\[inexact number (\S+)\]$/;

export const OVERLY_NESTED = '[input nested too deeply]';

export const NOT_AN_OBJECT = '[input was no JSON object]';

/** What the model is told about each stand-in in `value`. */
export function standInProblems(value: unknown, path: (string | number)[] = [], problems: string[] = []): string[] {
  if (value === OVERLY_NESTED || path.length > MAX_DEPTH) problems.push(`the input ${TOO_DEEP}. Send a flatter one`);
  else if (value === NOT_AN_OBJECT) problems.push('the input was not one whole, valid JSON object');
  else if (typeof value === 'string') {
    const source = INEXACT_NUMBER.exec(value)?.[1];
    if (source)
      problems.push(
        `${path.join('.')}: a 64-bit float cannot hold the number that you wrote (${source}). Send it as a string if the tool takes one. If it is a measure, you may round it to 15 digits. Never round an id: tell the user instead`,
      );
  } else if (typeof value === 'object' && value !== null) {
    for (const [key, inner] of Array.isArray(value) ? value.entries() : Object.entries(value)) {
      path.push(key);
      standInProblems(inner, path, problems);
      path.pop();
    }
  }
  return problems;
}
