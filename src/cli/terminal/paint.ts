import { styleText } from 'node:util';

export type Style = Extract<Parameters<typeof styleText>[0], string>;

/** One style at a time, because Node 20 ignores `NO_COLOR` when it is given a list. */
export const paint = (styles: readonly Style[], text: string): string =>
  styles.reduce((painted, style) => styleText(style, painted), text);
