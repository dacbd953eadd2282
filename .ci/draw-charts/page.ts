import { readFile } from 'node:fs/promises';
import { fileURLToPath } from 'node:url';
import { brotliCompressSync, constants } from 'node:zlib';
import { pictureOf } from '../../src/inspect/viewer/charts/picture.ts';
import { drawSvg } from '../../src/inspect/viewer/charts/svg.ts';
import { bundle, pageFile } from './assets.ts';
import { elk, SUBJECTS } from './files.ts';
import { LICENCES_FILE, licencesOf } from './licences.ts';

const NOTICE = `/*! Includes other projects' code. Their licences and sources are in agentchart's ${LICENCES_FILE} */`;

async function ownChart(subject: (typeof SUBJECTS)[number]) {
  const picture = pictureOf(subject);
  return { name: subject.name, picture, svg: await drawSvg(elk, picture, 'brief') };
}

const pack = (text: string): string =>
  brotliCompressSync(text, { params: { [constants.BROTLI_PARAM_QUALITY]: 9 } }).toString('base64');

/** The viewer's page as a module, so that it needs no file beside it and survives bundling. */
export async function buildPage(): Promise<{ module: string; licences: string }> {
  const OWN_CHARTS = JSON.stringify(await Promise.all(SUBJECTS.map(ownChart)));
  const engine = fileURLToPath(import.meta.resolve('elkjs/lib/elk.bundled.js'));
  const [css, page, layout] = await Promise.all([
    bundle(pageFile('styles/page.css')),
    bundle(pageFile('main.tsx'), { OWN_CHARTS }),
    bundle(engine),
  ]);
  const files = {
    '/': pack((await readFile(pageFile('page.html'), 'utf8')).replaceAll('\r\n', '\n')),
    '/page.css': pack(css.text),
    '/page.js': pack(`${NOTICE}\n${page.text}`),
    // It is most of the size, and only a page with a machine of the user's asks for it.
    '/elk.js': pack(`${NOTICE}\n${layout.text}`),
  };
  const module = [
    '// `npm run build` writes this file from ./page and the machines.',
    `export const PAGE: Record<string, string> = ${JSON.stringify(files, null, 2)};\n`,
  ].join('\n');
  return { module, licences: await licencesOf([...page.inputs, ...layout.inputs]) };
}
