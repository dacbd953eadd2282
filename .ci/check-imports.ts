import { readdirSync, readFileSync } from 'node:fs';
import { sep } from 'node:path';
import { importProblems } from './import-rules.ts';

const files = ['machines', 'src']
  .flatMap((folder) =>
    readdirSync(folder, { recursive: true }).map((name) => `${folder}/${String(name).replaceAll(sep, '/')}`),
  )
  .filter((path) => /\.tsx?$/.test(path));
const problems = files.flatMap((path) => importProblems(path, readFileSync(path, 'utf8')));

console.log(problems.join('\n') || `Imports run one way in ${files.length} files.`);
process.exitCode = problems.length > 0 ? 1 : 0;
