import { existsSync, globSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';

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

const anchorsOf = (page) =>
  [...readFileSync(page, 'utf8').matchAll(/^#+ (.*)/gm)].map(([, title]) =>
    title
      .toLowerCase()
      .replace(/[^\w -]/g, '')
      .replaceAll(' ', '-'),
  );

/** The links of a page to files or headings that do not exist. */
export const brokenLinksOf = (page) =>
  [...readFileSync(page, 'utf8').matchAll(/\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)/g)].flatMap(
    ([link, path, anchor]) => {
      const target = path ? join(dirname(page), path) : page;
      return existsSync(target) && (!anchor || anchorsOf(target).includes(anchor)) ? [] : `${page}: ${link}`;
    },
  );
