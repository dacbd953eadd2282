// Type-checks every code block of the manual, each as a module of its own, and the examples.
import { spawnSync } from 'node:child_process';
import { mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { basename } from 'node:path';
import { pages, samplesOf } from './samples.ts';

const folder = '.cache/samples';
rmSync(folder, { recursive: true, force: true });
mkdirSync(folder, { recursive: true });

const samples = pages().flatMap((page) => samplesOf(page).map((sample) => ({ ...sample, page })));
for (const { page, line, extension, code } of samples) {
  writeFileSync(`${folder}/${basename(page)}-line-${line}.${extension}`, `${code}\nexport {};\n`);
}
const config = {
  extends: '../../tsconfig.json',
  compilerOptions: { noEmit: true, declaration: false, jsx: 'react-jsx', rootDir: '../..' },
  include: ['./*', '../../docs/examples'],
};
writeFileSync(`${folder}/tsconfig.json`, JSON.stringify(config));

const { status } = spawnSync('npx', ['tsc', '-p', folder], { stdio: 'inherit' });
if (status === 0) console.log(`${samples.length} samples and the examples type-check.`);
process.exitCode = status ?? 1;
