/** Controls other than tab and line feed, the characters that reorder or split a line, and lone surrogates. */
const CONTROLS = /[^\P{Cc}\t\n]|[\u2028-\u202e\u2066-\u2069\p{Cs}]/gu;

/** Also whatever takes no room on the screen, or passes for a space. */
const UNSEEN = /[^\P{C}\t\n]|[^\P{Z} ]|\p{Default_Ignorable_Code_Point}/gu;

const escaped = (character: string): string =>
  character
    .split('')
    .map((unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`)
    .join('');

/** Text that cannot command a terminal. A carriage return at the very end may be half of a line end that is still streaming. */
export const prose = (text: string): string => text.replace(/\r(?=\n|$)/g, '').replace(CONTROLS, escaped);

/** For what the user approves: every character shows. */
export const exact = (text: string): string => text.replace(UNSEEN, escaped);

/** `JSON.stringify` leaves DEL and the C1 controls raw. The line still parses to the same value. */
export const jsonLine = (value: object): string => `${JSON.stringify(value).replace(CONTROLS, escaped)}\n`;
