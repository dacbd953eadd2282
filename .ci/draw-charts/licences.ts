import { readdir, readFile } from 'node:fs/promises';
import { join } from 'node:path';

export const LICENCES_FILE = 'dist/THIRD-PARTY-LICENSES.txt';

const PACKAGE_ROOT = /^.*node_modules\/(@[^/]+\/)?[^/]+/;

async function noticeOf(root: string): Promise<string> {
  const { name, version, license, repository } = JSON.parse(await readFile(join(root, 'package.json'), 'utf8'));
  const file = (await readdir(root)).find((entry) => /^licen[cs]e/i.test(entry));
  if (!file) throw new Error(`The viewer's page bundles ${name}, which has no licence file.`);
  const source = (repository.url ?? repository).replace(/^git\+/, '').replace(/^[\w-]+\//, 'https://github.com/$&');
  return `${name} ${version} (${license})\nSource: ${source}\n\n${(await readFile(join(root, file), 'utf8')).trim()}\n`;
}

/** The whole licence of each package that these files of a bundle belong to. */
export async function licencesOf(inputs: readonly string[]): Promise<string> {
  const roots = new Set(inputs.flatMap((path) => PACKAGE_ROOT.exec(path)?.[0] ?? []));
  const notices = await Promise.all([...roots].sort().map(noticeOf));
  return ["The viewer's page has these packages built in, minified.\n", ...notices].join(`\n${'='.repeat(80)}\n\n`);
}
