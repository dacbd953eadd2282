export interface Line {
  text: string;
  style: 'name' | 'detail' | 'about' | 'label';
  /** The transitions that light it. */
  keys?: string[];
}

const SIZES = { name: 14, detail: 11.5, about: 11.5, label: 12 };

/** Helvetica's widths in ems, by class. Measuring would need a font, and could differ between machines. */
const WIDTHS: [RegExp, number][] = [
  [/[ijl']/, 0.23],
  [/[ ftI.,:;[\]]/, 0.28],
  [/[r*()-]/, 0.36],
  [/[cksvxyz]/, 0.5],
  [/[mMW→]/, 0.88],
  [/[wA-Z]/, 0.71],
  [/[\u2e80-\u{10ffff}]/u, 1],
];

const widthOf = ({ text, style }: Line): number =>
  Array.from(text).reduce((sum, letter) => sum + (WIDTHS.find(([kind]) => kind.test(letter))?.[1] ?? 0.56), 0) *
  SIZES[style] *
  (style === 'name' ? 1.1 : 1);

const heightOf = ({ style }: Line): number => Math.round(SIZES[style] * 1.2);

export const sizeOf = (lines: Line[]): { width: number; height: number } => ({
  width: Math.ceil(Math.max(0, ...lines.map(widthOf))),
  height: lines.reduce((sum, line) => sum + heightOf(line), 0),
});

export function wrap(text: string, style: Line['style'], width: number): Line[] {
  const lines: Line[] = [];
  for (const word of text.split(' ')) {
    const last = lines.at(-1);
    if (last && widthOf({ style, text: `${last.text} ${word}` }) <= width) last.text += ` ${word}`;
    else if (word) lines.push({ style, text: word });
  }
  return lines;
}

export const escapeXml = (text: string): string => text.replace(/[&<>"]/g, (sign) => `&#${sign.charCodeAt(0)};`);

export const keyed = (keys: string[] | undefined): string => (keys ? ` data-keys="${keys.join(' ')}"` : '');

/** Lines from `top` down, centred on `x` or starting at it. */
export function letter(lines: Line[], x: number, top: number, anchor: 'middle' | 'start'): string {
  const set = lines.map((line, at) => {
    const y = Math.round(top + sizeOf(lines.slice(0, at)).height + SIZES[line.style] * 0.92);
    const place = `x="${Math.round(x)}" y="${y}" font-size="${SIZES[line.style]}" text-anchor="${anchor}"`;
    return `<text class="${line.style}" ${place}${keyed(line.keys)}>${escapeXml(line.text)}</text>`;
  });
  return set.join('');
}
