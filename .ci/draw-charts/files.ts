import { readFile } from 'node:fs/promises';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';
import { agentMachine } from '../../machines/agent/machine.ts';
import { toolCallMachine } from '../../machines/tool-call/machine.ts';
import { turnMachine } from '../../machines/turn/machine.ts';
import type { Subject } from './picture.ts';
import { drawSvg } from './svg.ts';

const running = agentMachine.getStateNodeById('agent.running');
const compacting = agentMachine.getStateNodeById('agent.running.compacting');

export const SUBJECTS: Subject[] = [
  { name: 'agent', title: 'agent', root: agentMachine.root, folded: running },
  { name: 'agent-running', title: 'running', root: running, folded: compacting },
  { name: 'agent-compacting', title: 'compacting', root: compacting },
  { name: 'turn', title: 'turn', root: turnMachine.root },
  { name: 'tool-call', title: 'tool call', root: toolCallMachine.root },
];

const FIRST_TAB = 'turn';

const pageFile = (name: string): string =>
  fileURLToPath(new URL(`../../src/inspect/viewer/page/${name}`, import.meta.url));

async function bundle(name: string): Promise<string> {
  const entryPoints = [pageFile(name)];
  const { outputFiles } = await build({ entryPoints, bundle: true, minify: true, format: 'esm', write: false });
  return outputFiles.map(({ text }) => text.trim()).join('');
}

const tab = ({ name, title }: Subject): string =>
  `<button role="tab" value="chart-${name}" aria-selected="${name === FIRST_TAB}"><b>${title}</b><span>–</span></button>`;

const figure = async (subject: Subject): Promise<string> =>
  `<figure id="chart-${subject.name}"${subject.name === FIRST_TAB ? '' : ' hidden'}>${await drawSvg(subject, 'brief')}</figure>`;

/** The viewer's page as a module, so that it needs no file beside it and survives bundling. */
async function pageModule(): Promise<string> {
  const figures = await Promise.all(SUBJECTS.map(figure));
  const html = (await readFile(pageFile('page.html'), 'utf8'))
    .replaceAll('\r\n', '\n')
    .replace('<!-- tabs -->', () => SUBJECTS.map(tab).join(''))
    .replace('<!-- charts -->', () => figures.join(''));
  const page = { html, css: await bundle('page.css'), js: await bundle('main.ts') };
  return [
    '// biome-ignore-all format: `npm run charts` writes this file from ./page and the machines.',
    `export const PAGE: Record<'html' | 'css' | 'js', string> = ${JSON.stringify(page, null, 2)};\n`,
  ].join('\n');
}

/** Every generated file, by its path from the project's root. */
export async function generateFiles(): Promise<Map<string, string>> {
  const css = await bundle('chart.css');
  const files = new Map([['src/inspect/viewer/page.generated.ts', await pageModule()]]);
  for (const subject of SUBJECTS)
    files.set(`docs/internals/charts/${subject.name}.svg`, await drawSvg(subject, 'full', css));
  return files;
}
