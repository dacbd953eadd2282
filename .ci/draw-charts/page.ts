import { readFile } from 'node:fs/promises';
import { bundle, pageFile } from './assets.ts';
import { SUBJECTS } from './files.ts';
import type { Subject } from './picture.ts';
import { drawSvg } from './svg.ts';

const FIRST_TAB = 'turn';

const tab = ({ name, title }: Subject): string =>
  `<button role="tab" value="chart-${name}" aria-selected="${name === FIRST_TAB}"><b>${title}</b><span>–</span></button>`;

const figure = async (subject: Subject): Promise<string> =>
  `<figure id="chart-${subject.name}"${subject.name === FIRST_TAB ? '' : ' hidden'}>${await drawSvg(subject, 'brief')}</figure>`;

/** The viewer's page as a module, so that it needs no file beside it and survives bundling. */
export async function pageModule(): Promise<string> {
  const figures = await Promise.all(SUBJECTS.map(figure));
  const html = (await readFile(pageFile('page.html'), 'utf8'))
    .replaceAll('\r\n', '\n')
    .replace('<!-- tabs -->', () => SUBJECTS.map(tab).join(''))
    .replace('<!-- charts -->', () => figures.join(''));
  const page = { html, css: await bundle('page.css'), js: await bundle('main.ts') };
  return [
    '// `npm run build` writes this file from ./page and the machines.',
    `export const PAGE: Record<'html' | 'css' | 'js', string> = ${JSON.stringify(page, null, 2)};\n`,
  ].join('\n');
}
