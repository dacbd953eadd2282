import { globSync, readFileSync } from 'node:fs';

export const pages = () => ['README.md', ...globSync('docs/**/*.md')];

/** The TypeScript code blocks of a page. */
export function samplesOf(page) {
  const text = readFileSync(page, 'utf8').replaceAll('\r\n', '\n');
  return [...text.matchAll(/^```(tsx?)\n(.*?)^```/gms)].map(({ 1: extension, 2: code, index }) => ({
    extension,
    code,
    line: text.slice(0, index).split('\n').length,
  }));
}
